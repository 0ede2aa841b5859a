# For a CPU: a cheaper network, smaller patches at a spacing that lets the structures fit into them, and fewer steps
# of an optimiser that makes more of each.
patch_voxels: 9216  # 96 x 96
network_def::widths: [16, 32, 48, 64, 96]
network_def::folded: true
optimizer::_target_: common.muon.Muon
learning_rate: 0.006
batch_size: 4
max_steps: 6000
u1::snapshots: 3
# So short a run cannot exhaust many labels. Beyond six scans it ends on them, for up to half of its steps.
finetune::share: "$min(9, max(0, 9 / 16 * (len(@train#dataset#data) - 6)))"
