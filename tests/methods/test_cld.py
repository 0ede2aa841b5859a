import pytest
import torch
from torch.nn import functional

from common.losses import SegmentationLoss
from common.methods.cld import ClassBalance
from tests.helpers import ERANET, clock
from tests.methods.overlays import boxes, started


def test_rare_classes_weigh_more_and_doubtful_ones_are_sampled_more():
    label = torch.tensor([0] * 64 + [1] * 8 + [2] + [-1] * 100)[None]
    sure = torch.tensor([0.99, 0.84, 0.36, 0.5])[label]
    probability = torch.where(label == torch.arange(3)[:, None], sure, (1 - sure) / 2)[None]
    balance = ClassBalance(3, torch.device("cpu"))
    assert balance.weights.tolist() == balance.sampling_rates.tolist() == [1, 1, 1]
    balance.record(probability.log(), label)
    assert balance.weights.tolist() == pytest.approx([1, 2, 4])
    assert balance.sampling_rates.tolist() == pytest.approx([0.125, 0.5, 1], rel=1e-3)


def test_class_weights_act_on_cross_entropy_and_on_dice():
    logits, label, weights = torch.randn(2, 3, 50), torch.randint(-1, 3, (2, 50)), torch.tensor([1.0, 2, 4])
    expected = functional.cross_entropy(logits, label, weights, ignore_index=-1)
    assert SegmentationLoss()(logits, label, weights) == pytest.approx(expected)

    # The last class is taken for the background, so the classes' Dice is 2/3, 1 and 0, and the pair's 2/3.
    label = torch.arange(3).repeat(1, 5000)
    logits = 99 * functional.one_hot(label % 2).mT.float()
    logits = functional.pad(logits, (0, 0, 0, 1))
    dice = SegmentationLoss(cross_entropy=0, dice=1, pairs=[(1, 2)])(logits, label, weights)
    assert dice == pytest.approx(1 - (2 / 3 + 2 + 3 * 2 / 3) / (1 + 2 + 4 + 3), abs=1e-3)


def test_a_step_tallies_each_networks_own_confidence_on_the_labelled_slices():
    method = started(ERANET, "cld")
    method.step(boxes(2), clock())
    ours, theirs = method.balance.tally, method.peer_balance.tally
    assert ours[0].tolist() == theirs[0].tolist() == [376, 128, 8] and not torch.equal(ours[1], theirs[1])


def test_each_network_learns_the_others_labels_at_its_own_rates_with_class_weights():
    method, batch, calls = started(ERANET, "cld"), boxes(2), []
    learners = method.learner, method.peer
    for learner in learners:
        learner.network.head.bias.data.zero_()  # or both would find only background
    image = torch.cat([batch.image, batch.unlabeled])
    ours, theirs = (learner(image)[0].argmax(1) for learner in learners)
    assert (ours != theirs).float().mean() > 0.2
    # After many patches, the first network is sure of all but class 1, and the second of that alone.
    voxels = torch.tensor([64.0, 8, 1]) * 1e12
    method.balance.tally.copy_(voxels * torch.tensor([[1, 1, 1], [1, 0, 1]]))
    method.peer_balance.tally.copy_(voxels * torch.tensor([[1, 1, 1], [0, 1, 0]]))
    for loss in (method.labeled_loss, method.unlabeled_loss):
        loss.register_forward_pre_hook(lambda loss, arguments: calls.append(arguments))

    terms = method.step(batch, clock(99))
    assert [weights.tolist() for _, _, weights in calls] == [pytest.approx([1, 2, 4])] * 4
    expected = {"pseudo": theirs.where(ours == 1, -1), "peer_pseudo": ours.where(theirs != 1, -1)}
    for (name, labels), (logits, learnt, weights) in zip(expected.items(), calls[1::2], strict=True):
        assert (learnt != labels).float().mean() < 0.01
        voxelwise = functional.cross_entropy(logits, learnt, weights, ignore_index=-1, reduction="none")
        assert terms[name].item() == pytest.approx(0.1 * voxelwise.mean().item(), rel=1e-3)
