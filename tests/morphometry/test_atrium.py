from collections import Counter

import numpy as np
import pytest

from common.morphometry import Solid, surface_of
from tests.helpers import noise
from tests.morphometry.shapes import ellipsoid, known_ellipsoid, measured, turn


@pytest.mark.parametrize("pose", [turn(0, 0, 0), turn(35, -20, 50), turn(-20, 60, 10, mirrored=True)])
@pytest.mark.parametrize("spacing", [(0.625, 0.625, 0.625), (1.25, 1.25, 2.5)])
def test_each_measure_is_within_3_percent_or_half_a_voxel(spacing, pose):
    measures = measured(ellipsoid((28, 21, 16), spacing, pose), {"left_atrium": 1})["left_atrium"]
    known = known_ellipsoid((28, 21, 16), pose)
    assert measures.keys() == known.keys()
    for name, value in known.items():
        assert measures[name] == pytest.approx(value, rel=0.03, abs=max(spacing) / 2 * name.endswith("_mm")), name


def test_a_ball_is_a_sphere_whatever_specks_lie_about():
    mask = ellipsoid((15, 15, 15), (1, 1, 1))
    mask.array[0, 0, 0] = 1
    measures = measured(mask, {"left_atrium": 1})["left_atrium"]
    assert 0.98 < measures["sphericity"] <= 1 and measures["max_diameter_mm"] == pytest.approx(30, rel=0.03)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("mask", [np.ones((20, 20, 1), bool), noise((8, 8, 8)) > 0.6], ids=["sheet", "sponge"])
def test_a_mesh_is_closed_and_faces_outwards(mask, mirrored):
    mesh = surface_of(Solid(mask, np.diag([-1.0 if mirrored else 1, 1, 2, 1])))
    edges = Counter((face[corner - 1], face[corner]) for face in mesh.faces.tolist() for corner in range(3))
    assert all(edges[end, start] == count for (start, end), count in edges.items())
    assert 0.7 < mesh.volume_mm3 / (2 * mask.sum()) < 1.2
