from .prototype_consistency import PrototypeConsistencyLoss
from .pseudo_labels import IGNORED, PseudoLabels
from .segmentation import SegmentationLoss

__all__ = ["IGNORED", "PrototypeConsistencyLoss", "PseudoLabels", "SegmentationLoss"]
