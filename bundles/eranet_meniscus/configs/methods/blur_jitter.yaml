# Blur and jitter in place of edge replacement.
edge_replacement:
  _target_: common.transforms.Chain
  transforms:
    - {_target_: common.transforms.Blur, sigma: [0.5, 1.5], prob: 0.5}
    - {_target_: common.transforms.Jitter}
