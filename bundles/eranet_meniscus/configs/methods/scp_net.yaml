# SCP-Net: a prediction agrees with its own slice's class prototypes, and with those of the other slices.
stages:
  - "@pretrain"
  - _target_: common.engine.Stage
    name: scp_net
    share: "@semi_supervised_share"
    labeled: "@labeled_slices"
    unlabeled: "@unlabeled_slices"
    method:
      _target_: common.methods.ScpNet
      learner: "@learner"
      labeled_loss: "@labeled_loss"
      prototype_weight: {_target_: common.schedules.GaussianRamp, peak: 0.1, sharpness: 5}
  - "@finetune"
