import pytest
import torch
from torch.nn import functional

from common.losses import IGNORED, PseudoLabels, SegmentationLoss


def test_cross_entropy_matches_pytorch_and_ignores_voxels():
    logits, label = torch.randn(2, 3, 4, 5, 6), torch.randint(-1, 3, (2, 4, 5, 6))
    expected = functional.cross_entropy(logits, label, ignore_index=IGNORED)
    torch.testing.assert_close(SegmentationLoss()(logits, label), expected)


def test_dice_and_regulariser_on_a_worked_case():
    logits = torch.tensor([[[0.75, 0.5, 0.1], [0.25, 0.5, 0.9]]]).log()
    label = torch.tensor([[0, 1, IGNORED]])
    assert SegmentationLoss(0, squared_error=1)(logits, label) == pytest.approx((2 * 0.25**2 + 2 * 0.5**2) / 2)
    assert SegmentationLoss(0, dice=1)(logits, label) == pytest.approx(1 - (2.5 / 3.25 + 2 / 2.75) / 2)


def test_the_threshold_works_for_any_number_of_classes():
    logits = torch.tensor([[[0.4, 0.1], [0.3, 0.2], [0.3, 0.7]]]).log()
    assert PseudoLabels(0.5)(logits).tolist() == [[IGNORED, 2]]


def test_doubt_about_the_side_is_no_doubt_about_the_tissue():
    logits = torch.tensor([[[0.4, 0.6, 0.05], [0.25, 0.2, 0.5], [0.35, 0.2, 0.45]]]).log()
    assert PseudoLabels(0.55)(logits).tolist() == [[IGNORED, 0, IGNORED]]
    assert PseudoLabels(0.55, pairs=[(1, 2)])(logits).tolist() == [[2, 0, 1]]
    label, sure = torch.tensor([[0, 1]]), 50 * torch.eye(3)[None]
    wrong_side, missed = sure[:, :, [0, 2]], sure[:, :, [0, 0]]
    dice = SegmentationLoss(0, dice=1, pairs=[(1, 2)])
    assert dice(wrong_side, label) == pytest.approx(1 - (1 + 0.5 + 0.5 + 1) / 4)
    assert SegmentationLoss(1, 1, pairs=[(1, 2)], sides=False)(wrong_side, label) == pytest.approx(0)
    assert dice(missed, label) == pytest.approx(1 - (0.75 + 0.5 + 1 + 0.5) / 4)
