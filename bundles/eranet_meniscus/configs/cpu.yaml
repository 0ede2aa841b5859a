# For a CPU: a cheaper network, smaller patches at a spacing that lets the structures fit into them, and fewer steps.
patch_voxels: 9216  # 96 x 96
network_def::widths: [16, 32, 48, 64, 96]
network_def::folded: true
batch_size: 4
max_steps: 8000
u1::snapshots: 3
