import torch
from torch import Tensor, nn

from ..learner import Learner, weighted_sum
from ..losses import PseudoLabels, SegmentationLoss
from ..runtime.errors import InputError
from ..runtime.side_stream import SideStream
from ..schedules import Clock
from .class_feedback import ClassFeedback
from .feedback import GradientFeedback
from .method import Batch, Method, as_role


class Stamp(Method):
    """Meta pseudo labels: Algorithm 1 of Hasan and Linte, MIUA 2022.

    The student learns the teacher's pseudo labels on a strong view. The feedback h is, to first order, how much that
    step lowered the student's loss on labelled patches. The teacher makes its pseudo labels likelier if h is positive,
    and less likely if it is negative.

    Args:
        strong_view: a batch transform. Whatever moves the image moves the pseudo labels too.
        feedback: the factor on h, which is 1 in the paper; or a `ClassFeedback`, which takes the place of h.
        teacher_consistency: 0 in the paper. Above 0, the teacher learns its pseudo labels on the strong view, as the
            student does, with this weight plus h.
        deliver: `student`, as in the paper, or `teacher`.
    """

    def __init__(
        self,
        teacher: Learner,
        student: Learner,
        strong_view: nn.Module,
        labeled_loss: nn.Module,
        student_loss: nn.Module,
        threshold: float = 0.5,
        feedback: float | ClassFeedback = 1.0,
        teacher_consistency: float = 0.0,
        deliver: str = "student",
    ) -> None:
        super().__init__()
        self.teacher, self.student, self.strong_view = teacher, student, strong_view
        self.labeled_loss, self.student_loss, self.cross_entropy = labeled_loss, student_loss, SegmentationLoss()
        self.pseudo_labels = PseudoLabels(threshold)
        self.teacher_consistency, self.deliver = teacher_consistency, as_role(deliver)
        self.feedback = feedback if isinstance(feedback, ClassFeedback) else GradientFeedback(_as_factor(feedback))

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().start(network, device, dtype)
        self.feedback.start(device)
        self.side = SideStream(device)

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        weak = batch.unlabeled
        assert weak is not None
        pseudo = batch.without_strays(self.pseudo_labels(self.feedback.correct(self.teacher.predict(weak))))
        strong, strong_pseudo = self.strong_view(weak, pseudo)

        with self.side.fork():
            student_loss = self.student_loss(*self.student(strong), strong_pseudo)  # eq. 1
            followed = self.student.descend(student_loss, clock)  # eq. 2
            with self.student.examined():
                report = self.feedback.examine(self.student, batch, self.labeled_loss, followed)  # eq. 3

        own_loss = self._own_loss((weak, pseudo), (strong, strong_pseudo))
        own_gradient = self.teacher.gradient(own_loss)  # taken before h is known, and weighted after
        labeled_loss = self.labeled_loss(*self.teacher(batch.image), batch.label)  # eq. 5
        labeled_gradient = self.teacher.gradient(labeled_loss)
        self.side.join()
        weight = self.teacher_consistency + report.weight  # eq. 4
        self.teacher.step(weighted_sum(labeled_gradient, own_gradient, weight), clock)  # eq. 6

        terms = {"teacher_labeled": labeled_loss, "teacher_pseudo": weight * own_loss}
        student_terms = {"student_pseudo": student_loss, "student_labeled": report.loss}
        return {"loss": labeled_loss + terms["teacher_pseudo"], **terms, **student_terms, **report.logged}

    def _own_loss(self, weak: tuple[Tensor, Tensor], strong: tuple[Tensor, Tensor]) -> Tensor:
        """The teacher's, on its own pseudo labels of a view."""
        loss, (view, pseudo) = (self.student_loss, strong) if self.teacher_consistency else (self.cross_entropy, weak)
        return loss(*self.teacher(view), pseudo)

    @property
    def product(self) -> nn.Module:
        return (self.student if self.deliver == "student" else self.teacher).network


def _as_factor(feedback: float) -> float:
    try:
        return float(feedback)  # YAML's 1e-3 is text
    except (TypeError, ValueError):
        raise InputError(f"feedback must be a number or a ClassFeedback, not {feedback!r}.") from None
