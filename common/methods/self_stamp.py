import torch
from torch import Tensor, nn

from ..learner import Learner, cosine, weighted_sum
from ..losses import PseudoLabels
from ..runtime.errors import as_flag, as_number
from ..schedules import Clock, Schedule
from .method import Batch, Method
from .size_offsets import SizeOffsets


class SelfStamp(Method):
    """Meta pseudo labels with one network as both teacher and student, after Ng and Wang (2022).

    As the teacher it labels a weak view, and as the student it learns those labels on a strong one. The feedback h is,
    to first order, how much that lesson lowers its loss on labelled patches. It is normalised, as the cosine of the two
    gradients, so that it means the same at any rate and with any optimiser. The pseudo labels become likelier for a
    positive h and less likely for a negative one, in the same update as the lesson itself.

    Args:
        strong_view: a batch transform. Whatever moves the image moves the pseudo labels too.
        teacher_consistency: the weight of the pseudo labels while h is 0.
        feedback: the factor on h, which is added to that weight. The sum is never below 0.
        ramp: a factor on the whole weight, so that a network which has learnt little does not yet believe itself.
        sizes: holds the pseudo labels to the sizes that were `found` before the stage. Their shapes stay free.
        hold_borders: a voxel that is called a structure gets the one that was `found` there, if any was. Where two
            structures meet with no edge in the image, nothing else keeps their border from wandering.
    """

    def __init__(
        self,
        learner: Learner,
        strong_view: nn.Module,
        labeled_loss: nn.Module,
        student_loss: nn.Module,
        ramp: Schedule,
        threshold: float = 0.0,
        feedback: float = 2.0,
        teacher_consistency: float = 2.0,
        sizes: SizeOffsets | None = None,
        hold_borders: bool = False,
    ) -> None:
        super().__init__()
        self.learner, self.strong_view, self.ramp, self.sizes = learner, strong_view, ramp, sizes
        self.labeled_loss, self.student_loss, self.pseudo_labels = labeled_loss, student_loss, PseudoLabels(threshold)
        self.hold_borders = as_flag(hold_borders, "hold_borders")
        self.feedback = as_number(feedback, "feedback")
        self.teacher_consistency = as_number(teacher_consistency, "teacher_consistency")

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().start(network, device, dtype)
        if self.sizes:
            self.sizes.start(device)

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        strong, pseudo = self.strong_view(batch.unlabeled, self.teach(batch))

        pseudo_loss = self.student_loss(*self.learner(strong), pseudo)  # eq. 1
        pseudo_gradient = self.learner.gradient(pseudo_loss)
        labeled_loss = self.labeled_loss(*self.learner(batch.image), batch.label)  # eq. 5
        labeled_gradient = self.learner.gradient(labeled_loss)

        h = cosine(labeled_gradient, pseudo_gradient)  # eq. 3
        weight = self.ramp(clock) * (self.teacher_consistency + self.feedback * h).clamp(min=0)  # eq. 2 and 4
        self.learner.step(weighted_sum(labeled_gradient, pseudo_gradient, weight), clock)  # eq. 6
        return {"loss": labeled_loss + weight * pseudo_loss, "labeled": labeled_loss, "pseudo": pseudo_loss, "h": h}

    @torch.no_grad()
    def teach(self, batch: Batch) -> Tensor:
        """The pseudo labels of the weak view."""
        (logits,) = self.learner(batch.unlabeled)
        if self.sizes and batch.found is not None:
            logits = self.sizes.correct(logits)
            self.sizes.follow(self.sizes(logits, batch.found))
        pseudo = self.pseudo_labels(logits)
        if self.hold_borders and batch.found is not None:
            pseudo = torch.where((pseudo > 0) & (batch.found > 0), batch.found, pseudo)
        return batch.without_strays(pseudo)

    @property
    def product(self) -> nn.Module:
        return self.learner.network
