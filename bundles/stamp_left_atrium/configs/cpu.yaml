# For a CPU: smaller patches, at a spacing coarse enough for the structures to fit into them, and fewer steps.
patch_voxels: 196608  # 64 x 64 x 48
max_steps: 2400
pretrain::share: 3
meta_train::share: 1
meta_schedule::peak: 0.25  # so short a stage could not recover from a higher rate
