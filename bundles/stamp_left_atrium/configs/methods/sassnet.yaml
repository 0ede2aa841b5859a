# SASSNet: a second head predicts signed distances, and a discriminator tells labelled from unlabelled patches by them.
unlabeled_patches::transform: "@labeled_patches::transform"  # or it could tell them by their augmentation
stages:
  - "@pretrain"
  - _target_: common.engine.Stage
    name: sassnet
    share: "@meta_train::share"
    labeled: "@labeled_patches"
    unlabeled: "@unlabeled_patches"
    method:
      _target_: common.methods.SassNet
      learner: "@student"
      discriminator:
        _target_: common.learner.Learner
        optimizer: {_target_: torch.optim.Adam, _mode_: callable, lr: 0.0001, betas: [0.9, 0.99]}
        schedule: {_target_: common.schedules.GaussianRamp, peak: 1, sharpness: 0}  # constant
      make_discriminator:
        _target_: common.networks.Discriminator
        _mode_: callable
        in_channels: "$@plan.channels + len(@plan.labels)"
        width: 32
      labeled_loss: "@labeled_loss"
      distance_weight: 0.3
      adversarial_weight: {_target_: common.schedules.GaussianRamp, peak: 0.01, sharpness: 5}
      seed: "@seed"
