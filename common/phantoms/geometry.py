"""Shapes as approximate signed distances in mm, negative inside: minimum is union and maximum is intersection."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

# Points are float32 arrays of shape (3, n). Parameters are cast to match, because float64 is twice as slow.


def _column(vector: ArrayLike) -> np.ndarray:
    return np.asarray(vector, np.float32)[:, None]


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("in,in->n", vectors, vectors))


def ellipsoid(points: np.ndarray, centre: ArrayLike, radii: ArrayLike) -> np.ndarray:
    scaled = points - _column(centre)
    scaled /= _column(radii)
    level = _length(scaled) + 1e-6
    scaled /= _column(radii)
    # Dividing by the gradient keeps a layer, such as cartilage, equally thick all round.
    return (level - 1) * level / (_length(scaled) + 1e-6)


def tube(points: np.ndarray, start: ArrayLike, end: ArrayLike, radius: float, taper: float = 0.0) -> np.ndarray:
    """A segment with round ends, whose radius shrinks by `taper` mm from start to end."""
    axis = _column(end) - _column(start)
    offset = points - _column(start)
    along = np.einsum("i,in->n", axis[:, 0] / (axis**2).sum(), offset).clip(0, 1)
    offset -= axis * along
    return _length(offset) - radius + taper * along


def blend(first: np.ndarray, second: np.ndarray, fillet: float) -> np.ndarray:
    """A union whose crease is rounded over `fillet` mm."""
    overlap = np.maximum(fillet - np.abs(first - second), 0)
    return np.minimum(first, second) - overlap**2 / (4 * fillet)


def union(shapes: Iterable[np.ndarray]) -> np.ndarray:
    return np.minimum.reduce(list(shapes))


def ripple(rng: np.random.Generator, points: np.ndarray, wavelength: float, waves: int = 4) -> np.ndarray:
    """A smooth random field of zero mean and unit variance, which does not depend on where it is sampled."""
    directions = rng.normal(size=(waves, 3))
    directions *= rng.uniform(0.7, 1.3, (waves, 1)) / np.linalg.norm(directions, axis=1, keepdims=True)
    phases = np.einsum("wi,in->wn", (2 * np.pi / wavelength * directions).astype(np.float32), points)
    phases += _column(rng.uniform(0, 2 * np.pi, waves))
    return np.sin(phases).sum(axis=0) * (2 / waves) ** 0.5


def random_pose(
    rng: np.random.Generator, points: np.ndarray, *, shift: ArrayLike, degrees: ArrayLike, size: tuple[float, float]
) -> np.ndarray:
    """Express `points` in the frame of a body that is moved, turned and stretched at random."""
    rotation = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * np.radians(degrees)).as_matrix()
    stretch = rng.uniform(*size) * rng.uniform(0.96, 1.04, (3, 1))
    moved = points - _column(rng.uniform(-1, 1, 3) * np.asarray(shift))
    return np.einsum("ij,jn->in", (rotation / stretch).astype(np.float32), moved)
