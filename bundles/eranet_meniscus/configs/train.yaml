# ERANet with the best recipe measured. paper.yaml turns it into the paper's; cpu.yaml fits it to a laptop.

# Options
dataset_dir: null
output_dir: null  # by default the weights go to this bundle's models/
start: null  # a model to train on from: a starter's name, a run, a bundle or its zip
labeled: null  # use only the first N labelled scans' labels
validation: null  # hold the last N labelled patients out, and score each stage on them; by default one in ten
labels: null  # structure name to mask value, or a preset
partial: false  # whatever is not drawn on a label is unknown, not background
trust_labels: false  # accept labels that are empty, drawn on few slices, or partly outside their scans
volume: null  # which to take from a 4D file or a DICOM folder of several series; or all, as channels
menisci: null  # the structures to treat as menisci; by default those whose name says so
side: null  # left or right, if all the scans are of that knee; by default it is worked out for each
generated_knees: null  # how many to learn from beside the labels; by default some, if `start` has learnt from any
slice_axis: null  # an array axis, or thickest; by default sagittal, by the header
context_mm: [2.5]  # the network also sees the slices this far away, on both sides
spacing: null  # millimetres across slices, down and backward
patch_size: null
patch_voxels: 36864  # bounds the patch, and the spacing, that are taken from the data; 192 x 192
minutes: null  # the time to spend; it overrules max_steps
max_steps: 12000
batch_size: 12  # labelled slices a step, and as many unlabelled or pseudo-labelled
learning_rate: 0.003
seed: 0
device: {_target_: common.runtime.devices.best_device}
precision: auto
compile: null
graphs: true
pool_gb: null  # the most memory that scans take on the device; a larger collection is streamed
cache_dir: "$@run_folder.cache_dir"
epoch_length: 100
val_interval: 40
bundle_root: {_target_: common.workflows.config.bundle_root}

# Data
start_model: {_target_: common.workflows.start.find_start, start: "@start"}
start_plan: "$@start_model and @start_model.plan"
split:
  _target_: common.data.split.split_dataset
  dataset_dir: "@dataset_dir"
  labeled: "@labeled"
  validation: "@validation"
  volume: "@volume"
  partial: "@partial"
  side: "@side"
  needs_labels: "$not (@generated_knees or @start_model and @start_model.learnt_generated)"
structures:
  _target_: common.data.check.check_training
  split: "@split"
  labeled: "@train#dataset#data"
  unlabeled: "@train#unlabeled_dataset#data"
  validation: "@validate#dataset#data"
  labels: "@labels"
  trust_labels: "@trust_labels"
  known: "$@start_plan and @start_plan.labels"
  cache_dir: {_target_: common.workflows.run_bundle.known_cache_dir}
shared_plan: {_target_: common.workflows.start.shared_plan, start: "@start_model", labels: "@structures"}
started: "$@shared_plan is not None"  # the first weights know some of these structures
adapting: "$@started and not @train#dataset#data"  # with no true label to hold the model in place
axcodes: RIP
plan:
  _target_: common.data.plan.plan_training
  labeled: "@train#dataset#data"
  unlabeled: "@train#unlabeled_dataset#data"
  labels: "@structures"
  spatial_dims: 2
  axcodes: "@axcodes"
  slice_axis: "@slice_axis"
  spacing: "@spacing"
  patch_size: "@patch_size"
  patch_voxels: "@patch_voxels"
  earlier: "@shared_plan"

# The model, from a file to its mask. A finished run's inference.json gets these parts.
knee: {_target_: common.data.knee.Knee, plan: "@plan", menisci: "@menisci"}
context: {_target_: common.sampling.context_offsets, distances: "@context_mm", spacing: "$@plan.spacing"}
normalisation: {_target_: common.transforms.ScaleSignald, keys: image}
preprocessing:
  _target_: Compose
  transforms:
    - {_target_: common.transforms.LoadScand, keys: image, channels: "$@plan.channels"}
    - {_target_: common.transforms.RequireSagittald, keys: image, active: "$@knee.menisci and @slice_axis is None"}
    - _target_: common.transforms.ToWorkingGridd
      keys: image
      axcodes: "@axcodes"
      slice_axis: "@slice_axis"
      spacing: "$@plan.spacing"
      keep_thick_slices: "$len(@context) == 1"
    - _target_: common.transforms.NormaliseEachChanneld
      keys: image
      normalisation: "@normalisation"
      ct_windows: "$@plan.ct_windows"
network_def:
  _target_: common.networks.UNet
  in_channels: "$@plan.channels * len(@context)"
  out_channels: "$@plan.classes"
  widths: [16, 32, 64, 128, 256]
  dropout: 0.0
  folded: false
inferer:
  _target_: common.inferers.SliceInferer
  patch_size: "$@plan.patch_size"
  context: "@context"
  pairs: "$@knee.pairs"
  precision: "@precision"
cleanup:
  _target_: Compose
  transforms:
    - {_target_: common.transforms.KeepCompartmentsd, keys: pred, pairs: "$@knee.pairs"}
    - {_target_: common.transforms.KeepLargestPieced, keys: pred, classes: "$@knee.one_piece", joined: "$@plan.joined"}
postprocessing:
  _target_: Compose
  transforms:
    - {_target_: common.transforms.ToClassesd, keys: pred}
    - "@cleanup"
    - {_target_: common.transforms.ToScanGridd, keys: pred, labels: "$@plan.labels"}
network:
  _target_: common.workflows.start.started_network
  network: "@network_def"
  start: "@start_model"
  labels: "$@plan.labels"

# Views. Edge replacement needs a knee's slices to stay upright; other slices may turn any way.
upright_view: {_target_: common.sampling.RandomAffine, rotate: [20], scale: 0.2, stretch: 0.1, elastic: 0.03}
free_view: {_target_: common.sampling.RandomAffine, rotate: [180], flip: [0], scale: 0.3, stretch: 0.1, elastic: 0.04}
weak_view: "$@upright_view if @knee.menisci else @free_view"
edge_replacement:
  _target_: common.transforms.EdgeReplacement
  classes: "$@knee.menisci"
  pairs: "$@knee.pairs"
  prob: 0.5
intensity_changes:
  _target_: common.transforms.Chain
  transforms:
    - {_target_: common.transforms.Gamma, spread: 0.4}
    - {_target_: common.transforms.BiasField, spread: 0.25}
    - {_target_: common.transforms.Blur, sigma: [0.4, 0.75], prob: 0.5}
    - {_target_: common.transforms.Jitter, gain: 0.3, shift: 0.3}
    - {_target_: common.transforms.Noise, most: 0.2}
labeled_view: {_target_: common.transforms.Chain, transforms: ["@edge_replacement", "@intensity_changes"]}
strong_view:
  _target_: common.transforms.Chain
  transforms:
    - "@labeled_view"
    - {_target_: common.transforms.CutMix, sides: [0.4, 0.8]}
foreground: 0.6  # the share of patches cut around a structure; most of a knee's slices hold none
labeled_slices:
  _target_: common.sampling.SliceSampler
  batch_size: "@batch_size"
  patch_size: "$@plan.patch_size"
  spacing: "$@plan.spacing"
  context: "@context"
  foreground: "@foreground"
  affine: "@weak_view"
  transform: "@labeled_view"
unlabeled_slices:
  _target_: common.sampling.SliceSampler
  batch_size: "@batch_size"
  patch_size: "$@plan.patch_size"
  spacing: "$@plan.spacing"
  context: "@context"
  foreground: "@foreground"
  affine: "@weak_view"
mixed_slices:
  _target_: common.sampling.SliceSampler
  batch_size: "$2 * @batch_size"
  patch_size: "$@plan.patch_size"
  spacing: "$@plan.spacing"
  context: "@context"
  foreground: "@foreground"
  affine: "@weak_view"
  transform: "@labeled_view"
knees_to_generate:
  _target_: common.workflows.start.count_generated
  knees: "@generated_knees"
  start: "@start_model"
  labels: "$@plan.labels"
generated_slices:
  _target_: common.synthesis.GeneratedKnees
  _disabled_: "$not @knees_to_generate"
  knees: "@knees_to_generate"
  structures: "$list(@plan.labels)"
  seed: "@seed"
  batch_size: "@batch_size"
  patch_size: "$@plan.patch_size"
  spacing: "$@plan.spacing"
  context: "@context"
  channels: "$@plan.channels"
  foreground: 0.75
  affine: "@upright_view"
  transform: "@edge_replacement"

# Learning
optimizer: {_target_: torch.optim.AdamW, _mode_: callable, lr: "@learning_rate", weight_decay: 0.05}
schedule:
  _target_: common.schedules.WarmupCosine
  warmup: 50
  # The full rate would undo what a trained model knows. Without labels it may move only so far, however long it runs.
  peak: "$0.3 if @started else 1"
  shorten: "$not @started"
  reach: "$450 if @adapting else None"
  whole_run: true
learner: {_target_: common.learner.Learner, optimizer: "@optimizer", schedule: "@schedule"}
# Dice leans to the foreground where in doubt. So it counts less beside generated images, which leave real scans in
# doubt, and not at all on the teacher's labels, where its lean would add up.
labeled_loss:
  _target_: common.losses.SegmentationLoss
  cross_entropy: 1
  dice: "$0.3 if @knees_to_generate else 1"
  pairs: "$@knee.pairs"
unlabeled_loss: {_target_: common.losses.SegmentationLoss, cross_entropy: 1, pairs: "$@knee.pairs", sides: false}
supervised: {_target_: common.methods.Supervised, learner: "@learner", loss: "@labeled_loss"}
mean_teacher:
  _target_: common.methods.MeanTeacher
  student: "@learner"  # U1
  teacher: {_target_: common.learner.AveragedTeacher, decay: 0.99}  # U2
  pseudo_labels:
    _target_: common.losses.PseudoLabels
    threshold: "$0.8 if @started else 0"  # a new model is too unsure for one, and would learn to find nothing
    pairs: "$@knee.pairs"
  strong_view: "@strong_view"
  labeled_loss: "@labeled_loss"
  unlabeled_loss: "@unlabeled_loss"
  unlabeled_weight: {_target_: common.schedules.GaussianRamp, peak: 1, sharpness: 0}  # constant
  prototype_loss: {_target_: common.losses.PrototypeConsistencyLoss}
  prototype_weight: {_target_: common.schedules.GaussianRamp, peak: 0.1, sharpness: 10}
  deliver: teacher

# Algorithm 1
fresh: false  # whether U3 and U4 start from random weights
labeled_share: 0.5  # of the slices in U3 and U4
pretrain:
  _target_: common.engine.Stage
  name: pretrain
  share: "$0 if @adapting else 3"
  method: "@supervised"
  labeled: "@mixed_slices"
u1:
  _target_: common.engine.Stage
  name: u1
  share: "$1 if @started else 3"
  method: "@mean_teacher"
  labeled: "@labeled_slices"
  unlabeled: "@unlabeled_slices"
  snapshots: 5
select:
  _target_: common.workflows.self_training.Select
  name: select
  source: "@u1"
  selector: {_target_: common.workflows.cst.CstSelector, threshold: 0.8}
  cleanup: "@cleanup"
u3:
  _target_: common.workflows.self_training.SelfTraining
  name: u3
  share: 1
  method: "@supervised"
  labeled: "@mixed_slices"
  pseudo_labels: "@select"
  labeled_share: "@labeled_share"
  fresh: "@fresh"
relabel:
  _target_: common.workflows.self_training.Relabel
  name: relabel
  source: "@u3"
  earlier: "@select"
  cleanup: "@cleanup"
u4:
  _target_: common.workflows.self_training.SelfTraining
  name: u4
  share: 2
  method: "@supervised"
  labeled: "@mixed_slices"
  pseudo_labels: "@relabel"
  labeled_share: "@labeled_share"
  fresh: "@fresh"
finetune: {_target_: common.engine.Stage, name: finetune, share: 0, method: "@supervised", labeled: "@mixed_slices"}
semi_supervised_share: "$@u1::share + @u3::share + @u4::share"  # for a baseline that takes their place
stages: ["@pretrain", "@u1", "@select", "@u3", "@relabel", "@u4", "@finetune"]

# Workflow
run_folder:
  _target_: common.workflows.run_bundle.plan_run
  bundle_root: "@bundle_root"
  output_dir: "@output_dir"
  minutes: "@minutes"
  plan: "@plan"
  in_channels: "$@plan.channels * len(@context)"
  labeled: "@train#dataset#data"
  unlabeled: "@train#unlabeled_dataset#data"
  start: "@start_model"
  generated_knees: "@knees_to_generate"
train:
  preprocessing:
    _target_: Compose
    transforms:
      - "@preprocessing"
      - {_target_: common.transforms.LoadLabeld, keys: label, labels: "$@plan.labels"}
  dataset:
    _target_: common.sampling.dataset.CachedScans
    data: "$@split.labeled"
    transform: "@train#preprocessing"
    cache_dir: "@cache_dir"
  unlabeled_dataset:
    _target_: common.sampling.dataset.CachedScans
    data: "$@split.unlabeled"
    transform: "@preprocessing"
    cache_dir: "@cache_dir"
  inferer: "@inferer"
  handlers:
    - {_target_: common.engine.Notice, text: "$@knee.notice"}
    - {_target_: common.engine.ProgressBar}
    - {_target_: common.engine.TensorBoardLog, log_dir: "$@run_folder.path / 'logs'"}
    - {_target_: ValidationHandler, validator: "@validate#evaluator", interval: "@val_interval"}
    - {_target_: common.workflows.run_report.RunReport}
  trainer:
    _target_: common.engine.Trainer
    network: "@network"
    stages: "@stages"
    dataset: "@train#dataset"
    unlabeled_dataset: "@train#unlabeled_dataset"
    inferer: "@train#inferer"
    folder: "@run_folder"
    acceleration:
      _target_: common.engine.Acceleration
      device: "@device"
      precision: "@precision"
      compile: "@compile"
      graphs: "@graphs"
    max_steps: "@max_steps"
    max_epochs: null  # MONAI Label sets it
    epoch_length: "@epoch_length"
    seed: "@seed"
    pool_gb: "@pool_gb"
    started: "@started"
    generated: "@generated_slices"
    validator: "@validate#evaluator"
    train_handlers: "@train#handlers"
validate:
  preprocessing: "@preprocessing"
  dataset: {_target_: Dataset, data: "$@split.scored", transform: "@validate#preprocessing"}
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  evaluator:
    _target_: common.workflows.evaluators.Validator
    device: "@device"
    dataset: "@validate#dataset"
    training: "@train#dataset#data"
    network: "@network"
    inferer: "@validate#inferer"
    postprocessing: "@validate#postprocessing"
    labels: "$@plan.labels"

initialize:
  - {_target_: common.workflows.config.check_options, declared_in: train}
  - {_target_: common.workflows.start.adopt_start, start: "@start"}
  - {_target_: common.workflows.config.seed_weights, seed: "@seed"}
training: "$@train#trainer.run()"
run: "@training"
