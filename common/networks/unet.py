from collections.abc import Sequence

from monai.networks.nets import BasicUNet
from torch import Tensor, nn

SLOPE = 0.01


class UNet(nn.Module):
    """A 2D U-Net with batch norm and leaky ReLU that can also return its last decoder features.

    Neighbouring slices enter as `in_channels`. Sizes must be multiples of 16.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 5,
        widths: Sequence[int] = (16, 32, 64, 128, 256),
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.body = BasicUNet(
            spatial_dims=2,
            in_channels=in_channels,
            features=(*widths, widths[0]),
            act=("leakyrelu", {"negative_slope": SLOPE, "inplace": True}),
            norm="batch",
            bias=False,
            dropout=dropout,
        )
        self.body.final_conv = nn.Identity()
        for up in (self.body.upcat_1, self.body.upcat_2, self.body.upcat_3, self.body.upcat_4):
            up.is_pad = False  # a copy that such sizes never need
        self.head = nn.Conv2d(widths[0], out_channels, 1)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for module in self.body.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, a=SLOPE)

    def forward(self, image: Tensor) -> Tensor:
        return self.logits_and_features(image)[0]

    def logits_and_features(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(image)
        return self.head(features), features
