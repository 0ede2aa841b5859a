from .advchain import AdvChain
from .class_feedback import ClassFeedback
from .cld import Cld
from .ctct import Ctct
from .eranet import MeanTeacher
from .method import Batch, Method
from .rlsss import Rlsss
from .sassnet import SassNet
from .scp_net import ScpNet
from .self_stamp import SelfStamp
from .size_offsets import SizeOffsets
from .soft_mean_teacher import SoftMeanTeacher, UncertaintyAwareMeanTeacher
from .stamp import Stamp
from .supervised import Supervised

__all__ = [
    "AdvChain",
    "Batch",
    "ClassFeedback",
    "Cld",
    "Ctct",
    "MeanTeacher",
    "Method",
    "Rlsss",
    "SassNet",
    "ScpNet",
    "SelfStamp",
    "SizeOffsets",
    "SoftMeanTeacher",
    "Stamp",
    "Supervised",
    "UncertaintyAwareMeanTeacher",
]
