from functools import partial

import pytest
import torch

from common.learner import AveragedTeacher, Learner
from common.losses import PrototypeConsistencyLoss, PseudoLabels, SegmentationLoss
from common.methods import Batch, MeanTeacher
from common.networks import UNet
from common.schedules import GaussianRamp, PolynomialDecay
from common.transforms import Chain
from tests.helpers import clock


@pytest.fixture
def method():
    student = Learner(partial(torch.optim.Adam, lr=0.01), PolynomialDecay())
    losses = SegmentationLoss(dice=1), SegmentationLoss(), GaussianRamp(1, 0), PrototypeConsistencyLoss()
    made = MeanTeacher(student, AveragedTeacher(), PseudoLabels(), Chain(), *losses, GaussianRamp())
    made.start(UNet(1, 3, [4] * 5), torch.device("cpu"))
    return made


@pytest.fixture
def batch():
    return Batch(torch.randn(2, 1, 32, 32), torch.randint(3, (2, 32, 32)), torch.randn(2, 1, 32, 32))


@pytest.mark.parametrize(("step", "decay"), [(0, 0), (3, 0.75), (500, 0.99)])
def test_the_teacher_averages_weights_and_statistics(method, batch, step, decay):
    before = {name: tensor.clone() for name, tensor in method.teacher.network.state_dict().items()}
    method.step(batch, clock(step, 1000))
    student = method.student.network.state_dict()
    for name, tensor in method.teacher.network.state_dict().items():
        if tensor.is_floating_point():
            torch.testing.assert_close(tensor, decay * before[name] + (1 - decay) * student[name])


@pytest.mark.parametrize("term", ["labeled", "unlabeled", "prototype"])
def test_each_term_has_a_gradient(method, batch, term):
    method.student.descend = lambda loss, clock: None  # keeps the graph
    gradient = method.student.gradient(method.step(batch, clock(90))[term])
    assert gradient[0].abs().sum() > 0
