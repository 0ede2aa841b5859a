# RLSSS: a pretrained teacher labels for a new student, and learns from how that student does on the labels.
schedule::whole_run: false  # the student starts afresh
stages:
  - {_target_: common.engine.Stage, name: pretrain, share: 1, method: "@supervised", labeled: "@labeled_slices"}
  - _target_: common.engine.Stage
    name: rlsss
    share: 1
    labeled: "@labeled_slices"
    unlabeled: "@unlabeled_slices"
    method:
      _target_: common.methods.Rlsss
      teacher: {_target_: common.learner.Learner, optimizer: "@optimizer", schedule: "@schedule"}
      student: "@learner"
      labeled_loss: "@labeled_loss"
      seed: "@seed"
