"""A model that learnt on cropped scans, given wide ones."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from common.data.components import likeliest_components, widened
from common.data.grid import Grid
from common.data.likeness import differences, intensities_of, ranges_of, traits_of
from common.data.plan import Plan, plan_training
from common.engine.surroundings import SURROUNDINGS, Surroundings
from common.searching import SearchingInferer
from common.transforms import KeepLikeliestComponentd, ScaleSignald
from tests.helpers import noise, save

# The structure has 1,000 voxels, and the labelled scans had 24 x 24 x 24.
PLAN = Plan({"cube": 1}, [1, 1, 1], [32] * 3, ["cube"], {"cube": [0.9, 1.1]}, labeled_field_mm=[24] * 3)
TRUE, LARGER, SPECK = np.s_[4:14, 4:14, 4:14], np.s_[30:42, 30:42, 30:41], np.s_[55:57, 5:7, 5:7]


def leads(true=4.0, larger=2.0, speck=9.0):
    lead = torch.full((64, 48, 48), -5.0)
    lead[TRUE], lead[LARGER], lead[SPECK] = true, larger, speck
    return lead


def logits_of(lead):
    return torch.stack([torch.zeros_like(lead), lead])


def only(box):
    mask = torch.zeros(64, 48, 48, dtype=torch.bool)
    mask[box] = True
    return mask


def test_the_surest_component_of_a_plausible_size_is_kept_and_neither_the_largest_nor_a_sure_speck():
    logits = logits_of(leads())
    kept = KeepLikeliestComponentd("pred", PLAN)({"pred": logits})["pred"]
    assert torch.equal(kept.argmax(0).bool(), only(TRUE)) and torch.equal(logits, logits_of(leads()))


def test_without_known_sizes_the_largest_component_sets_the_size():
    assert [each.box for each in likeliest_components(leads().numpy(), count=5)] == [TRUE, LARGER, SPECK]
    assert likeliest_components(np.full((4, 4, 4), -1.0)) == []


def test_what_lies_far_from_the_structure_is_marked_as_its_surroundings():
    marked = Surroundings(PLAN)(logits_of(leads()))
    assert torch.equal(marked == 1, only(TRUE)) and torch.equal(marked != SURROUNDINGS, only(np.s_[1:17, 1:17, 1:17]))


@pytest.mark.parametrize("lead", [leads(-5, -5), leads(-5, -5, -5)], ids=["a speck", "nothing"])
def test_a_scan_in_which_the_structure_was_not_found_has_no_surroundings(lead):
    assert not (Surroundings(PLAN)(logits_of(lead)) == SURROUNDINGS).any()


class BrightAgainstItsCrop(torch.nn.Module):
    """It outlines whatever is brighter than a fixed level, so it depends on the scale of its input."""

    def forward(self, image):
        return torch.cat([torch.zeros_like(image), image - 1.5], 1)


def test_a_wide_scan_is_searched_and_the_find_is_scaled_as_a_labelled_scan_was():
    scan = torch.full((64, 48, 48), 0.5)
    scan[:24, :24, :24], scan[TRUE], scan[LARGER] = 2, 8, 1.7  # here the neighbours too are over the level
    normalise = lambda data: {"image": data["image"] / data["image"].median()}  # noqa: E731
    network, inferer = BrightAgainstItsCrop(), SearchingInferer(PLAN, normalise, precision="float32")
    assert network(scan[None, None]).argmax(1).sum() > 24**3
    assert torch.equal(inferer(scan[None, None], network)[0].argmax(0).bool(), only(TRUE))


def test_a_scan_like_the_labelled_ones_gets_one_plain_pass():
    scan, network = torch.rand(1, 1, 32, 32, 16) * 3, BrightAgainstItsCrop()
    assert torch.equal(SearchingInferer(PLAN, ScaleSignald("image"), precision="float32")(scan, network), network(scan))


@given(st.integers(0, 30), st.integers(1, 30), st.integers(0, 30), st.floats(0, 1), st.integers(0, 100))
def test_a_widened_box_holds_the_box_and_stays_in_the_scan(start, side, beyond, margin, least):
    size = start + side + beyond
    (span,) = widened([slice(start, start + side)], [size], margin, [least])
    assert 0 <= span.start <= start and start + side <= span.stop <= size
    assert span.stop - span.start >= min(least, size)


def traits(shape=(100, 100, 50), spacing=1.0, power=1.0):
    image = np.random.default_rng(0).random((20, 20, 20)) ** power
    return traits_of(Grid(shape, np.diag([spacing] * 3 + [1.0]))) | intensities_of(image)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"shape": (120, 80, 50)}, None),
        ({"shape": (200, 200, 100), "spacing": 0.5}, None),
        ({"shape": (400, 400, 50)}, "a wider field of view (400 x 400 x 50 mm, against at most 100 x 100 x 50)"),
        ({"shape": (100, 100, 20)}, "a narrower field of view (100 x 100 x 20 mm, against at least 100 x 100 x 50)"),
        ({"shape": (50, 50, 25), "spacing": 2}, "coarser voxels (2 x 2 x 2 mm, against at most 1 x 1 x 1)"),
        ({"power": 4}, "another spread of intensities"),
    ],
)
def test_how_a_scan_differs_from_the_training_scans_is_put_in_words(other, words):
    assert differences(traits(**other), ranges_of([traits()], {})) == ([words] if words else [])


def test_units_and_padding_do_not_change_the_spread_of_intensities():
    image = np.random.default_rng(0).random((40, 40, 40)) ** 2
    padded = intensities_of(np.pad(1000 * image, 10))["intensities"]
    assert padded == pytest.approx(intensities_of(image)["intensities"], abs=0.02)


def test_a_structure_that_is_longer_than_the_labelled_scans_is_followed_to_its_ends():
    scan = torch.zeros(1, 1, 32, 32, 128)
    scan[..., 12:20, 12:20, :] = 5
    inferer = SearchingInferer(PLAN, lambda data: data, precision="float32")
    assert torch.equal(inferer(scan, BrightAgainstItsCrop()).argmax(1), (scan[:, 0] > 0).long())


def test_a_find_is_kept_if_a_wider_look_at_it_sees_nothing():
    scan = torch.zeros(1, 1, 32, 32, 128)
    scan[..., 12:20, 12:20, :] = 5
    inferer = SearchingInferer(PLAN, lambda data: {"image": data["image"] * (data["image"].shape[-1] == 24)})
    assert inferer(scan, BrightAgainstItsCrop()).argmax(1).sum() == 8 * 8 * 24


@pytest.mark.parametrize(("start", "joined"), [(18, True), (22, False)])
def test_a_small_structure_apart_from_a_large_one_is_not_taken_as_joined_to_it(tmp_path, start, joined):
    mask = np.zeros((32, 32, 32), np.uint8)
    mask[2:18, 2:18, 2:18], mask[start : start + 4, 4:8, 4:8] = 1, 2
    case = {"image": save(tmp_path / "a.nii", noise(mask.shape)), "label": save(tmp_path / "b.nii", mask)}
    assert plan_training([case], [], {"large": 1, "small": 2}, 32**3, "RAS").joined == joined


@pytest.mark.parametrize("volumes", [{}, {"cube": [0, 1.1]}])
def test_without_a_known_size_nothing_is_taken_for_surroundings(volumes):
    assert not (Surroundings(replace(PLAN, volumes_ml=volumes))(logits_of(leads(-5, -5))) == SURROUNDINGS).any()


def test_a_stray_becomes_background_and_not_the_structure_that_came_second():
    plan, logits = Plan({"a": 1, "b": 2}, [1, 1, 1], [32] * 3, ["a", "b"]), torch.zeros(3, 64, 48, 48)
    logits[0], logits[1][TRUE], logits[2, 20:32, :12, :12] = 1, 5, 9
    logits[1][LARGER], logits[2][LARGER] = 2, 2.5
    classes = KeepLikeliestComponentd("pred", plan)({"pred": logits})["pred"].argmax(0)
    assert torch.equal(classes == 1, only(TRUE)) and not classes[LARGER].any()
