import math
from itertools import product

import pytest
import torch
from torch.nn import functional

from common.losses import CrossSamplePrototypeLoss, PrototypeConsistencyLoss
from tests.helpers import ERANET, clock
from tests.methods.overlays import boxes, started


def test_the_cross_sample_loss_follows_its_formula_pixel_by_pixel():
    logits, features = (3 * torch.randn(4, 3, 5)).requires_grad_(), torch.randn(4, 6, 5, requires_grad=True)
    probability, errors = logits.softmax(1), []
    prototypes = torch.einsum("jci,jdi->jcd", probability, features) / probability.sum(2, keepdim=True)
    for sample, pixel in product(range(4), range(5)):
        cosines = functional.cosine_similarity(prototypes, features[sample, :, pixel], 2).detach()
        target = sum(cosines[other].exp() for other in range(4) if other != sample)
        votes = cosines.argmax(1).bincount() / 4
        weight = (1 + torch.xlogy(votes, votes).sum() / math.log(3)) * cosines[sample].softmax(0).max()
        errors.append(weight * (probability[sample, :, pixel] - target / target.sum()).square())
    ours, expected = CrossSamplePrototypeLoss()(logits, features), torch.stack(errors).mean()
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(expected, logits))


def test_a_step_holds_labelled_and_unlabelled_slices_to_both_kinds_of_prototype():
    method, batch = started(ERANET, "scp_net"), boxes(2)
    outputs = method.learner(torch.cat([batch.image, batch.unlabeled]), features=True)
    own, others = (0.1 * loss(*outputs).item() for loss in (PrototypeConsistencyLoss(), CrossSamplePrototypeLoss()))
    terms = {name: term.item() for name, term in method.step(batch, clock(100)).items()}
    found = [terms["self_aware"], terms["cross_sample"], terms["loss"] - terms["labeled"]]
    assert found == pytest.approx([own, others, own + others], rel=1e-3)
