# After cpu.yaml, for a run with time for only a few hundred of its steps: three times as many steps of a narrower network.
network_def::widths: [16, 16, 32, 48, 64]
batch_size: 2
learning_rate: 0.012
