import pytest
import torch

from common.workflows.cst import CstSelector


def test_equation_4_on_worked_slices():
    slices = {  # five checkpoints of a slice of four pixels
        "stable": (["1100"] * 5, 1),
        "empty": (["0000"] * 5, 1),
        "growing": (["0000", "1000", "1100", "1110", "1111"], (0 + 2 / 5 + 4 / 6 + 6 / 7) / 4),
        "vanished": (["1100"] * 4 + ["0000"], 0),
        "changed class": (["1122"] * 2 + ["1111"] * 3, 0.75),
    }
    predictions = torch.tensor([[list(map(int, mask)) for mask in masks] for masks, _ in slices.values()]).unbind(1)
    reliability = CstSelector().reliability(predictions)
    assert reliability.tolist() == pytest.approx([expected for _, expected in slices.values()])
    assert CstSelector().select(reliability).tolist() == [True, True, False, False, False]
    assert CstSelector(0.75).select(reliability)[-1]


def test_one_checkpoint_is_refused():
    with pytest.raises(ValueError, match="at least two"):
        CstSelector().reliability([torch.zeros(2, 4)])
