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
    """Lengths in voxels, by their longest side, and the rest in percent."""
    for name, value in known.items():
        error = measures[name] - value
        errors[re.sub("^(.*_horn|body)_", "part_", name)].append(
            error / max(spacing) if name.endswith("_mm") else 100 * error / value
        )


def show(title, errors):
    print(title)
    for name, values in errors.items():
        print(f"  {name:24}{min(values):+6.2f} to {max(values):+5.2f} {'voxels' if name.endswith('_mm') else '%'}")


def main():
    for section in SECTIONS:
        errors = defaultdict(list)
        rings = {"lateral": LATERAL._replace(section=section), "medial": MEDIAL._replace(section=section)}
        for spacing in ((0.7, 0.365, 0.365), (0.5, 0.5, 0.5)):
            for pose in poses():
                measures = measured(knee(spacing, pose, **rings))
                for side, ring in rings.items():
                    note(errors, measures[f"{side}_meniscus"], ring.known(), spacing)
        show(f"Rings of {section} section", errors)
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
