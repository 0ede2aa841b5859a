"""`python -m tests.morphometry.accuracy` prints the errors that docs/measurements.md reports."""

import re
from collections import defaultdict

import numpy as np

from tests.morphometry.shapes import LATERAL, MEDIAL, SECTIONS, ellipsoid, knee, known_ellipsoid, measured, turn

POSES = 6
RADII = (32, 24, 18)


def poses():
    rng = np.random.default_rng(0)
    return [turn(*rng.uniform(-30, 30, 3), mirrored=index % 2) for index in range(POSES)]


def note(errors, measures, known, spacing):
    """The tolerance is 3%, or for a length half a voxel's longest side if that is more."""
    for name, value in known.items():
        tolerance = max(0.03 * abs(value), max(spacing) / 2 * name.endswith("_mm"))
        errors[re.sub("^(.*_horn|body)_", "", name)].append((abs(measures[name] - value), abs(value), tolerance))


def show(title, errors):
    print(title)
    for name, rows in errors.items():
        error, value, tolerance = np.transpose(rows)
        worst = f"{error.max():.2f} mm" if name.endswith("_mm") else f"{100 * (error / value).max():.1f} %"
        print(
            f"  {name:20} at worst {worst}, and {np.count_nonzero(error > tolerance)} of {len(rows)} out of tolerance"
        )


def main():
    errors = defaultdict(list)
    for section in SECTIONS:
        rings = {"lateral": LATERAL._replace(section=section), "medial": MEDIAL._replace(section=section)}
        for spacing in ((0.7, 0.365, 0.365), (0.5, 0.5, 0.5)):
            for pose in poses():
                measures = measured(knee(spacing, pose, **rings))
                for side, ring in rings.items():
                    note(errors, measures[f"{side}_meniscus"], ring.known(), spacing)
    show("Rings, whole and in parts", errors)
    errors = defaultdict(list)
    for spacing in ((0.625, 0.625, 0.625), (1.25, 1.25, 2.5)):
        for pose in poses():
            note(
                errors,
                measured(ellipsoid(RADII, spacing, pose), {"la": 1})["la"],
                known_ellipsoid(RADII, pose),
                spacing,
            )
    show("Ellipsoid", errors)


if __name__ == "__main__":
    main()
