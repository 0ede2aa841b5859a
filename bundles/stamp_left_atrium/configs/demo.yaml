# A minute's training on small phantoms, for `fewlabel demo`.
patch_size: [48, 48, 32]
max_steps: 400
network_def::widths: [8, 16, 32, 48, 64]
pretrain::share: 2
meta_train::share: 1
