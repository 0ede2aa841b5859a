# Plain self-training: learn the labels, label every unlabelled scan once, and learn both.
stages:
  - {_target_: common.engine.Stage, name: pretrain, share: 1, method: "@supervised", labeled: "@mixed_slices"}
  - _target_: common.workflows.self_training.SelfTraining
    name: self_training
    share: 1
    method: "@supervised"
    labeled: "@mixed_slices"
    labeled_share: "@labeled_share"
    fresh: "@fresh"
    pseudo_labels:
      _target_: common.workflows.self_training.Labelling
      name: labelling
      source: "@stages::0"
      cleanup: "@cleanup"
