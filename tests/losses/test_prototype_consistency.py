import math

import pytest
import torch

from common.losses import PrototypeConsistencyLoss


def test_a_worked_case():
    # Two pixels with orthogonal features give the prototypes (0.8, 0.4) / 1.2 and (0.2, 0.6) / 0.8.
    probability = torch.tensor([[[[0.8, 0.4]], [[0.2, 0.6]]]])
    features = torch.tensor([[[[1.0, 0.0]], [[0.0, 1.0]]]])
    cosines = [(2 / math.sqrt(5), 1 / math.sqrt(10)), (1 / math.sqrt(5), 3 / math.sqrt(10))]
    targets = [1 / (1 + math.exp(second - first)) for first, second in cosines]
    expected = ((0.8 - targets[0]) ** 2 + (0.4 - targets[1]) ** 2) / 2
    assert PrototypeConsistencyLoss()(probability.log(), features).item() == pytest.approx(expected, rel=1e-5)


def test_prototypes_belong_to_one_sample():
    loss, logits, features = PrototypeConsistencyLoss(), torch.randn(2, 3, 4, 4, 4), torch.randn(2, 5, 4, 4, 4)
    apart = (loss(logits[:1], features[:1]) + loss(logits[1:], features[1:])) / 2
    torch.testing.assert_close(loss(logits, features), apart)


def test_the_target_is_detached_and_survives_zero_features():
    logits, features = torch.randn(1, 3, 4, 4, requires_grad=True), torch.zeros(1, 5, 4, 4, requires_grad=True)
    PrototypeConsistencyLoss()(logits, features).backward()
    assert features.grad is None
    assert 0 < logits.grad.abs().sum() < math.inf
