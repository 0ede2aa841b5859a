# Without conditional self-training: one stage on all of U1's pseudo labels takes the place of U3 and U4.
stages:
  - "@pretrain"
  - "@u1"
  - _target_: common.workflows.self_training.SelfTraining
    name: self_training
    share: "$@u3::share + @u4::share"
    method: "@u3::method"
    labeled: "@u3::labeled"
    labeled_share: "@labeled_share"
    fresh: "@fresh"
    pseudo_labels:
      _target_: common.workflows.self_training.Labelling
      name: labelling
      source: "@u1"
      cleanup: "@cleanup"
  - "@finetune"
