# CLD: two networks learn each other's pseudo labels, with rare classes weighted up and certain ones sampled down.
stages:
  - "@pretrain"
  - _target_: common.engine.Stage
    name: cld
    share: "@semi_supervised_share"
    labeled: "@labeled_slices"
    unlabeled: "@unlabeled_slices"
    method:
      _target_: common.methods.Cld
      learner: "@learner"
      peer: {_target_: common.learner.Learner, optimizer: "@optimizer", schedule: "@schedule"}
      classes: "$@plan.classes"
      pseudo_labels: {_target_: common.losses.PseudoLabels, pairs: "$@knee.pairs"}
      labeled_loss: "@labeled_loss"
      unlabeled_loss: "@unlabeled_loss"
      unlabeled_weight: {_target_: common.schedules.GaussianRamp, peak: 0.1, sharpness: 5}
      seed: "@seed"
  - "@finetune"
