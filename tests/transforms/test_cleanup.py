import numpy as np
import pytest
import torch
from monai.data import MetaTensor

from common import phantoms
from common.data.labels import to_classes
from common.data.reading import read_mask
from common.transforms import KeepCompartmentsd, KeepLargestPieced
from tests.helpers import SHARED, box

PAIRS = [(1, 2), (3, 4)]
OTHER_SIDE = np.array([0, 2, 1, 4, 3], np.uint8)


def cleaned(transform, classes, affine=None):
    volume = MetaTensor(torch.from_numpy(classes.astype(np.uint8))[None], affine=affine)
    return transform({"pred": volume})["pred"].as_tensor()[0].numpy()


def test_only_the_chosen_classes_lose_their_smaller_pieces():
    classes = box() + box(value=2, start=16, stop=19)
    classes[0, 0, 19] = 2
    expected = classes.copy()
    classes[0, 0, 0] = 1
    np.testing.assert_array_equal(cleaned(KeepLargestPieced("pred", [1]), classes), expected)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("seed", range(4))
def test_slices_on_the_wrong_side_and_strays_are_put_right(side, seed):
    _, truth, affine = phantoms.knee(seed, side=side)
    confused = truth.copy()
    confused[::4] = OTHER_SIDE[confused[::4]]
    confused[5, 0, 0] = 1
    assert (cleaned(KeepCompartmentsd("pred", PAIRS), confused, affine) != truth).sum() < 0.002 * (truth > 0).sum()


def test_one_compartment_is_not_split_in_two_and_an_empty_scan_passes():
    _, truth, affine = phantoms.knee(0)
    for classes in (truth * np.isin(truth, (2, 4)), 0 * truth):
        np.testing.assert_array_equal(cleaned(KeepCompartmentsd("pred", PAIRS), classes, affine), classes)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the SPL knee atlas")
def test_a_real_knees_sides_are_found_from_its_shape_alone():
    atlas = read_mask({"label": str(SHARED / "data/knee_atlas/SPLKneeAtlasLabels.nrrd")})
    atlas = atlas.turned(atlas.grid.turn_to("RIP"))
    truth = to_classes(atlas.array, dict(zip(phantoms.KNEE_LABELS, (81, 82, 84, 85), strict=True)))
    all_lateral = np.minimum(truth, OTHER_SIDE[truth])
    np.testing.assert_array_equal(cleaned(KeepCompartmentsd("pred", PAIRS), all_lateral, atlas.affine), truth)


def test_a_clear_vote_stands_though_the_medial_side_is_cut_short():
    _, classes, affine = phantoms.knee(0)
    classes[..., :52][np.isin(classes[..., :52], (2, 4))] = 0
    np.testing.assert_array_equal(cleaned(KeepCompartmentsd("pred", PAIRS), classes, affine), classes)
