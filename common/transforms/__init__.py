"""Transforms of two kinds.

Those whose names end in `d` are MONAI dictionary transforms on one scan. The others are batch transforms: modules that
map a batch of images (B, C, ...) and labels (B, ...) to another, on the device, inside the captured training step.
`AdversarialChain` alone is given its parameters, and takes no labels.
"""

from .adversarial_chain import AdversarialChain
from .batch import Chain
from .bias_field import BiasField
from .blur import Blur
from .clipped_noise import ClippedNoise
from .compartments import KeepCompartmentsd
from .copy_paste import CopyPaste
from .cutmix import CutMix
from .cutout import Cutout
from .each_channel import NormaliseEachChanneld
from .edge_replacement import EdgeReplacement, RandEdgeReplacementd
from .gamma import Gamma
from .jitter import Jitter
from .largest_component import KeepLargestPieced
from .likeliest_component import KeepLikeliestComponentd
from .loading import LoadLabeld, LoadScand
from .mixup import Mixup
from .noise import Noise
from .sagittal import RequireSagittald
from .scan_grid import ToClassesd, ToScanGridd
from .shift_scale_rotate import ShiftScaleRotate
from .signal_level import ScaleSignald
from .working_grid import ToWorkingGridd

__all__ = [
    "AdversarialChain",
    "BiasField",
    "Blur",
    "Chain",
    "ClippedNoise",
    "CopyPaste",
    "CutMix",
    "Cutout",
    "EdgeReplacement",
    "Gamma",
    "Jitter",
    "KeepCompartmentsd",
    "KeepLargestPieced",
    "KeepLikeliestComponentd",
    "LoadLabeld",
    "LoadScand",
    "Mixup",
    "Noise",
    "NormaliseEachChanneld",
    "RandEdgeReplacementd",
    "RequireSagittald",
    "ScaleSignald",
    "ShiftScaleRotate",
    "ToClassesd",
    "ToScanGridd",
    "ToWorkingGridd",
]
