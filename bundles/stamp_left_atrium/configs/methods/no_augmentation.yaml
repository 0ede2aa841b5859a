# Without weak or strong augmentation. Patches are still cut at random.
weak_view: null
intensity_changes: {_target_: common.transforms.Chain}
strong_view: {_target_: common.transforms.Chain}
