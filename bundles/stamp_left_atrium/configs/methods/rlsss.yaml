# RLSSS: a pretrained teacher labels for a new student, and learns from how that student does on the labels.
stages:
  - {_target_: common.engine.Stage, name: pretrain, share: 1, method: "@pretrain::method", labeled: "@labeled_patches"}
  - _target_: common.engine.Stage
    name: rlsss
    share: 1
    labeled: "@labeled_patches"
    unlabeled: "@unlabeled_patches"
    method:
      _target_: common.methods.Rlsss
      teacher: "@teacher"
      student: "@learner"
      labeled_loss: "@labeled_loss"
      seed: "@seed"
