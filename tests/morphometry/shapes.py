"""Analytic shapes, sampled on grids that may be turned and mirrored."""

import itertools
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation
from scipy.special import elliprg

from common.data.grid import Volume
from common.morphometry import measure_solids, solids_in

KNEE = {"lateral_meniscus": 1, "medial_meniscus": 2, "lateral_tibial_cartilage": 3, "medial_tibial_cartilage": 4}
# The height of a cross-section's top at a depth from the rim, from 0 to 1, as a share of the greatest.
SECTIONS = {
    "box": np.ones_like,
    "wedge": lambda depth: 1 - 0.75 * depth,
    "dome": lambda depth: np.sqrt((4 * depth * (1 - depth)).clip(0)),
    "knife": lambda depth: 1 - depth,
}


class Ring(NamedTuple):
    """A meniscus on a concentric disc of cartilage, in mm and degrees. The posterior horn is at negative angles."""

    centre: float
    radius: float
    width: float
    height: float
    plateau: float
    arc: tuple[float, float]
    section: str = "box"

    def paint(self, x, y, z):
        outward = np.sign(self.centre) * (x - self.centre)
        distance, degrees = np.hypot(outward, y), np.degrees(np.arctan2(y, outward))
        depth = (self.radius - distance) / self.width
        ring = (depth > 0) & (depth < 1) & (z > 0) & (z < self.height * SECTIONS[self.section](depth))
        return ring & (degrees > self.arc[0]) & (degrees < self.arc[1]), (distance < self.plateau) & (z <= 0) & (z > -2)

    def known(self):
        depth = (np.arange(2000) + 0.5) / 2000
        distance, heights = self.radius - depth * self.width, self.height * SECTIONS[self.section](depth)
        sizes = {
            "thickness_mm": np.average(heights, weights=distance),
            "max_thickness_mm": self.height,
            "width_mm": self.width,
        }
        covered = min(self.radius, self.plateau) ** 2
        known = {
            "extrusion_mm": self.radius - self.plateau,
            "coverage_percent": np.ptp(self.arc) / 3.6 * (covered - (self.radius - self.width) ** 2) / self.plateau**2,
        }
        sectors = {"": (-180, 180), "anterior_horn_": (45, 180), "body_": (-45, 45), "posterior_horn_": (-180, -45)}
        for part, sector in sectors.items():
            if degrees := np.ptp(np.clip(self.arc, *sector)):
                volume = np.radians(degrees) * (heights * distance).mean() * self.width / 1000
                known |= {part + size: value for size, value in (sizes | {"volume_ml": volume}).items()}
        return known


MEDIAL, LATERAL = Ring(24, 21, 12, 6, 18.5, (-125, 125)), Ring(-22, 18, 10, 5, 19, (-150, 150))


def turn(*degrees, mirrored=False):
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * (-1 if mirrored else 1, 1, 1)


def sample(paint, low, high, spacing, pose=None, grid=None):
    """`pose` turns the shape in the world, and `grid` the voxels."""
    pose, grid = (np.eye(3) if each is None else each for each in (pose, grid))
    steps = pose.T @ grid * spacing
    corners = np.linalg.solve(steps, np.transpose(list(itertools.product(*zip(low, high, strict=True)))))
    to_shape = from_matvec(steps, steps @ (corners.min(axis=1) - (0.31, 0.57, 0.43)))
    indices = np.moveaxis(np.indices(np.ptp(corners, axis=1).astype(int) + 2, np.float32), 0, -1)
    array = paint(*np.moveaxis(apply_affine(to_shape.astype(np.float32), indices), -1, 0))
    return Volume(array.astype(np.uint8), from_matvec(pose, (70, -20, 35)) @ to_shape)


def knee(spacing=(0.6, 0.6, 0.6), pose=None, grid=None, lateral=LATERAL, medial=MEDIAL):
    def paint(x, y, z):
        (lateral_ring, lateral_disc), (medial_ring, medial_disc) = lateral.paint(x, y, z), medial.paint(x, y, z)
        return np.select([lateral_ring, medial_ring, lateral_disc, medial_disc], list(KNEE.values()))

    return sample(paint, (-42, -22, -2), (46, 22, 7), spacing, pose, grid)


def ellipsoid(radii, spacing, pose=None, grid=None):
    def paint(*places):
        return sum((place / radius) ** 2 for place, radius in zip(places, radii, strict=True)) < 1

    return sample(paint, np.negative(radii), radii, spacing, pose, grid)


def known_ellipsoid(radii, pose):
    """`radii` start with the longest."""
    volume, area = 4 / 3 * np.pi * np.prod(radii), 4 * np.pi * np.prod(radii) * elliprg(*np.power(radii, -2.0))
    return {
        "volume_ml": volume / 1000,
        "surface_area_mm2": area,
        "sphericity": (36 * np.pi * volume**2) ** (1 / 3) / area,
        "max_diameter_mm": 2 * radii[0],
        "ap_diameter_mm": 2 / np.linalg.norm(pose[1] / radii),
    } | {f"{name}_diameter_mm": 2 * radius for name, radius in zip(("long", "middle", "short"), radii, strict=True)}


def measured(mask, labels=KNEE):
    """Only what is defined."""
    return {
        name: {key: value for key, value in measures.items() if not np.isnan(value)}
        for name, measures in measure_solids(solids_in(mask, labels)).items()
    }
