"""The shape of a meniscus and of its tears. Coordinates are (medial, anterior, superior) mm from the joint's centre."""

from typing import NamedTuple

import numpy as np


class Build(NamedTuple):
    """The typical dimensions of one meniscus, in mm."""

    centre: float  # on the medial axis
    radii: tuple[float, float]  # of the outer rim: across the knee, and front to back
    reach: float  # degrees from the middle of the body to the tip of each horn
    widths: tuple[float, float, float]  # of the posterior horn, the body and the anterior horn
    heights: tuple[float, float, float]  # at the rim, likewise


MEDIAL = Build(centre=19, radii=(17.5, 22.5), reach=128, widths=(16, 10.5, 9), heights=(7.4, 6.6, 5.8))
LATERAL = Build(centre=-20, radii=(16, 17.5), reach=155, widths=(10.5, 10, 10.5), heights=(6.2, 6.5, 6.2))


def meniscus(
    rng: np.random.Generator, points: np.ndarray, height: np.ndarray, build: Build
) -> tuple[np.ndarray, np.ndarray]:
    """Signed distances to a meniscus and to the cleft in it, if any. `height` is mm above the tibial cartilage."""
    extrusion = min(rng.exponential(1.0), 4.0)
    outward = np.sign(build.centre).item() * (points[0] - build.centre) - extrusion
    forward = points[1] - rng.normal(0, 1)
    across, along = (radius * rng.uniform(0.94, 1.06) for radius in build.radii)
    # The angle is 0 in the body and negative in the posterior horn; the depth runs from the rim to the free edge.
    angle = np.arctan2(forward, outward) * (180 / np.pi)
    level = np.sqrt((outward / across) ** 2 + (forward / along) ** 2) + 1e-6
    depth = (1 - level) / level * np.sqrt(outward**2 + forward**2)

    width = _around(angle, build.widths, rng.uniform(0.9, 1.12))
    rim = _around(angle, build.heights, rng.uniform(0.9, 1.15))
    slope = height - rim * (1 - depth / width)
    mm_per_degree = (across + along) / 2 * np.pi / 180
    tips = (np.abs(angle) - build.reach - rng.uniform(-7, 7)) * mm_per_degree
    wedge = np.maximum(np.maximum(slope, -height), np.maximum(-depth, tips))

    tear = rng.choice(["none", "cleft", "radial", "truncated"], p=(0.45, 0.3, 0.1, 0.15))
    from_site = np.abs(angle - rng.normal(-60 if rng.random() < 0.8 else 60, 18)) * mm_per_degree
    beyond_tear = from_site - rng.uniform(7, 15)
    cleft = np.full_like(wedge, 100)
    if tear == "cleft":  # anywhere between horizontal and vertical
        tilt = rng.uniform(0, np.pi / 2)
        plane = (height - 0.3 * rim) * float(np.cos(tilt)) + (depth - 0.35 * width) * float(np.sin(tilt))
        cleft = np.maximum(np.abs(plane) - rng.uniform(0.3, 0.6), beyond_tear)
    elif tear == "radial":
        wedge = np.maximum(wedge, rng.uniform(1, 2.5) - from_site)
    elif tear == "truncated":
        wedge = np.maximum(wedge, np.minimum(depth - rng.uniform(0.35, 0.6) * width, -beyond_tear))
    return wedge, cleft


def _around(angle: np.ndarray, sizes: tuple[float, float, float], scale: float) -> np.ndarray:
    """Interpolate a size between the posterior horn, the body and the anterior horn."""
    posterior, body, anterior = (scale * size for size in sizes)
    turn = (angle / 80).clip(-1, 1)
    return body + turn * (anterior - posterior) / 2 + turn**2 * ((anterior + posterior) / 2 - body)
