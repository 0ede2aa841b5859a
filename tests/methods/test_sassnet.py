import numpy as np
import pytest
import torch
from scipy import ndimage

from common.losses import SignedDistanceLoss
from common.losses.signed_distance import signed_distances
from tests.helpers import STAMP, clock
from tests.methods.overlays import boxes, started

NO_LOSS = "$lambda logits, label: 0 * logits.sum()"


def test_signed_distances_are_scipys_scaled_on_each_side():
    inside = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(14, 11, 9)), 2) > 0
    distance = ndimage.distance_transform_edt(~inside | ndimage.binary_erosion(inside, border_value=1))
    expected = np.where(inside, -distance / distance[inside].max(), distance / distance[~inside].max())
    masks = torch.from_numpy(np.stack([inside, inside & False]))
    ours, empty = signed_distances(masks, torch.ones_like(masks))
    np.testing.assert_allclose(ours, expected, atol=1e-6)
    assert (empty == 1).all()


def test_undrawn_voxels_are_neither_a_surface_nor_learnt():
    label = torch.tensor([[-1, -1, 1, 1, 1, 0, 0], [-1] * 7])[None]
    maps = torch.tensor([[9, 9, -1, -0.5, 0, 0.5, 1], [9] * 7])[None, None]
    assert SignedDistanceLoss()(maps, label) == 0
    assert SignedDistanceLoss()(maps + 0.5, label) == pytest.approx(0.25)


def verdicts(method, images):
    """The discriminator's mean logit for these images being labelled ones."""
    with torch.no_grad():
        maps = method.learner(images)[0][:, -2:].tanh()
    return method.discriminator.predict(torch.cat([images, maps], 1)).mean()


def test_the_discriminator_learns_to_tell_and_the_network_to_deceive_it():
    method, batch = started(STAMP, "sassnet", distance_weight=0, labeled_loss=NO_LOSS), boxes(3)
    batch = batch._replace(unlabeled=-batch.unlabeled)

    method.learner.peak_rate, method.discriminator.peak_rate = 0, 1e-3
    for _ in range(6):
        method.step(batch, clock(50))
    before = verdicts(method, batch.unlabeled)
    assert before < -1 < 1 < verdicts(method, batch.image)

    method.learner.peak_rate, method.discriminator.peak_rate = 0.03, 0
    method.step(batch, clock(50))
    assert verdicts(method, batch.unlabeled) > before + 0.01


def test_the_distances_train_the_layers_that_the_product_shares():
    method = started(STAMP, "sassnet", adversarial_weight="$lambda clock: 0", labeled_loss=NO_LOSS)
    method.step(boxes(3), clock(50))
    assert next(method.product.parameters()).grad.any() and not method.product.head.weight.grad.any()
