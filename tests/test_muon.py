from functools import partial

import pytest
import torch
from torch import nn

from common.learner import Learner
from common.muon import Muon
from common.schedules import WarmupCosine
from tests.helpers import clock


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (64, 1, 3, 3), (4, 4, 2, 2, 2)])
def test_a_kernel_moves_down_its_gradient_equally_far_in_every_direction(shape):
    kernel = nn.Parameter(torch.zeros(shape))
    gradient = torch.randn(shape) * torch.linspace(0.2, 5, shape[0]).view(-1, *[1] * (len(shape) - 1))
    kernel.grad = gradient.clone()
    Muon([kernel], lr=0.1).step()
    lengths = torch.linalg.svdvals(kernel.detach().flatten(1))
    assert lengths.max() / lengths.min() < 2 and (kernel * gradient).sum() < 0
    assert kernel.detach().square().mean().sqrt() == pytest.approx(0.1 * 0.2, rel=0.35)


def test_other_weights_move_as_under_adamw():
    ours, theirs = nn.Parameter(torch.ones(5, 3, 1, 1)), nn.Parameter(torch.ones(5, 3, 1, 1))
    for weight, kind in ((ours, Muon), (theirs, torch.optim.AdamW)):
        weight.grad = torch.arange(15.0).view(5, 3, 1, 1) - 7
        kind([weight], lr=0.1).step()
    assert torch.equal(ours, theirs)


def test_a_learner_resumes_exactly():
    network, image = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Conv2d(4, 2, 1)), torch.randn(2, 2, 8, 8)
    first, second = (Learner(partial(Muon, lr=0.1), WarmupCosine()) for _ in range(2))
    for learner in (first, second):
        learner.start(network, torch.device("cpu"))
    first.descend(first(image)[0].square().mean(), clock(10))
    second.load_state_dict(torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, first.state_dict()))
    for learner in (first, second):
        learner.descend(learner(image)[0].square().mean(), clock(11))
    assert all(map(torch.equal, first.weights, second.weights))
