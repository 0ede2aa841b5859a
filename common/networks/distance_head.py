import torch
from torch import Tensor, nn

from .vnet import VNet, unfold


class WithDistanceHead(nn.Module):
    """A V-Net with a second head on its last features. A map for each structure follows the logits, as channels."""

    def __init__(self, segmenter: VNet) -> None:
        super().__init__()
        block = 8 if segmenter.folded else 1
        self.segmenter, self.structures = segmenter, segmenter.head.out_channels // block - 1
        self.head = type(segmenter.head)(segmenter.head.in_channels, block * self.structures, 1)

    def forward(self, image: Tensor) -> Tensor:
        logits, features = self.segmenter.logits_and_features(image)
        maps = self.head(self.segmenter.dropout(features))
        return torch.cat([logits, unfold(maps) if self.segmenter.folded else maps], 1)
