from itertools import permutations

import numpy as np
import pytest
import torch

from common.data.grid import contiguous
from common.transforms.scan_grid import likeliest_class
from common.transforms.working_grid import resize
from tests.helpers import noise


@pytest.mark.parametrize("axes", permutations(range(3)))
@pytest.mark.parametrize("shape", [(70, 61, 90), (1, 5, 4)])
def test_contiguous_keeps_every_voxel(axes, shape):
    view = noise(shape).transpose(axes)[::-1, :, ::-1]
    assert contiguous(view).flags.c_contiguous
    assert np.array_equal(contiguous(view), view)


@pytest.mark.parametrize("shape", [(6, 7, 8), (13, 7, 5)])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_likeliest_class_is_the_argmax_of_the_resampled_logits(shape, classes, dtype):
    logits = torch.randn(classes, 6, 7, 8).to(dtype)
    assert torch.equal(likeliest_class(logits, shape), resize(logits, shape).argmax(0).byte())


@pytest.mark.parametrize("shape", [(31, 24, 50), (5, 12, 7), (1, 1, 1)])
@pytest.mark.parametrize("box", [np.s_[3:6, 5:9, 4:6], np.s_[:2, -2:, 7:8], np.s_[:0, :0, :0]])
def test_resampling_only_around_the_structures_loses_no_voxel(shape, box):
    logits = torch.randn(3, 10, 12, 14)
    logits[0] = logits[1:].amax(0) + 0.01
    logits[0][box] = -20
    assert torch.equal(likeliest_class(logits, shape), resize(logits, shape).argmax(0).byte())
