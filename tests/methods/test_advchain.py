import pytest
import torch
from torch import nn
from torch.nn import functional

from common.losses import ContourConsistencyLoss
from common.sampling.draws import smooth_field
from common.transforms.adversarial_chain import AdversarialChain, Perturbation, draw_links, resample
from tests.helpers import ERANET, clock
from tests.methods.overlays import boxes, started


def only(*names, count=8):
    return torch.tensor([name in names for name in Perturbation._fields]).view(1, 4, 1, 1).expand(count, -1, -1, -1)


def smooth_slices():
    return smooth_field(8, 1, (32, 48), 5, torch.device("cpu"))


def test_a_chain_has_from_one_to_four_transforms():
    links = draw_links(torch.zeros(2000, 1, 1, 1)).flatten(1)
    assert (links.sum(1).bincount() / 2000).tolist() == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.03)
    assert links.float().mean(0).tolist() == pytest.approx([0.625] * 4, abs=0.03)


def test_the_way_back_undoes_the_warp_and_the_affine():
    image = smooth_slices()
    moved, _, back = AdversarialChain()(image, Perturbation.draw(image), only("warp", "affine"))
    in_view = back.abs().amax(1, keepdim=True) < 0.9
    assert (resample(moved, back) - image)[in_view].abs().mean() < 0.01 < 0.1 < (moved - image).abs().mean()


@pytest.mark.parametrize("name", Perturbation._fields)
def test_the_attack_on_each_transform_beats_chance_within_the_same_limits(name):
    method, links = started(ERANET, "advchain"), only(name)
    image = functional.pad(smooth_slices(), (16,) * 4)  # so that nothing leaves the view
    method.learner.network = nn.Conv2d(1, 3, 5, padding=2)  # so that no slice affects another
    clean, drawn = method.learner(image)[0].detach(), Perturbation.draw(image)
    worst = method.attack(image, clean, drawn, links)
    assert method.inconsistency(image, clean, worst, links) > 1.3 * method.inconsistency(image, clean, drawn, links) > 0
    assert max(worst.bias.abs().max(), worst.affine.abs().max()) <= 1
    torch.testing.assert_close(torch.stack([worst.noise[0].norm(), worst.warp[0].norm()]), torch.ones(2))


def test_a_step_learns_from_the_attacked_slices_and_keeps_the_statistics_of_the_clean_ones():
    method, batch, shown = started(ERANET, "advchain"), boxes(2), []
    method.learner.register_forward_pre_hook(lambda learner, views: shown.append(views[0]))
    attacks, attack = [], method.attack

    def watched(image, clean, drawn, links):
        attacks.append((attack(image, clean, drawn, links), links))
        return attacks[0][0]

    method.attack = watched
    method.step(batch, clock(50))
    image = torch.cat([batch.image, batch.unlabeled])
    assert torch.equal(shown[0], image) and torch.equal(shown[-1], method.chain(image, *attacks[0])[0])
    assert {int(buffer) for buffer in method.product.buffers() if not buffer.is_floating_point()} == {1}


def test_the_contour_term_compares_sobel_edges_of_the_structures():
    ours, theirs = torch.randn(2, 1, 2, 8, 12)
    error, counted = (ours.softmax(1) - theirs.softmax(1))[:, 1:], torch.rand(1, 1, 8, 12) < 0.5
    sobel = torch.tensor([[1.0, 0, -1], [2, 0, -2], [1, 0, -1]])
    edges = functional.conv2d(error, torch.stack([sobel, sobel.T])[:, None], padding=1)
    expected = 2 * (error * counted).square().mean() + 0.5 * (edges * counted).square().mean()
    assert ContourConsistencyLoss()(ours, theirs, counted) == pytest.approx(expected)
