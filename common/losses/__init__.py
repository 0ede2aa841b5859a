from .pseudo_labels import IGNORED, PseudoLabels
from .segmentation import SegmentationLoss

__all__ = ["IGNORED", "PseudoLabels", "SegmentationLoss"]
