from .unet import UNet
from .vnet import VNet

__all__ = ["UNet", "VNet"]
