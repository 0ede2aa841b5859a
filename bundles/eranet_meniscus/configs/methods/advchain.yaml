# AdvChain: consistency under noise, a bias field, a warp and an affine, whose parameters take an adversarial step.
stages:
  - "@pretrain"
  - _target_: common.engine.Stage
    name: advchain
    share: "@semi_supervised_share"
    labeled: "@labeled_slices"
    unlabeled: "@unlabeled_slices"
    method:
      _target_: common.methods.AdvChain
      learner: "@learner"
      chain: {_target_: common.transforms.AdversarialChain}
      labeled_loss: "@labeled_loss"
      distance: {_target_: common.losses.ContourConsistencyLoss, contour: 0.5}
      weight: 2  # 1 for the labelled slices and 1 for the unlabelled ones
      ramp: {_target_: common.schedules.RunRamp, start: 0, end: 1000}
  - "@finetune"
