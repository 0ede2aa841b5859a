# CTCT: the U-Net and a transformer learn each other's pseudo labels.
stages:
  - "@pretrain"
  - _target_: common.engine.Stage
    name: ctct
    share: "@semi_supervised_share"
    labeled: "@labeled_slices"
    unlabeled: "@unlabeled_slices"
    method:
      _target_: common.methods.Ctct
      learner: "@learner"
      transformer:
        _target_: common.learner.Learner
        optimizer: {_target_: torch.optim.AdamW, _mode_: callable, lr: 0.002, weight_decay: 0.05}
        schedule: {_target_: common.schedules.WarmupCosine, warmup: 100}
      make_transformer:
        _target_: common.networks.SwinUNet
        _mode_: callable
        in_channels: "@network_def::in_channels"
        out_channels: "$@plan.classes"
        patch_size: "$@plan.patch_size"
        widths: "$@network_def::widths[-3:]"
      pseudo_labels: {_target_: common.losses.PseudoLabels, pairs: "$@knee.pairs"}
      labeled_loss: "@labeled_loss"
      unlabeled_loss: {_target_: common.losses.SegmentationLoss, cross_entropy: 0, dice: 1, pairs: "$@knee.pairs", sides: false}
      # The authors' 0.1 stands beside half of this labelled loss.
      unlabeled_weight: {_target_: common.schedules.GaussianRamp, peak: 0.2, sharpness: 5}
      seed: "@seed"
  - "@finetune"
