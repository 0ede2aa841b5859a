"""Randomness that derives from where a run is, so that resuming needs no generator state."""

import hashlib

import torch


def seed_from(device: torch.device, *position: object) -> None:
    """Seed the host's and the device's generator from a position such as (seed, stage, step)."""
    seed = int.from_bytes(hashlib.sha256(repr(position).encode()).digest()[:7])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
