from functools import cache

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from common.phantoms import KNEE_LABELS, knee

LATERAL, MEDIAL = KNEE_LABELS["lateral_meniscus"], KNEE_LABELS["medial_meniscus"]
SEEDS = range(8)

subject = cache(knee)


def world_points(phantom, value):
    return nib.affines.apply_affine(phantom.affine, np.argwhere(phantom.label == value))


def millilitres(phantom, value):
    return (phantom.label == value).sum() * abs(np.linalg.det(phantom.affine)) / 1000


def test_a_seed_fixes_the_phantom():
    assert all(np.array_equal(a, b) for a, b in zip(knee(0), subject(0), strict=True))
    assert not np.array_equal(subject(0).label, subject(1).label)


def test_it_is_a_sagittal_magnitude_image():
    image, label, affine = subject(0)
    assert (image.dtype, label.dtype) == (np.float32, np.uint8)
    assert image.shape == label.shape == (40, 96, 96)
    assert image.min() >= 0
    assert nib.aff2axcodes(affine) == ("R", "I", "P")


def test_sides_mirror_each_other_with_medial_towards_the_midline():
    left, right = knee(0, side="left"), knee(0, side="right")
    for value in KNEE_LABELS.values():
        centre = world_points(right, value).mean(axis=0)
        np.testing.assert_allclose(world_points(left, value).mean(axis=0), centre * (-1, 1, 1))
    assert 0 < world_points(right, MEDIAL)[:, 0].mean() < world_points(right, LATERAL)[:, 0].mean()


def test_contrast_changes_the_image_alone():
    dess, fse = knee(1, contrast="dess"), knee(1, contrast="fse")
    assert np.array_equal(dess.label, fse.label)
    assert np.median(fse.image) > 1.5 * np.median(dess.image)


def test_seeds_draw_both_sides():
    assert {np.sign(world_points(subject(seed), MEDIAL)[0, 0]) for seed in SEEDS} == {-1, 1}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["lateral", "medial"])
def test_a_meniscus_has_a_plausible_volume_and_lies_on_brighter_cartilage(seed, name):
    phantom, meniscus, cartilage = (
        subject(seed),
        KNEE_LABELS[f"{name}_meniscus"],
        KNEE_LABELS[f"{name}_tibial_cartilage"],
    )
    assert 1.3 < millilitres(phantom, meniscus) < 3.7
    assert 1 < world_points(phantom, meniscus)[:, 2].mean() - world_points(phantom, cartilage)[:, 2].mean() < 7
    assert phantom.image[phantom.label == meniscus].mean() < phantom.image[phantom.label == cartilage].mean()


@pytest.mark.parametrize("value", [LATERAL, MEDIAL])
def test_the_body_is_one_piece_on_outer_slices_and_the_horns_two_on_central_ones(value):
    typical = 0
    for seed in SEEDS:
        slices = [mask for mask in subject(seed, side="left").label == value if mask.any()]
        pieces = [ndimage.label(mask, np.ones((3, 3)))[1] for mask in slices]
        assert len(slices) < 18
        typical += (pieces[1 if value == LATERAL else -2], pieces[len(pieces) // 2]) == (1, 2)
    assert typical >= 6  # a tear can split a horn


def test_only_the_medial_meniscus_has_a_larger_posterior_horn():
    def posterior_share(seed, value):
        anterior = world_points(subject(seed), value)[:, 1]
        return np.mean(anterior < (anterior.min() + anterior.max()) / 2)

    assert np.mean([posterior_share(seed, MEDIAL) for seed in SEEDS]) > 0.56
    assert np.mean([posterior_share(seed, LATERAL) for seed in SEEDS]) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("contrast", ["dess", "fse"])
@pytest.mark.parametrize("values", [(1, 2), (3, 4)], ids=["menisci", "cartilage"])
def test_no_intensity_window_finds_a_tissue(contrast, values):
    image, label, _ = subject(2, contrast=contrast)
    inside = np.isin(label, values)
    edges = np.percentile(image[inside], range(0, 101, 20))
    for index, low in enumerate(edges):
        for high in edges[index + 1 :]:
            found = (low <= image) & (image <= high)
            assert 2 * (found & inside).sum() / (found.sum() + inside.sum()) < 0.35


def test_shape_changes_the_resolution_and_not_the_subject():
    fine = knee(0, (64, 128, 112))
    for value in KNEE_LABELS.values():
        assert millilitres(fine, value) == pytest.approx(millilitres(subject(0), value), rel=0.1)


@pytest.mark.parametrize("option", ["side", "contrast"])
def test_an_unknown_option_is_refused(option):
    with pytest.raises(ValueError, match=f"{option} must be one of"):
        knee(0, **{option: "other"})
