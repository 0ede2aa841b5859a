"""Scans resident on the device, and batches of patches cut from them there."""

from .geometry import RandomAffine
from .samplers import PatchSampler, Pool, Sampler, SliceSampler, context_offsets

__all__ = ["PatchSampler", "Pool", "RandomAffine", "Sampler", "SliceSampler", "context_offsets"]
