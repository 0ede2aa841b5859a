# Plain self-training: learn the labels, label every unlabelled scan once, and learn both.
labeled_patches::batch_size: "$2 * @batch_size"
stages:
  - {_target_: common.engine.Stage, name: pretrain, share: 1, method: "@pretrain::method", labeled: "@labeled_patches"}
  - _target_: common.workflows.self_training.SelfTraining
    name: self_training
    share: 1
    method: "@pretrain::method"
    labeled: "@labeled_patches"
    labeled_share: 0.5
    pseudo_labels:
      _target_: common.workflows.self_training.Labelling
      name: labelling
      source: "@stages::0"
      cleanup:
        _target_: Compose
        transforms:
          - {_target_: common.transforms.KeepLargestPieced, keys: pred, classes: "$@plan.classes_of(@plan.one_piece)"}
