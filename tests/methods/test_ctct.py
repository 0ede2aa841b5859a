import pytest
import torch
from monai.networks.nets.swin_unetr import WindowAttention

from common.losses import SegmentationLoss
from common.networks import SwinUNet
from tests.helpers import ERANET, clock
from tests.methods.overlays import boxes, started


def test_a_convolutional_network_and_a_transformer_each_learn_the_others_pseudo_labels_by_dice():
    method, batch = started(ERANET, "ctct"), boxes(2)
    learners = {"unlabeled": method.learner, "transformer_unlabeled": method.transformer}
    attends = [WindowAttention in map(type, each.modules()) for each in (method.product, method.transformer)]
    assert attends == [False, True]
    for learner in learners.values():
        learner.network.head.bias.data.zero_()  # or both would find only background
    ours, theirs = (learner(batch.image, batch.unlabeled)[1].detach() for learner in learners.values())
    heads = [learner.network.head.weight.clone() for learner in learners.values()]

    terms, dice = method.step(batch, clock(99)), SegmentationLoss(cross_entropy=0, dice=1)
    expected = [0.2 * dice(ours, theirs.argmax(1)).item(), 0.2 * dice(theirs, ours.argmax(1)).item()]
    assert [terms[name].item() for name in learners] == pytest.approx(expected, rel=1e-3)
    assert not any(map(torch.equal, heads, (learner.network.head.weight for learner in learners.values())))


def test_shifted_windows_reach_the_next_window_but_not_around_the_patch():
    image = torch.randn(1, 1, 16, 112, requires_grad=True)  # one side under a window, the other no multiple of it
    logits = SwinUNet(1, 3, [16, 112], [8])(image)
    assert logits.shape == (1, 3, 16, 112)
    (reach,) = torch.autograd.grad(logits[0, 1, 0, [0, 20]].sum(), image)
    assert (reach.abs().sum((0, 1, 2)) > 1e-12).tolist() == [True] * 48 + [False] * 64
