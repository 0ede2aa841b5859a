import numpy as np
import pytest

from common.data.grid import Grid
from common.data.knee import Knee
from common.data.laterality import Clue, as_side, place_clue, recorded_clues, weigh
from common.data.plan import Plan
from common.data.structure_names import find_structure
from common.phantoms import KNEE_LABELS
from tests.helpers import refusal


@pytest.mark.parametrize(
    ("name", "sides"),
    [
        ("SAG_3D_DESS_LEFT", ["left"]),
        ("p12 rightKnee", ["right"]),
        ("knee_L_sag", ["left"]),
        ("R-KNEE", ["right"]),
        ("RT knee", ["right"]),
        ("Knie links", ["left"]),
        ("bright_fluid_cleft", []),
        ("subject_L_07", []),
        ("left_and_right", []),
    ],
)
def test_a_name_tells_the_side_only_in_whole_words(name, sides):
    assert [clue.side for clue in recorded_clues({"image": f"{name}.nii.gz"})] == sides


def test_the_place_counts_only_in_a_scanners_coordinates():
    def weight(corner, right_mm):
        affine = np.eye(4)
        affine[:3, 3] = corner
        return place_clue(Grid((100, 100, 100), affine), right_mm).weight

    assert weight((-120, -50, -50), -70) < -0.5 < 0.5 < weight((20, -50, -50), 70)
    assert weight((0, 0, 0), 50) == weight((-99, -99, 0), -50) == weight((-50, -50, -50), 3) == 0
    assert weight((400, -50, -50), 450) == 0


def test_a_side_is_in_doubt_when_clues_are_weak_or_disagree():
    assert weigh([Clue("a", 1.5), Clue("b", -0.2)]) == ("right", "")
    assert "little shows" in weigh([Clue("a", -0.3)]).doubt
    side, doubt = weigh([Clue("its anatomy", -1.7), Clue("its place", 0.8)])
    assert side == "left" and "its place points to a right one" in doubt


def test_the_option_is_read_as_people_type_it():
    assert [as_side(side) for side in ("Left", "R", None)] == ["left", "right", None]
    assert "left or right" in refusal(as_side, "lateral")


@pytest.mark.parametrize(
    "names",
    [
        list(KNEE_LABELS),
        ["meniscus_lat", "meniscus_med", "tib_cart_lat", "tib_cart_med"],
        ["lat._meniscus", "medial_meniscus", "tibialcartilagelateral", "tibialcartilagemedial"],
    ],
)
def test_any_spelling_of_the_sides_forms_pairs_and_matches_the_starters_names(names):
    knee = Knee(Plan(dict(zip(names, range(1, 5), strict=True)), [1, 1, 1], [32, 32]))
    assert (knee.pairs, knee.notice) == ([(1, 2), (3, 4)], "")
    assert [find_structure(name, KNEE_LABELS) for name in names] == list(KNEE_LABELS)


def test_menisci_without_sides_are_told_of():
    knee = Knee(Plan({"meniscus_a": 1, "meniscus_b": 2}, [1, 1, 1], [32, 32]))
    assert not knee.pairs and "lateral and medial" in knee.notice
    for other in ("lateral_femoral_cartilage", "medial_meniscus_tear"):
        assert find_structure(other, KNEE_LABELS) is None
