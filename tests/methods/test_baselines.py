import math
from functools import partial

import pytest
import torch
from torch import nn

from common.learner import AveragedTeacher, Learner
from common.losses import SegmentationLoss
from common.methods import Rlsss, SoftMeanTeacher, UncertaintyAwareMeanTeacher
from common.methods.soft_mean_teacher import SoftmaxDistance
from common.networks import UNet
from common.schedules import GaussianRamp, PolynomialDecay
from common.transforms import Chain
from tests.helpers import clock

CPU = torch.device("cpu")


def learner():
    return Learner(partial(torch.optim.Adam, lr=0.01), PolynomialDecay())


def averaging(kind):
    method = kind(learner(), AveragedTeacher(), Chain(), SegmentationLoss(), GaussianRamp())
    method.start(UNet(1, 2, [8, 8], dropout=0.5), CPU)
    return method


def test_the_distance_is_a_mean_over_the_counted_voxels():
    ours, theirs = torch.randn(2, 2, 3, 8, 8)
    left = (torch.arange(8) < 4).expand(2, 8, 8)
    expected = nn.functional.mse_loss(ours[..., :4].softmax(1), theirs[..., :4].softmax(1))
    assert SoftmaxDistance()(ours, theirs, left) == pytest.approx(expected)
    assert SoftmaxDistance()(ours[..., :4], theirs[..., :4], None) == pytest.approx(expected)
    assert SoftmaxDistance()(ours, theirs, left & False) == 0


@pytest.mark.parametrize(("kind", "random"), [(SoftMeanTeacher, False), (UncertaintyAwareMeanTeacher, True)])
def test_only_ua_mts_teacher_has_dropout_on(kind, random):
    method, image = averaging(kind), torch.randn(2, 1, 16, 16)
    assert torch.equal(method.noisy_logits(image), method.noisy_logits(image)) != random
    assert not any(part.training for part in method.teacher.modules() if isinstance(part, nn.BatchNorm2d))


@pytest.mark.parametrize(("step", "trusted"), [(0, [True, False, False]), (90, [True, True, False])])
def test_ua_mt_trusts_voxels_under_a_rising_limit_of_entropy(step, trusted):
    method = averaging(UncertaintyAwareMeanTeacher)
    # Entropies of 0.47 and 0.88 times ln 2. On the last voxel each pass is sure, but they disagree.
    passes = iter([[0.9, 0.7, 0.999], [0.9, 0.7, 0.001]] * 4)
    method.noisy_logits = lambda image: torch.tensor([[[math.log(p), math.log(1 - p)] for p in next(passes)]]).mT
    assert method.trusted(None, clock(step)).tolist() == [trusted]
    assert next(passes, None) is None


def test_rlsss_keeps_the_trained_teacher_and_draws_its_student_from_the_seed_alone():
    trained = UNet(1, 2, [8, 8])

    def heads(seed):
        method = Rlsss(learner(), learner(), SegmentationLoss(), seed)
        method.start(trained, CPU)
        assert torch.equal(method.teacher.network.head.weight, trained.head.weight)
        return method.product.head.weight

    assert torch.equal(heads(0), heads(0))
    assert not torch.equal(heads(0), heads(1)) and not torch.equal(heads(0), trained.head.weight)
