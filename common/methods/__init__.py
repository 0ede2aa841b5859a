from .method import Batch, Method
from .stamp import Stamp
from .supervised import Supervised

__all__ = ["Batch", "Method", "Stamp", "Supervised"]
