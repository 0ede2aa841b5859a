# STAMP with the best recipe measured. paper.yaml turns it into the paper's; cpu.yaml fits it to a laptop.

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
generated_chests: null  # how many to learn from beside the labels; by default some, if `start` has learnt from any
spacing: null  # millimetres along right, anterior, superior
patch_size: null
patch_voxels: 524288  # bounds the patch, and the spacing, that are taken from the data; about 96 x 80 x 64
minutes: null  # the time to spend; it overrules max_steps
max_steps: 8000
batch_size: 2  # labelled patches a step, and as many unlabelled
learning_rate: 0.002
seed: 0
device: {_target_: common.runtime.devices.best_device}
precision: auto
compile: null
graphs: true
pool_gb: null  # the most memory that scans take on the device; a larger collection is streamed
cache_dir: "$@run_folder.cache_dir"
epoch_length: 100
val_interval: 20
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
  needs_labels: "$not (@generated_chests or @start_model and @start_model.learnt_generated)"
structures:
  _target_: common.data.check.check_training
  split: "@split"
  labeled: "@train#dataset#data"
  unlabeled: "@train#unlabeled_dataset#data"
  validation: "@validate#dataset#data"
  labels: "@labels"
  sole_structure: left_atrium
  trust_labels: "@trust_labels"
  known: "$@start_plan and @start_plan.labels"
  cache_dir: {_target_: common.workflows.run_bundle.known_cache_dir}
shared_plan: {_target_: common.workflows.start.shared_plan, start: "@start_model", labels: "@structures"}
started: "$@shared_plan is not None"  # the first weights know some of these structures
axcodes: RAS
plan:
  _target_: common.data.plan.plan_training
  labeled: "@train#dataset#data"
  unlabeled: "@train#unlabeled_dataset#data"
  labels: "@structures"
  axcodes: "@axcodes"
  spacing: "@spacing"
  patch_size: "@patch_size"
  patch_voxels: "@patch_voxels"
  earlier:
    _target_: common.workflows.start.refined_plan
    plan: "@shared_plan"
    start: "@start_model"
    labeled: "@train#dataset#data"
    minutes: "@minutes"
    max_steps: "@max_steps"
    max_epochs: "@train#trainer#max_epochs"

# The model, from a file to its mask. A finished run's inference.json gets these parts.
normalisation: {_target_: common.transforms.ScaleSignald, keys: image}
preprocessing:
  _target_: Compose
  transforms:
    - {_target_: common.transforms.LoadScand, keys: image, channels: "$@plan.channels"}
    - {_target_: common.transforms.ToWorkingGridd, keys: image, axcodes: "@axcodes", spacing: "$@plan.spacing"}
    - _target_: common.transforms.NormaliseEachChanneld
      keys: image
      normalisation: "@normalisation"
      ct_windows: "$@plan.ct_windows"
network_def:
  _target_: common.networks.VNet
  in_channels: "$@plan.channels"
  out_channels: "$@plan.classes"
  folded: true
  dropout: 0.0
inferer:
  _target_: common.searching.SearchingInferer
  plan: "@plan"
  normalisation: "@normalisation"
  precision: "@precision"
postprocessing:
  _target_: Compose
  transforms:
    - {_target_: common.transforms.KeepLikeliestComponentd, keys: pred, plan: "@plan"}
    - {_target_: common.transforms.ToClassesd, keys: pred}
    - {_target_: common.transforms.KeepLargestPieced, keys: pred, classes: "$@plan.classes_of(@plan.one_piece)"}
    - {_target_: common.transforms.ToScanGridd, keys: pred, labels: "$@plan.labels"}
network:
  _target_: common.workflows.start.started_network
  network: "@network_def"
  start: "@start_model"
  labels: "$@plan.labels"

# Views
weak_view:
  _target_: common.sampling.RandomAffine
  rotate: [7, 7, 20]
  scale: 0.2
  stretch: 0.1
intensity_changes:
  _target_: common.transforms.Chain
  transforms:
    - {_target_: common.transforms.Gamma, spread: 0.4}
    - {_target_: common.transforms.BiasField, spread: 0.25}
    - {_target_: common.transforms.Blur, sigma: [0.4, 0.75], prob: 0.5}
    - {_target_: common.transforms.Jitter, gain: 0.3, shift: 0.3}
    - {_target_: common.transforms.Noise, most: 0.2}
strong_view:
  _target_: common.transforms.Chain
  transforms:
    - "@intensity_changes"
    - {_target_: common.transforms.CutMix, sides: [0.5, 0.85]}
labeled_patches:
  _target_: common.sampling.PatchSampler
  batch_size: "@batch_size"
  patch_size: "$@plan.patch_size"
  spacing: "$@plan.spacing"
  foreground: 0.5
  affine: "@weak_view"
  transform: "@intensity_changes"
unlabeled_patches:
  _target_: common.sampling.PatchSampler
  batch_size: "@batch_size"
  patch_size: "$@plan.patch_size"
  spacing: "$@plan.spacing"
  foreground: 0.5
  affine: "@weak_view"
chests_to_generate:
  _target_: common.workflows.start.count_generated_chests
  chests: "@generated_chests"
  start: "@start_model"
  labels: "$@plan.labels"
generated_patches:
  _target_: common.synthesis.GeneratedChests
  _disabled_: "$not @chests_to_generate"
  chests: "@chests_to_generate"
  structures: "$list(@plan.labels)"
  seed: "@seed"
  batch_size: "@batch_size"
  patch_size: "$@plan.patch_size"
  spacing: "$@plan.spacing"
  axcodes: "@axcodes"
  channels: "$@plan.channels"
  foreground: 0.7
  affine: {_target_: common.sampling.RandomAffine, rotate: [12, 12, 18], scale: 0.13, stretch: 0.1, elastic: 0.03}

# Learning
optimizer: {_target_: torch.optim.AdamW, _mode_: callable, lr: "@learning_rate", weight_decay: 0.05}
# The full rate would undo what a trained model knows.
schedule:
  _target_: common.schedules.WarmupCosine
  warmup: 50
  peak: "$0.3 if @started else 1"
  shorten: "$not @started"
meta_schedule: {_target_: common.schedules.WarmupCosine, warmup: 50, peak: 0.5, shorten: "$not @started"}
learner: {_target_: common.learner.Learner, optimizer: "@optimizer", schedule: "@schedule"}
teacher: {_target_: common.learner.Learner, optimizer: "@optimizer", schedule: "@meta_schedule"}
student: {_target_: common.learner.Learner, optimizer: "@optimizer", schedule: "@meta_schedule"}
labeled_loss: {_target_: common.losses.SegmentationLoss, cross_entropy: 1, dice: 1}
student_loss: {_target_: common.losses.SegmentationLoss, cross_entropy: 1, dice: 0, squared_error: 0}  # with Dice, masks grow
method:
  _target_: common.methods.SelfStamp
  learner: "@teacher"
  strong_view: "@strong_view"
  labeled_loss: "@labeled_loss"
  student_loss: "@student_loss"
  threshold: 0  # under a threshold, the structure that the teacher is least sure of can fade away
  teacher_consistency: 2
  feedback: 2
  ramp: {_target_: common.schedules.RunRamp, start: 200, end: 500}
  hold_borders: true  # between structures, where pretraining put them
  sizes:  # generated chests do not keep a real atrium's mask from growing
    _target_: common.methods.SizeOffsets
    _disabled_: "$not (@started and @chests_to_generate)"
    classes: "$@plan.classes"
pretrain:
  _target_: common.engine.Stage
  name: pretrain
  share: 1
  least_steps: 1000  # a teacher that has not yet found the structures would teach itself that there are none
  most_share: 0.6
  method: {_target_: common.methods.Supervised, learner: "@learner", loss: "@labeled_loss"}
  labeled: "@labeled_patches"
meta_train:
  _target_: common.engine.Stage
  name: meta_train
  share: 7
  method: "@method"
  labeled: "@labeled_patches"
  unlabeled: "@unlabeled_patches"
  surroundings: {_target_: common.engine.Surroundings, plan: "@plan"}
stages: ["@pretrain", "@meta_train"]

# Workflow
run_folder:
  _target_: common.workflows.run_bundle.plan_run
  bundle_root: "@bundle_root"
  output_dir: "@output_dir"
  minutes: "@minutes"
  plan: "@plan"
  in_channels: "$@plan.channels"
  labeled: "@train#dataset#data"
  unlabeled: "@train#unlabeled_dataset#data"
  start: "@start_model"
  generated_chests: "@chests_to_generate"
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
    generated: "@generated_patches"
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
