# For a CPU: smaller patches, at a spacing coarse enough for the structures to fit into them, and fewer steps.
patch_voxels: 9216  # 96 x 96
batch_size: 4
max_steps: 8000
u1::share: 1
