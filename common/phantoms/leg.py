"""A sagittal scan of the knee. Coordinates are (medial, anterior, superior) mm from the joint's centre."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .geometry import blend, ellipsoid, random_pose, ripple, tube, union
from .meniscus import LATERAL, MEDIAL, meniscus
from .scanner import Canvas, Phantom, Shape, centred_affine, scan

KNEE_LABELS = {"lateral_meniscus": 1, "medial_meniscus": 2, "lateral_tibial_cartilage": 3, "medial_tibial_cartilage": 4}


class _Signals(NamedTuple):
    fat: float
    muscle: float
    marrow: float
    cartilage: float
    fluid: float
    fibre: float  # menisci, ligaments and tendons alike


_CONTRASTS = {
    "dess": _Signals(fat=0.33, muscle=0.48, marrow=0.12, cartilage=0.75, fluid=1.0, fibre=0.16),  # fat is suppressed
    "fse": _Signals(fat=0.95, muscle=0.38, marrow=0.8, cartilage=0.5, fluid=0.75, fibre=0.12),
}
_CORTEX_SIGNAL = 0.05
_FROM_MIDLINE_MM = {"left": -90.0, "right": 90.0}
# The array axes run to the right, down and backwards.
_FIELD_OF_VIEW_MM = np.array([[100.0, 0, 0], [0, 0, -96], [0, -96, 0]])
_LIGAMENTS = (  # start, end, radius
    ((2, 10, 0), (-7, -13, 22), 3.8),  # anterior cruciate
    ((0, -24, -7), (2, -16, 11), 3.6),  # posterior cruciate, which arches
    ((2, -16, 11), (7, -3, 18), 3.6),
    ((40, -3, 26), (37, 1, -30), 2.2),  # medial collateral
    ((-40, -5, 24), (-36, -19, -20), 2.4),  # lateral collateral
    ((-37, -12, 12), (-22, -28, -8), 2.4),  # popliteus
    ((29, -38, 45), (25, -27, -14), 3.2),  # semimembranosus
    ((-14, 20, 3), (13, 22, 3), 1.4),  # transverse, between the anterior horns
)


def knee(seed: int, shape: Shape = (40, 96, 96), side: str | None = None, contrast: str | None = None) -> Phantom:
    """A knee with axes (sagittal slice, superior to inferior, anterior to posterior). `shape` sets the resolution.

    `side` ("left" or "right") and `contrast` ("dess" or "fse") are drawn from the seed if None. They do not change
    the anatomy. Slices run towards the subject's right, so they start laterally in a left knee only.
    """
    rng = np.random.default_rng(seed)
    side = _choose(rng, "side", side, list(_FROM_MIDLINE_MM))
    contrast = _choose(rng, "contrast", contrast, list(_CONTRASTS))
    affine = centred_affine(shape, _FIELD_OF_VIEW_MM)
    image, label, _ = scan(partial(_paint_left_knee, typical=_CONTRASTS[contrast]), seed, shape, affine)
    if side == "right":
        image, label = image[::-1].copy(), label[::-1].copy()
    affine[0, 3] += _FROM_MIDLINE_MM[side]
    return Phantom(image, label, affine)


def _choose(rng: np.random.Generator, name: str, given: str | None, options: list[str]) -> str:
    drawn = options[rng.integers(len(options))]  # even if given, so that forcing one choice leaves the next alone
    if given is not None and given not in options:
        raise ValueError(f"{name} must be one of {options} or None, got {given!r}")
    return given or drawn


def _paint_left_knee(rng: np.random.Generator, canvas: Canvas, typical: _Signals) -> None:
    points = random_pose(rng, canvas.points, shift=(4, 4, 7), degrees=(6, 4, 8), size=(0.9, 1.06))
    points[1] += 3 + 1.2 * ripple(rng, points, wavelength=70, waves=2)  # leave room for the patella
    points[2] += 0.7 * ripple(rng, points, wavelength=70, waves=2)
    signals = _Signals(*(signal * rng.uniform(0.85, 1.15) for signal in typical))
    texture = ripple(rng, points, wavelength=11, waves=6)
    fibre, cartilage = signals.fibre * (1 + 0.15 * texture), signals.cartilage * (1 + 0.04 * texture)
    medial, anterior, superior = points

    height = superior - _plateau(points)
    tibial_mm = rng.uniform(1.9, 2.9) * (1 - medial.clip(-20, 20) / 130) + 0.08 * texture  # thicker laterally
    femoral_mm = rng.uniform(1.8, 2.7)
    condyles, femur = _femur(rng, points, femoral_mm)
    tibia = _tibia(points, height + tibial_mm)
    patella = ellipsoid(points, rng.normal((-3, 42, 34), (2, 0.5, 3)), (20, 8, 18))
    fibula = tube(points, rng.normal((-31, -20, -27), 1), (-29, -21, -75), 9.5, taper=4)

    _paint_soft_tissue(rng, canvas, points, signals, texture)
    joint = ellipsoid(points, (0, 0, 4), (36, 24, 7))
    film_mm = rng.uniform(0, 2.5) + 0.4 * texture - 0.6 * np.maximum(superior - 18, 0)  # none above the capsule
    effusion = np.maximum(condyles - femoral_mm - film_mm, -height)
    canvas.paint(np.minimum(np.maximum(joint, 8 - np.abs(medial)), effusion), signals.fluid)

    ligaments = [tube(points, rng.normal(start, 0.6), end, radius) for start, end, radius in _LIGAMENTS]
    flattened = points * np.array([[0.22], [1], [1]], np.float32)
    ligaments.append(tube(flattened, (-0.5, 45, 22), (-0.5, 17, -36), 2.6))  # the patellar tendon is a band
    canvas.paint(union(ligaments), fibre)

    for name, build in (("lateral", LATERAL), ("medial", MEDIAL)):
        footprint = ellipsoid(points, (build.centre, 0, 0), (14.5, build.radii[1] + 1, 60))
        layer = np.maximum(height, -height - tibial_mm)
        canvas.paint(np.maximum(layer, footprint), cartilage, KNEE_LABELS[f"{name}_tibial_cartilage"])
        wedge, cleft = meniscus(rng, points, height, build)
        canvas.paint(wedge, fibre, KNEE_LABELS[f"{name}_meniscus"])
        canvas.paint(np.maximum(wedge, cleft), 0.8 * signals.fluid, label=None)  # a cleft counts as meniscus

    # Cartilage covers neither the sides of the condyles nor the notch, and it reaches higher in front.
    bare = np.maximum(np.abs(medial) - 34, np.minimum(7 - np.abs(medial), 10 - anterior))
    bare = np.maximum(bare, superior - 36 - 0.15 * anterior)
    canvas.paint(np.maximum(np.maximum(condyles - femoral_mm, bare), -height), cartilage)
    canvas.paint(np.maximum(patella - 3, anterior - 39), cartilage)
    bones = union((femur, tibia, patella, fibula))
    canvas.paint(bones, _CORTEX_SIGNAL)
    canvas.paint(bones + 1.3, signals.marrow * (1 + 0.06 * texture))


def _paint_soft_tissue(
    rng: np.random.Generator, canvas: Canvas, points: np.ndarray, signals: _Signals, texture: np.ndarray
) -> None:
    skin = ellipsoid(points, (0, -3, 15), (rng.uniform(50, 58), 58, 190))
    canvas.paint(skin, signals.fat * (1 + 0.07 * texture))
    muscles = union(
        ellipsoid(points, rng.normal(centre, 2), radii)
        for centre, radii in (
            ((16, -44, -22), (19, 17, 65)),  # the two heads of gastrocnemius
            ((-20, -43, -15), (16, 13, 65)),
            ((-6, -20, -48), (36, 20, 32)),  # popliteus and soleus
            ((12, 0, 66), (34, 32, 28)),  # the vasti
        )
    )
    canvas.paint(muscles, signals.muscle * (1 + 0.08 * texture))
    canvas.paint(tube(points, (-1, -30, 70), rng.normal((-4, -37, -70), 2), 3), 0.8 * signals.fluid)  # popliteal vein


def _plateau(points: np.ndarray) -> np.ndarray:
    """The level of the tibial cartilage's surface: concave medially, convex laterally, with the eminence between."""
    medial, anterior, _ = points
    from_contact = np.minimum((np.abs(medial) - 20) ** 2 + anterior**2, 900)
    curvature = 0.0035 * np.tanh(medial / 6) - 0.001
    eminence = 6 / (1 + (medial / 6) ** 2 + (anterior / 10) ** 2) ** 2
    return curvature * from_contact + eminence


def _tibia(points: np.ndarray, above_bone: np.ndarray) -> np.ndarray:
    medial, anterior, superior = points
    # A rounded rectangle in section, which narrows to the shaft.
    girth = 0.78 + 0.24 * np.tanh((superior + 27) / 13)
    level = np.sqrt(np.sqrt(np.square((medial / 37) ** 2) + np.square((anterior / 25) ** 2)))
    return -blend(-above_bone, 28 * (girth - level), fillet=3)


def _femur(rng: np.random.Generator, points: np.ndarray, cartilage_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """The articular end, and the whole bone."""
    halves = []
    # The medial condyle touches down further forward, which leaves room for the large posterior horn.
    for contact, trochlea in (((20, 1), (12, 13, 27)), ((-20, -1), (-15, 15, 27))):
        radii = np.array([17, 27, 21]) * rng.uniform(0.95, 1.05, 3)
        condyle = ellipsoid(points, (*contact, radii[2] + cartilage_mm + rng.uniform(0, 0.8)), radii)
        halves.append(blend(condyle, ellipsoid(points, trochlea, (16, 16, 18)), fillet=4))
    condyles = blend(halves[0], halves[1], fillet=4)
    widened = points * np.array([[0.6], [1], [1]], np.float32)
    return condyles, blend(condyles, tube(widened, (0, 4, 39), (0, 6, 90), 19, taper=7), fillet=8)
