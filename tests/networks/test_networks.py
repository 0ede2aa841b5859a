import pytest
import torch

from common.networks import UNet, VNet
from common.networks.vnet import fold, unfold


def test_the_classic_vnet_has_the_literatures_size():
    assert sum(weight.numel() for weight in VNet(folded=False).parameters()) == pytest.approx(9.44e6, rel=0.002)


def test_folding_keeps_each_block_together_and_unfolding_undoes_it():
    volume = torch.randn(2, 3, 4, 6, 8)
    assert torch.equal(fold(volume)[1, 8:16, 1, 2, 3], volume[1, 1, 2:4, 4:6, 6:8].flatten())
    assert torch.equal(unfold(fold(volume)), volume)


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        (VNet(1, 3, [4] * 5), (2, 1, 16, 32, 48)),
        (VNet(1, 3, [4] * 5, folded=False), (2, 1, 16, 32, 48)),
        (UNet(5, 3, [4] * 5), (2, 5, 32, 48)),
    ],
)
def test_logits_have_the_inputs_size_and_torchscript_agrees(network, shape):
    image = torch.randn(shape)
    logits = network.eval()(image)
    assert logits.shape == (2, 3, *shape[2:])
    torch.testing.assert_close(torch.jit.script(network)(image), logits)
