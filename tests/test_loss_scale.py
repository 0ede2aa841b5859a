"""Training in float16, which a CPU emulates."""

from functools import partial

import pytest
import torch

from common.learner import Learner
from common.runtime.devices import number_format


def gradient_in(dtype, factor):
    torch.manual_seed(0)
    learner = Learner(partial(torch.optim.AdamW, lr=1e-3), None)
    learner.start(torch.nn.Conv2d(2, 2, 3, bias=False), torch.device("cpu"), dtype)
    image = torch.randn(2, 2, 8, 8)
    return lambda: learner.gradient(factor * learner(image)[0].float().square().mean())[0]


def test_a_gradient_too_small_for_float16_survives():
    exact = gradient_in(torch.float32, 1e-7)()
    assert (gradient_in(torch.float16, 1e-7)() - exact).norm() < 0.01 * exact.norm()


def test_a_gradient_that_overflows_counts_as_zero_until_the_scale_has_come_down():
    exact, again = gradient_in(torch.float32, 1000)(), gradient_in(torch.float16, 1000)
    first, *_, last = (again() for _ in range(12))
    assert not first.any() and (last - exact).norm() < 0.01 * exact.norm()


@pytest.mark.parametrize(
    ("capability", "dtype"), [((6, 1), torch.float32), ((7, 5), torch.float16), ((8, 6), torch.bfloat16)]
)
def test_a_gpu_gets_the_format_that_its_tensor_cores_have(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert number_format("auto", torch.device("cuda")) == dtype
