import torch
from torch import Tensor, nn

from ..learner import Learner, dot
from ..losses import PseudoLabels, SegmentationLoss
from ..runtime.errors import InputError
from ..schedules import Clock
from ..transforms.batch import voxel_ids
from .method import Batch, Method


class Stamp(Method):
    """Meta pseudo labels: Algorithm 1 of Hasan and Linte, MIUA 2022.

    The student learns the teacher's pseudo labels on a strong view. The feedback h is, to first order, how much that
    step lowered the student's loss on labelled patches. The teacher makes its pseudo labels likelier if h is positive,
    and less likely if it is negative.

    Args:
        strong_view: a batch transform. Whatever moves the image moves the pseudo labels too.
        feedback: the weight on the teacher's feedback term; 1 in the paper.
        teacher_consistency: the weight with which the teacher learns the strong view too; 0 in the paper.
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
        feedback: float = 1.0,
        teacher_consistency: float = 0.0,
        deliver: str = "student",
    ) -> None:
        super().__init__()
        if deliver not in ("student", "teacher"):
            raise InputError(f"deliver must be student or teacher, not {deliver!r}.")
        self.teacher, self.student, self.strong_view = teacher, student, strong_view
        self.labeled_loss, self.student_loss, self.cross_entropy = labeled_loss, student_loss, SegmentationLoss()
        self.pseudo_labels = PseudoLabels(threshold)
        self.feedback, self.teacher_consistency, self.deliver = feedback, teacher_consistency, deliver

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        weak = batch.unlabeled
        assert weak is not None
        strong, source = self.strong_view(weak, voxel_ids(weak))
        on_labeled, on_weak, *on_strong = self.teacher(batch.image, weak, *[strong] * bool(self.teacher_consistency))
        pseudo = self.pseudo_labels(on_weak)
        strong_pseudo = pseudo.flatten()[source]

        student_loss = self.student_loss(*self.student(strong), strong_pseudo)  # eq. 1
        pseudo_gradient = self.student.descend(student_loss, clock)  # eq. 2
        student_labeled = self.labeled_loss(*self.student(batch.image), batch.label)
        h = self.student.rate * dot(self.student.gradient(student_labeled), pseudo_gradient)  # eq. 3

        terms = {
            "teacher_feedback": self.feedback * h * self.cross_entropy(on_weak, pseudo),  # eq. 4
            "teacher_labeled": self.labeled_loss(on_labeled, batch.label),  # eq. 5
        }
        if on_strong:
            terms["teacher_strong"] = self.teacher_consistency * self.student_loss(*on_strong, strong_pseudo)
        loss = torch.stack(list(terms.values())).sum()
        self.teacher.descend(loss, clock)  # eq. 6
        return {"loss": loss, **terms, "student_pseudo": student_loss, "student_labeled": student_labeled, "h": h}

    @property
    def product(self) -> nn.Module:
        return (self.student if self.deliver == "student" else self.teacher).network
