# After cpu.yaml, for a run with time for only a few hundred of its steps: a coarser spacing makes room for more of them.
patch_voxels: 73728  # 48 x 48 x 32
learning_rate: 0.008
pretrain::most_share: 0.9  # a step on pseudo labels costs twice as much, and they weigh nothing before step 200
