import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from scipy import ndimage

from common import phantoms
from common.transforms import ScaleSignald
from tests.helpers import box


def scaled(image):
    return ScaleSignald("image")({"image": MetaTensor(torch.from_numpy(image)[None])})["image"][0].numpy()


def test_units_offset_a_border_and_hot_voxels_change_little():
    image = phantoms.knee(0, shape=(20, 48, 48)).image
    plain, hot = scaled(image), image.copy()
    hot[0, 0, :20] = 1e7
    assert 0.5 < plain.std() < 1.5
    assert scaled(image * 60 - 500) == pytest.approx(plain, abs=1e-3)
    assert scaled(np.pad(image, 24))[24:-24, 24:-24, 24:-24] == pytest.approx(plain, abs=0.06)
    assert scaled(hot)[1:] == pytest.approx(plain[1:], abs=0.03)


@pytest.mark.parametrize("value", [0, -1024, 3000])
@pytest.mark.parametrize("before", [0, 20])
def test_padding_of_any_value_changes_little_even_after_resampling(value, before):
    image = phantoms.atrium(0, shape=(48, 48, 48)).image
    image = (image - image.mean()) / image.std()
    plain, padded = (
        scaled(ndimage.uniform_filter(each, 3)) for each in (image, np.pad(image, (before, 20), constant_values=value))
    )
    inside = (slice(before + 1, -21),) * 3
    assert padded[inside] == pytest.approx(plain[1:-1, 1:-1, 1:-1], abs=0.2) and not padded[-18:].any()


def test_zeros_around_a_z_scored_round_body_are_one_background():
    image = phantoms.atrium(0, shape=(48, 48, 48)).image
    body = np.linalg.norm(np.indices(image.shape) - 23.5, axis=0) < 20
    z_scored = np.where(body, (image - image[body].mean()) / image[body].std(), 0)
    assert scaled(z_scored) == pytest.approx(scaled(np.where(body, image - image[body].min(), 0)), abs=0.15)
    assert not scaled(z_scored)[~body].any()


def test_an_even_object_on_an_even_background_is_not_taken_for_a_padded_scan():
    assert np.array_equal(scaled(box().astype(np.float32)), 2 * box())
    assert not scaled(np.ones((8, 8, 8), np.float32)).any()
