from copy import deepcopy

import pytest
import torch
from torch import nn

from common.engine.compilation import fuse_norms, normalise_rows
from common.networks import UNet, VNet


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("network", "dims"), [(UNet, 2), (VNet, 3)])
def test_fused_norms_give_the_same_logits_gradients_and_statistics(network, dims, training):
    plain = network(1, 2, widths=[4, 4, 8], dropout=0).double().train(training)
    fused, image = deepcopy(plain), torch.randn(2, 1, *[16] * dims).double()
    fuse_norms(fused, normalise_rows)
    assert not any(isinstance(module, nn.ReLU | nn.LeakyReLU) for module in fused.modules())

    def results(each):
        logits = each(image)
        state = {name: tensor for name, tensor in each.state_dict().items() if tensor.is_floating_point()}
        return logits, torch.autograd.grad(logits.square().sum(), list(each.parameters())), state

    torch.testing.assert_close(results(fused), results(plain))
