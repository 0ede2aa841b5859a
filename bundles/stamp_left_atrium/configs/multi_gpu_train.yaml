# For several GPUs or machines: give this last, and start the command with torchrun (see docs/scaling.md).
# Each process samples its own batch, and the learners average their gradients.
device: {_target_: common.runtime.devices.best_device}  # each process's own GPU, whichever one MONAI Label has named
