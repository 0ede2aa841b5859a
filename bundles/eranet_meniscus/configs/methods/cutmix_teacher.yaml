# An averaged teacher's confident pseudo labels, learnt under intensity changes and CutMix.
stages:
  - "@pretrain"
  - _target_: common.engine.Stage
    name: cutmix_teacher
    share: "@semi_supervised_share"
    labeled: "@labeled_slices"
    unlabeled: "@unlabeled_slices"
    method:
      _target_: common.methods.MeanTeacher
      student: "@learner"
      teacher: "@mean_teacher::teacher"
      pseudo_labels: {_target_: common.losses.PseudoLabels, threshold: 0.9, pairs: "$@knee.pairs"}
      strong_view:
        _target_: common.transforms.Chain
        transforms: ["@intensity_changes", {_target_: common.transforms.CutMix}]
      labeled_loss: "@labeled_loss"
      unlabeled_loss: {_target_: common.losses.SegmentationLoss, dice: 1, pairs: "$@knee.pairs", sides: false}
      unlabeled_weight: {_target_: common.schedules.GaussianRamp, peak: 1, sharpness: 5}
      prototype_loss: null
      prototype_weight: null
  - "@finetune"
