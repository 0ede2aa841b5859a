import pytest
import torch

from common.transforms import ClippedNoise, CopyPaste, Mixup


@pytest.mark.parametrize("shape", [(64, 64), (16, 16, 16)])
def test_mixup_blends_image_and_label_in_the_same_proportion(shape):
    label = (torch.arange(40) % 2).view(-1, *[1] * len(shape)).expand(-1, *shape).to(torch.uint8)
    image, mixed = Mixup()(label[:, None].float(), label)
    torch.testing.assert_close(image.flatten(1).mean(1), mixed.flatten(1).float().mean(1), atol=0.04, rtol=0)
    assert 10 < (image[:, 0] != label).flatten(1).any(1).sum() < 30


def test_copy_paste_moves_structures_with_their_pixels_and_nothing_else():
    image, label = torch.randn(2, 3, 8, 8), torch.zeros(2, 8, 8, dtype=torch.int8)
    label[0, :2], label[0, 2], label[1, 1:4] = 1, -1, 2
    pasted, new = CopyPaste(prob=1)(image, label)
    assert new[1, :, 0].tolist() == [1, 1, 2, 2, 0, 0, 0, 0]
    assert torch.equal(pasted[1], torch.cat([image[0, :, :2], image[1, :, 2:]], 1))
    assert torch.equal(CopyPaste(prob=0)(image, label)[0], image)


def test_clipped_noise_stays_within_its_limit():
    noise, _ = ClippedNoise(0.1, 0.2)(torch.zeros(2, 1, 64, 64))
    assert noise.abs().max() == pytest.approx(0.2) and 0.09 < noise.std() < 0.1
