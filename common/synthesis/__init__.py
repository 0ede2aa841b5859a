"""Generated knees to train on: random anatomy, painted once, and imaged anew for every patch."""

from .sampler import GeneratedKnees

__all__ = ["GeneratedKnees"]
