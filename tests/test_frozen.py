import pytest
import torch
from monai.networks.nets import BasicUNet
from torch import nn

from common.frozen import NORMS, freeze
from common.networks import UNet, VNet
from common.runtime.devices import autocast

CPU, WIDTHS = torch.device("cpu"), (4, 8, 8, 8, 8)


class Residual(nn.Sequential):
    def forward(self, image):
        return self[0](image) + self[1](image)


class Standardised(nn.Conv2d):
    def forward(self, image):
        return self._conv_forward(image, self.weight / self.weight.std(), self.bias)


def learnt(network):
    for module in network.modules():
        if isinstance(module, NORMS):
            for tensor in (module.weight, module.bias, module.running_mean, module.running_var):
                tensor.data.uniform_(0.5, 1.5)
    return network.eval()


def norms(network):
    return sum(isinstance(module, NORMS) for module in network.modules())


@pytest.mark.parametrize(
    ("make", "dims", "norms_left"),
    [
        (lambda: VNet(widths=WIDTHS), 3, 0),
        (lambda: VNet(widths=WIDTHS, folded=False), 3, 0),
        (lambda: UNet(widths=WIDTHS), 2, 0),
        (lambda: BasicUNet(2, features=(4,) * 6, norm="instance"), 2, 0),
        (lambda: Residual(nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1)), 2, 1),
        (lambda: nn.Sequential(Standardised(1, 4, 3), nn.BatchNorm2d(4)), 2, 1),
        (lambda: nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.BatchNorm2d(4)), 2, 1),
    ],
)
@torch.no_grad()
def test_a_frozen_copy_gives_the_same_logits_and_folds_only_what_it_can(make, dims, norms_left):
    network, image = learnt(make()), torch.randn(1, 1, *[32] * dims)
    expected, frozen = network(image), freeze(network, CPU)
    assert norms(frozen) == norms_left
    torch.testing.assert_close(frozen(image), expected, atol=1e-4, rtol=1e-4)
    with autocast(CPU, torch.bfloat16):
        assert (freeze(network, CPU, torch.bfloat16)(image) - expected).norm() < 0.03 * expected.norm()
    assert torch.equal(network(image), expected)
