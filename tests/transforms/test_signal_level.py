import numpy as np
import pytest
import torch
from monai.data import MetaTensor

from common import phantoms
from common.transforms import ScaleSignald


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
