import itertools

import pytest
import torch

from common.frozen import freeze
from common.networks import UNet, VNet
from common.networks.untrained import untrained
from common.networks.vnet import fold, unfold
from common.runtime.devices import autocast, place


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
        (UNet(5, 3, [4] * 5, folded=True), (2, 5, 32, 48)),
    ],
)
def test_logits_have_the_inputs_size_and_torchscript_agrees(network, shape):
    image = torch.randn(shape)
    logits = network.eval()(image)
    assert logits.shape == (2, 3, *shape[2:])
    torch.testing.assert_close(torch.jit.script(network)(image), logits)


@pytest.mark.parametrize("shape", list(itertools.product((32, 48), repeat=3)))
def test_bfloat16_gradients_follow_float32_on_small_patches(shape):
    network, image = place(VNet(widths=[32] * 5, dropout=0), torch.device("cpu")).eval(), torch.randn(2, 1, *shape)
    gradients = []
    for dtype in (torch.float32, torch.bfloat16):
        with autocast(image.device, dtype):
            loss = network(image).float().square().mean()
        gradients.append(torch.autograd.grad(loss, list(network.parameters())))
    assert all((exact - ours).norm() < 0.5 * exact.norm() for exact, ours in zip(*gradients, strict=True))


@pytest.mark.parametrize("prepare", [lambda network: network, untrained], ids=["new", "reset"])
def test_an_untrained_folded_vnet_draws_no_checkerboard(prepare):
    blocks = fold(prepare(VNet(1, 3, widths=[4] * 5, dropout=0))(torch.randn(2, 1, 32, 32, 32))).unflatten(1, (3, 8))
    assert blocks.std(2).max() < 1e-6 < blocks.std(1).min()


def test_an_untrained_folded_unet_draws_no_checkerboard_and_expects_background():
    logits = UNet(1, 3, widths=[4] * 5, folded=True)(torch.randn(2, 1, 32, 32))
    torch.testing.assert_close(logits[..., ::2, ::2], logits[..., 1::2, 1::2])
    assert (logits.argmax(1) == 0).float().mean() > 0.9


def test_without_onednn_logits_and_gradients_are_the_same_and_no_3d_kernel_is_unrolled(monkeypatch):
    network, image = place(VNet(1, 3, [4] * 5, dropout=0), torch.device("cpu")), torch.randn(2, 1, 32, 48, 16)

    def results():
        logits = network.double()(image.double())
        frozen = freeze(network.eval(), image.device)(image.double())
        return logits, frozen, torch.autograd.grad(logits.square().mean(), list(network.parameters()))

    network.eval()
    for norm in (module for module in network.modules() if isinstance(module, torch.nn.BatchNorm3d)):
        norm.running_mean.normal_(0, 0.1)  # so that folding it gives a bias
    expected = results()
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    kernels, conv3d = [], torch.nn.functional.conv3d
    monkeypatch.setattr("torch.nn.functional.conv3d", lambda *a, **k: kernels.append(a[1].shape[-1]) or conv3d(*a, **k))
    torch.testing.assert_close(results(), expected)
    assert set(kernels) == {1, 2}
