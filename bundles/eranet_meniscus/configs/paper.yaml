# The recipe of the ERANet paper. docs/README.md says how it is read where it is silent.
patch_size: [256, 256]
patch_voxels: 536870912  # so that the scans keep their spacing
context_mm: []
max_steps: 168000  # for each network, 200 epochs over 14 scans of 160 slices in batches of 8
batch_size: 4
learning_rate: 0.01

normalisation:
  _target_: Compose
  transforms:
    # Clipped first, or one hot voxel would leave the rest in a few bins.
    - {_target_: ScaleIntensityRangePercentilesd, keys: image, lower: 0, upper: 99.9, b_min: 0, b_max: 255, clip: true}
    - {_target_: HistogramNormalized, keys: image}
    - {_target_: NormalizeIntensityd, keys: image}
network_def::widths: [64, 128, 256, 512, 1024]
optimizer: {_target_: torch.optim.Adam, _mode_: callable, lr: "@learning_rate"}
schedule: {_target_: common.schedules.PolynomialDecay, power: 0.9}

weak_view: null
labeled_view: "@edge_replacement"
strong_view: "@edge_replacement"
foreground: 0
unlabeled_loss: {_target_: common.losses.SegmentationLoss, cross_entropy: 1}
mean_teacher::deliver: student
labeled_loss::pairs: []
inferer::pairs: []
mean_teacher::pseudo_labels: {_target_: common.losses.PseudoLabels}

fresh: true
labeled_share: null
pretrain::share: 0
u1::share: 1
u3::share: 1
u4::share: 1
select::cleanup: {_target_: Compose}  # CST rates the network's own masks
relabel::cleanup: {_target_: Compose}
u4::labeled:  # without edge replacement
  _target_: common.sampling.SliceSampler
  batch_size: "$2 * @batch_size"
  patch_size: "$@plan.patch_size"
  spacing: "$@plan.spacing"
  context: "@context"
finetune::share: 0
