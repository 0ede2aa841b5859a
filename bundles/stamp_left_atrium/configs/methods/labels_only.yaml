# The baseline that ignores unlabelled scans, with the same augmentation, patches a step and steps.
labeled_patches::batch_size: "$2 * @batch_size"
stages:
  - {_target_: common.engine.Stage, name: labels_only, share: 1, method: "@pretrain::method", labeled: "@labeled_patches"}
