# For a CPU: smaller patches, at a spacing coarse enough for the structures to fit into them, and fewer steps.
patch_voxels: 12544  # 112 x 112
batch_size: 4
max_steps: 6000
