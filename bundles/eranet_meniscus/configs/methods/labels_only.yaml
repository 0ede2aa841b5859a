# The baseline that ignores unlabelled scans, with the same augmentation, batch and steps.
stages:
  - {_target_: common.engine.Stage, name: labels_only, share: 1, method: "@supervised", labeled: "@mixed_slices"}
