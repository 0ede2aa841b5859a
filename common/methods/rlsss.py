import torch
from torch import nn

from ..learner import Learner
from ..losses import SegmentationLoss
from ..networks.untrained import untrained
from ..runtime.seeds import seed_from
from ..transforms import Chain
from .stamp import Stamp


class Rlsss(Stamp):
    """Reciprocal learning, STAMP's forerunner: its feedback without a strong view, threshold or regulariser.

    Args:
        seed: of the student's first weights. Only the teacher starts from the trained network.
    """

    def __init__(self, teacher: Learner, student: Learner, labeled_loss: nn.Module, seed: int = 0) -> None:
        super().__init__(teacher, student, Chain(), labeled_loss, SegmentationLoss(), threshold=0.0)
        self.seed = seed

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().start(network, device, dtype)
        seed_from(device, self.seed, "student")
        self.student.start(untrained(network), device, dtype)
