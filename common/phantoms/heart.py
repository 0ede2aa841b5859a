"""A gadolinium-enhanced scan of the left atrium. Coordinates are (right, anterior, superior) mm from its centre."""

import numpy as np
from scipy import ndimage

from .geometry import blend, ellipsoid, random_pose, ripple, tube, union
from .scanner import Canvas, Phantom, Shape, centred_affine, scan

ATRIUM_LABELS = {"left_atrium": 1}

_FIELD_OF_VIEW_MM = np.diag([144.0, 144.0, 108.0])
# The directions of the pulmonary veins, by how many there are.
_LEFT_UPPER, _LEFT_LOWER, _LEFT_COMMON = (-1, -0.2, 0.55), (-1, -0.65, -0.25), (-1, -0.45, 0.2)
_RIGHT_UPPER, _RIGHT_LOWER, _RIGHT_MIDDLE = (1, -0.05, 0.6), (1, -0.65, -0.3), (1, -0.25, 0.1)
_VEINS = {
    3: (_LEFT_COMMON, _RIGHT_UPPER, _RIGHT_LOWER),
    4: (_LEFT_UPPER, _LEFT_LOWER, _RIGHT_UPPER, _RIGHT_LOWER),
    5: (_LEFT_UPPER, _LEFT_LOWER, _RIGHT_UPPER, _RIGHT_LOWER, _RIGHT_MIDDLE),
}


def atrium(seed: int, shape: Shape = (64, 64, 48)) -> Phantom:
    """A left atrium among equally bright neighbours, in RAS order. `shape` sets the resolution."""
    phantom = scan(_paint_chest, seed, shape, centred_affine(shape, _FIELD_OF_VIEW_MM))
    # A coarse grid can cut off the tip of a vein.
    pieces, _ = ndimage.label(phantom.label)
    phantom.label[pieces != np.bincount(pieces[pieces > 0], minlength=1).argmax()] = 0
    return phantom


def _paint_chest(rng: np.random.Generator, canvas: Canvas) -> None:
    points = random_pose(rng, canvas.points, shift=(11, 11, 8), degrees=(12, 12, 18), size=(0.85, 1.15))
    points += 1.8 * np.stack([ripple(rng, points, wavelength=70, waves=3) for _ in range(3)])
    texture = ripple(rng, points, wavelength=18, waves=6)
    blood = rng.uniform(0.75, 1.0) * (1 + 0.04 * texture)
    muscle, wall, wall_mm = rng.uniform(0.2, 0.38), rng.uniform(0.35, 0.6), rng.uniform(1.5, 2.5)

    def near(*position: float) -> np.ndarray:
        return position + rng.normal(0, 2, 3)

    canvas.signal[:] = rng.uniform(0.3, 0.5) * (1 + 0.15 * texture)
    lungs = union(ellipsoid(points, near(x, -22, 10), (42, 62, 110)) for x in (-80, 78))
    canvas.paint(lungs, 0.06 + 0.02 * texture)
    canvas.paint(tube(points, (6, -56, -90), (6, -56, 90), 16), muscle + 0.08 * np.sin(points[2] / 4))  # spine
    canvas.paint(tube(points, near(2, -29, -90), near(4, -28, 90), 5), muscle)  # oesophagus

    ventricle = tube(points, near(-17, 24, -21), near(-42, 55, -45), rng.uniform(17, 22), taper=6)
    canvas.paint(ventricle - 9, muscle)
    neighbours = (
        tube(points, near(18, 48, -32), near(-10, 62, -8), 18, taper=5),  # right ventricle
        blend(  # right atrium and superior vena cava
            ellipsoid(points, near(38, 27, -16), rng.uniform(18, 25, 3)),
            tube(points, (36, 22, 0), near(33, 20, 90), 9),
            fillet=8,
        ),
        union(  # pulmonary trunk and its branches
            tube(points, (-16, 12, 39), near(*end), rng.uniform(9, 12))
            for end in ((-18, 56, 8), (60, -4, 36), (-52, -16, 44))
        ),
        tube(points, near(2, 31, 0), near(12, 36, 90), rng.uniform(12, 16)),  # ascending aorta
        tube(points, near(-20, -40, -90), near(-23, -40, 90), rng.uniform(10, 13)),  # descending aorta
    )
    for neighbour in neighbours:
        canvas.paint(neighbour - wall_mm, wall)
        canvas.paint(neighbour, blood * rng.uniform(0.92, 1.08))

    chamber, distal_veins = _left_atrium(rng, points)
    canvas.paint(chamber - wall_mm, wall * (1 + 0.25 * texture))  # patchy enhancement, as of fibrosis
    # Painted over the wall, so that the label ends at the mitral valve and in the veins without a visible edge.
    canvas.paint(np.minimum(ventricle, distal_veins), blood)
    canvas.paint(chamber, blood, ATRIUM_LABELS["left_atrium"])


def _left_atrium(rng: np.random.Generator, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chamber with its appendage and vein stubs, and the veins' unlabelled course into the lungs."""
    radii = np.array([29, 20, 23]) * rng.uniform(0.85, 1.15, 3)
    chamber = ellipsoid(points, (0, 0, 0), radii) + 1.1 * ripple(rng, points, wavelength=32)

    elbow = radii * (-0.95, 0.8, 0.55) + rng.normal(0, 2, 3)
    appendage = np.minimum(
        tube(points, radii * (-0.5, 0.3, 0.3), elbow, rng.uniform(7, 9), taper=2),
        tube(points, elbow, elbow + rng.normal((-3, 13, 0), 3), 6, taper=2.5),
    )
    chamber = blend(chamber, appendage, fillet=4)

    distal_veins = []
    for typical in _VEINS[rng.choice(list(_VEINS), p=(0.2, 0.6, 0.2))]:
        direction = rng.normal(typical, 0.1)
        direction /= np.linalg.norm(direction)
        ostium = direction / np.linalg.norm(direction / radii)
        end, radius = ostium + rng.uniform(7, 14) * direction, rng.uniform(5, 7)
        chamber = blend(chamber, tube(points, 0.7 * ostium, end, radius, taper=1), fillet=5)
        distal_veins.append(tube(points, end, end + rng.normal(28 * direction, 5), radius - 1.5, taper=2.5))
    return chamber, union(distal_veins)
