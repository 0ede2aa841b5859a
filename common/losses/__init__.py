from .contour_consistency import ContourConsistencyLoss
from .cross_sample_prototypes import CrossSamplePrototypeLoss
from .prototype_consistency import PrototypeConsistencyLoss
from .pseudo_labels import IGNORED, PseudoLabels
from .segmentation import SegmentationLoss
from .signed_distance import SignedDistanceLoss

__all__ = [
    "IGNORED",
    "ContourConsistencyLoss",
    "CrossSamplePrototypeLoss",
    "PrototypeConsistencyLoss",
    "PseudoLabels",
    "SegmentationLoss",
    "SignedDistanceLoss",
]
