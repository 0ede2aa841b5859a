import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from common.phantoms import atrium


def millilitres(phantom):
    return phantom.label.sum() * abs(np.linalg.det(phantom.affine)) / 1000


def test_a_seed_fixes_the_phantom():
    assert all(np.array_equal(a, b) for a, b in zip(atrium(0), atrium(0), strict=True))
    assert not np.array_equal(atrium(0).label, atrium(1).label)


def test_it_is_a_magnitude_image_in_ras_order():
    image, label, affine = atrium(0)
    assert (image.dtype, label.dtype) == (np.float32, np.uint8)
    assert image.shape == label.shape == (64, 64, 48)
    assert image.min() >= 0
    assert nib.aff2axcodes(affine) == ("R", "A", "S")


@pytest.mark.parametrize("seed", range(6))
def test_the_label_is_one_bright_chamber_that_no_threshold_finds(seed):
    phantom = atrium(seed)
    inside = phantom.label == 1
    assert ndimage.label(inside)[1] == 1
    assert 30 < millilitres(phantom) < 140
    assert phantom.image[inside].mean() > 1.5 * np.median(phantom.image)
    for threshold in np.percentile(phantom.image, range(50, 100, 2)):
        found = phantom.image > threshold
        assert 2 * (found & inside).sum() / (found.sum() + inside.sum()) < 0.6


def test_shape_changes_the_resolution_and_not_the_subject():
    assert millilitres(atrium(3, (32, 40, 24))) == pytest.approx(millilitres(atrium(3)), rel=0.05)


@pytest.mark.parametrize("shape", [(32, 32), (32, 0, 32)])
def test_a_bad_shape_is_refused(shape):
    with pytest.raises(ValueError, match="three positive sizes"):
        atrium(0, shape)
