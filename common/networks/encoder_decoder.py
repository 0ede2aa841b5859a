from typing import TYPE_CHECKING

from torch import Tensor, nn


class EncoderDecoder(nn.Module):
    """What the U-Net and the V-Net share. Each level of `decoder` takes the features so far and one skip."""

    if TYPE_CHECKING:  # TorchScript would read these as attributes
        encoder: nn.ModuleList
        decoder: nn.ModuleList
        dropout: nn.Module
        head: nn.Conv2d | nn.Conv3d

    def encode_and_decode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        skips: list[Tensor] = []
        for level in self.encoder:
            features = level(features)
            skips.append(features)
        features = self.dropout(skips.pop())
        for up in self.decoder:
            features = up(features, skips.pop())
        return self.head(self.dropout(features)), features
