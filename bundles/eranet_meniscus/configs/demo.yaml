# A minute's training on small phantoms, for `fewlabel demo`.
patch_size: [48, 64]
batch_size: 4
max_steps: 1200
network_def::widths: [16, 24, 32, 48, 64]
