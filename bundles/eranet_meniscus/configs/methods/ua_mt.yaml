# UA-MT: the mean teacher, followed only where its noisy passes with dropout are certain.
network_def::dropout: 0.5
stages:
  - "@pretrain"
  - _target_: common.engine.Stage
    name: ua_mt
    share: "@semi_supervised_share"
    labeled: "@labeled_slices"
    unlabeled: "@unlabeled_slices"
    method:
      _target_: common.methods.UncertaintyAwareMeanTeacher
      student: "@learner"
      teacher: {_target_: common.learner.AveragedTeacher, decay: 0.99}
      noise: {_target_: common.transforms.ClippedNoise, sigma: 0.1, limit: 0.2}
      labeled_loss: "@labeled_loss"
      unlabeled_weight: {_target_: common.schedules.GaussianRamp, peak: 0.1, sharpness: 5}
  - "@finetune"
