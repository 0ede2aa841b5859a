from .discriminator import Discriminator
from .swin_unet import SwinUNet
from .unet import UNet
from .vnet import VNet

__all__ = ["Discriminator", "SwinUNet", "UNet", "VNet"]
