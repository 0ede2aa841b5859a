"""Randomness that derives from where a run is, so that resuming needs no generator state."""

import hashlib

import torch

RANK_STRIDE = 0x9E3779B1  # odd, so ranks differ in the low 32 bits, which are all that the host's generator uses


def derive_seed(*position: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(position).encode()).digest()[:7])


def seed_from(device: torch.device, *position: object, rank: int = 0) -> None:
    """Seed the host's and the device's generator from a position such as (seed, stage, step).

    Rank 0 draws what a single process would.
    """
    seed = derive_seed(*position) + rank * RANK_STRIDE
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
