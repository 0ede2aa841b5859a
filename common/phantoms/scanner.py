"""Turns painted anatomy into an MR image: sampling, partial volume, bias field and noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .geometry import ripple

Shape = tuple[int, int, int]

_CHUNK_VOXELS = 40_000  # small enough for the CPU's cache; it also bounds the memory of a large scan
_BLUR_VOXELS = 0.5


class Phantom(NamedTuple):
    image: np.ndarray  # float32 magnitude
    label: np.ndarray  # uint8
    affine: np.ndarray  # voxel indices to RAS mm


class Canvas:
    """Signal and labels at a set of points. Each tissue covers those painted before it."""

    def __init__(self, points: np.ndarray, edge_mm: float) -> None:
        self.points = points
        self.edge_mm = edge_mm
        self.signal = np.zeros(points.shape[1], np.float32)
        self.label = np.zeros(points.shape[1], np.uint8)

    def paint(self, distance: np.ndarray, signal: float | np.ndarray, label: int | None = 0) -> None:
        """Fill a shape, mixing tissues in the voxels on its edge. A `label` of None keeps the labels beneath."""
        coverage = (0.5 - distance / self.edge_mm).clip(0, 1)
        self.signal += coverage * (signal - self.signal)
        if label is not None:
            self.label[distance < 0] = label


def centred_affine(shape: Shape, edges_mm: np.ndarray) -> np.ndarray:
    """The affine of a box around the origin. Column i of `edges_mm` is the box's edge along array axis i, in RAS."""
    if len(shape) != 3 or min(shape) < 1:
        raise ValueError(f"shape must be three positive sizes, got {shape}")
    affine = np.eye(4)
    affine[:3, :3] = edges_mm / np.array(shape)
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape) - 1) / 2
    return affine


def scan(
    anatomy: Callable[[np.random.Generator, Canvas], None], seed: int, shape: Shape, affine: np.ndarray
) -> Phantom:
    """Image what `anatomy` paints, with a signal of about 1 for the brightest tissue.

    The volume is painted in chunks, each from a generator in the same state, so what `anatomy` draws from the
    generator must not depend on the canvas. A seed then gives the same subject at any resolution.
    """
    anatomy_seed, noise_seed = np.random.SeedSequence(seed).spawn(2)
    edge_mm = float(np.linalg.norm(affine[:3, :3], axis=0).min())
    signal, label = np.empty(shape, np.float32), np.empty(shape, np.uint8)
    for start in range(0, signal.size, _CHUNK_VOXELS):
        stop = min(start + _CHUNK_VOXELS, signal.size)
        indices = np.array(np.unravel_index(np.arange(start, stop), shape), np.float32)
        points = np.einsum("ij,jn->in", affine[:3, :3].astype(np.float32), indices) + affine[:3, 3:].astype(np.float32)
        canvas, rng = Canvas(points, edge_mm), np.random.default_rng(anatomy_seed)
        bias = np.exp(rng.uniform(0.05, 0.18) * ripple(rng, points, wavelength=240))
        anatomy(rng, canvas)
        signal.reshape(-1)[start:stop] = canvas.signal * bias
        label.reshape(-1)[start:stop] = canvas.label
    return Phantom(_acquire(np.random.default_rng(noise_seed), signal), label, affine)


def _acquire(rng: np.random.Generator, signal: np.ndarray) -> np.ndarray:
    """Blur, add noise to both channels (so that the magnitude is Rician) and scale to arbitrary units, as MRI has."""
    sigma, gain = rng.uniform(0.03, 0.07), rng.uniform(300, 900)
    real, imaginary = sigma * rng.standard_normal((2, *signal.shape), dtype=np.float32)
    real += ndimage.gaussian_filter(signal, _BLUR_VOXELS)
    return gain * np.hypot(real, imaginary)
