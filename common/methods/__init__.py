from .mean_teacher import MeanTeacher
from .method import Batch, Method
from .stamp import Stamp
from .supervised import Supervised

__all__ = ["Batch", "MeanTeacher", "Method", "Stamp", "Supervised"]
