"""STAMP's feedback, through the methods' own steps, in float64."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from common.learner import Learner
from common.losses import SegmentationLoss
from common.methods import Batch, ClassFeedback, SelfStamp, SizeOffsets, Stamp, Supervised
from common.networks import VNet
from common.schedules import RunRamp
from common.transforms import Chain, CutMix
from tests.helpers import clock, refusal

CPU = torch.device("cpu")


class Dimmed(nn.Module):
    def forward(self, image, label):
        return image / 2, label


def learner(rate):
    return Learner(partial(torch.optim.SGD, lr=rate), lambda clock: torch.ones_like(clock.step))


def voxel_classifier(slope):
    """Calls a voxel foreground if it is bright, for a positive slope."""
    network = nn.Conv3d(1, 2, 1).double()
    network.weight.data = torch.tensor([-slope, slope]).double().view(2, 1, 1, 1, 1)
    network.bias.data.zero_()
    return network


def stamp(teacher, student, student_rate=1e-2, teacher_rate=1.0, **options):
    parts = {
        "strong_view": Chain(),
        "labeled_loss": SegmentationLoss(),
        "student_loss": SegmentationLoss(squared_error=1),
    }
    method = Stamp(learner(teacher_rate), learner(student_rate), **parts | options)
    method.start(teacher, CPU)
    method.student.start(student, CPU)
    return method


@pytest.fixture
def batch():
    image, unlabeled = torch.randn(2, 2, 1, 32, 32, 32).double()
    return Batch(image, (image[:, 0] > 0).long(), unlabeled)


@pytest.mark.parametrize("classes", [2, 4])
def test_h_is_the_fall_in_the_students_labelled_loss(batch, classes):
    teacher, student = (VNet(1, classes, widths=[4] * 5, dropout=0).double() for _ in range(2))
    method = stamp(teacher, student, student_rate=1e-7, threshold=0, strong_view=CutMix())
    before = cross_entropy(student(batch.image), batch.label)
    h = method.step(batch, clock())["h"]
    after = cross_entropy(method.student.network(batch.image), batch.label)
    assert h.item() == pytest.approx((before - after).item(), rel=1e-3, abs=0)


@pytest.mark.parametrize(("slope", "sign"), [(1.0, 1), (-1.0, -1)], ids=["good", "inverted"])
def test_feedback_makes_good_pseudo_labels_likelier_and_inverted_ones_less_so(batch, slope, sign):
    teacher = voxel_classifier(slope)
    pseudo = teacher(batch.unlabeled).argmax(1)
    losses = {}
    for feedback in (0, 1):
        method = stamp(teacher, voxel_classifier(0.1), teacher_rate=0.1, feedback=feedback)
        assert sign * method.step(batch, clock())["h"] > 0
        losses[feedback] = cross_entropy(method.teacher.network(batch.unlabeled), pseudo)
    assert sign * (losses[0] - losses[1]) > 0


def test_a_student_that_does_not_move_gives_no_feedback(batch):
    assert stamp(voxel_classifier(1.0), voxel_classifier(0.1), student_rate=0.0).step(batch, clock())["h"] == 0


@pytest.mark.parametrize("consistency", [0, 0.5])
def test_the_teachers_update_is_equation_6(batch, consistency):
    teacher = voxel_classifier(0.7)
    options = {"teacher_consistency": consistency, "strong_view": Dimmed(), "student_loss": SegmentationLoss()}
    method = stamp(teacher, voxel_classifier(0.1), student_rate=0.5, teacher_rate=0.25, **options)
    h = method.step(batch, clock())["h"]
    own = cross_entropy(teacher(batch.unlabeled / (2 if consistency else 1)), teacher(batch.unlabeled).argmax(1))
    ((consistency + h) * own + cross_entropy(teacher(batch.image), batch.label)).backward()
    expected = teacher.weight - 0.25 * teacher.weight.grad
    torch.testing.assert_close(method.teacher.network.weight, expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize("term", ["cross_entropy", "dice", "squared_error"])
def test_each_of_the_students_terms_moves_it(batch, term):
    student = voxel_classifier(0.1)
    method = stamp(voxel_classifier(1.0), student, student_loss=SegmentationLoss(**{"cross_entropy": 0, term: 1}))
    method.step(batch, clock())
    assert method.student.network.weight[1] > student.weight[1]


def test_pseudo_labels_move_with_the_strong_view(batch):
    confident = voxel_classifier(1e4)
    method = stamp(confident, deepcopy(confident), strong_view=CutMix())
    assert method.step(batch, clock())["student_pseudo"] < 1e-3


def test_nothing_above_the_threshold_leaves_the_student_unchanged(batch):
    student = voxel_classifier(0.1)
    method = stamp(voxel_classifier(0.01), student, threshold=0.99, student_loss=SegmentationLoss(1, 1, 1))
    assert all(value.isfinite() for value in method.step(batch, clock()).values())
    assert torch.equal(method.student.network.weight, student.weight)


def misjudging(shift):
    """Three classes by brightness: dark is 1, bright is 2. A positive shift makes class 2 too large."""
    network = nn.Conv3d(1, 3, 1).double()
    network.weight.data = torch.tensor([0, -3, 3]).double().view(3, 1, 1, 1, 1)
    network.bias.data = torch.tensor([0, -3, -3 + shift]).double()
    return network


@pytest.mark.parametrize("shift", [-2.0, 2.0], ids=["fading", "growing"])
def test_class_feedback_finds_the_offset_that_undoes_a_teachers_bias(shift):
    image, unlabeled = torch.randn(2, 2, 1, 16, 16, 16).double()
    batch, feedback = Batch(image, misjudging(0)(image).argmax(1), unlabeled), ClassFeedback(3, slack=0)
    method = stamp(misjudging(shift), misjudging(shift), 1, 0, feedback=feedback, teacher_consistency=1, threshold=0)
    for _ in range(300):
        outputs = method.step(batch, clock())
    assert (outputs["offset_1"].item(), outputs["offset_2"].item()) == pytest.approx((0, -shift), abs=0.25)
    assert feedback.offsets[0] == 0 and (method.student.network(image).argmax(1) == batch.label).double().mean() > 0.98


def test_class_feedback_is_bounded_ignores_absent_structures_and_is_saved_with_the_method():
    feedback, resumed = ClassFeedback(4, rate=1), ClassFeedback(4)
    for _ in range(9):
        feedback.follow(torch.tensor([[1e4, 0, 0], [0, 1e4, 0]]))
    assert feedback.offsets.tolist() == [0, -4, 4, 0]
    saved = stamp(misjudging(0), misjudging(0), feedback=resumed).state_dict() | {"feedback.offsets": feedback.offsets}
    stamp(misjudging(0), misjudging(0), feedback=resumed).load_state_dict(saved)
    assert resumed.offsets.tolist() == [0, -4, 4, 0]


def test_feedback_typed_as_text_is_a_number_or_refused_at_once():
    assert stamp(misjudging(0), misjudging(0), feedback="1e-3").feedback.factor == 0.001
    assert "must be a number" in refusal(stamp, misjudging(0), misjudging(0), feedback="abc")


def test_the_teacher_labels_without_dropout_and_the_students_examination_leaves_no_trace(batch):
    teacher, student = (VNet(1, 2, widths=[4] * 5, dropout=dropout).double() for dropout in (0.5, 0))
    method = stamp(teacher, student, student_rate=0.0, threshold=0, student_loss=SegmentationLoss())
    expected = cross_entropy(student(batch.unlabeled), teacher.eval()(batch.unlabeled).argmax(1))
    assert method.step(batch, clock())["student_pseudo"].item() == pytest.approx(expected.item())
    torch.testing.assert_close(method.student.network.state_dict(), student.state_dict())
    assert method.teacher.network.training


def self_stamp(network, ramp=lambda clock: 1, **options):
    method = SelfStamp(learner(0.25), Dimmed(), SegmentationLoss(), SegmentationLoss(), ramp, **options)
    method.start(network, CPU)
    return method


def flat_gradient(network, image, label):
    parts = torch.autograd.grad(cross_entropy(network(image), label), list(network.parameters()))
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.parametrize(("slope", "sign"), [(0.7, 1), (-0.7, -1)], ids=["good", "inverted"])
@pytest.mark.parametrize("feedback", [0, 0.5, 5])
def test_one_network_weighs_its_pseudo_labels_by_what_they_do_for_the_true_ones(batch, slope, sign, feedback):
    network = voxel_classifier(slope)
    method = self_stamp(network, feedback=feedback, teacher_consistency=1)
    h = method.step(batch, clock())["h"]
    labeled = flat_gradient(network, batch.image, batch.label)
    pseudo = flat_gradient(network, batch.unlabeled / 2, network(batch.unlabeled).argmax(1))
    assert sign * h > 0.9 and h.item() == pytest.approx(torch.cosine_similarity(labeled, pseudo, 0).item())
    before, after = (nn.utils.parameters_to_vector(each.parameters()) for each in (network, method.product))
    torch.testing.assert_close(before - after, 0.25 * (labeled + max(0, 1 + feedback * h) * pseudo))


def test_a_network_that_has_had_few_steps_learns_only_the_true_labels(batch):
    network, ramp = voxel_classifier(-0.7), RunRamp(200, 500)
    method, supervised = self_stamp(network, ramp, feedback=0), Supervised(learner(0.25), SegmentationLoss())
    supervised.start(network, CPU)
    for each in (method, supervised):
        each.step(batch, replace(clock(79, 80), before=120))
    assert torch.equal(method.product.weight, supervised.product.weight)
    assert [ramp(replace(clock(step, 900), before=300)).item() for step in (50, 200, 899)] == [0.5, 1, 1]


def test_the_surroundings_are_learnt_as_background_whatever_the_teacher_sees(batch):
    batch = batch._replace(found=torch.full_like(batch.label, -1))
    network = voxel_classifier(3.0)
    expected = cross_entropy(network(batch.unlabeled / 2), torch.zeros_like(batch.label))
    assert self_stamp(network).step(batch, clock())["pseudo"].item() == pytest.approx(expected.item())


@pytest.mark.parametrize("shift", [-1, 1])
def test_pseudo_labels_are_held_to_the_sizes_that_were_found_before(shift):
    unlabeled = torch.randn(2, 1, 12, 12, 12).double()
    batch = Batch(None, None, unlabeled, misjudging(0)(unlabeled).argmax(1))
    held, free = (self_stamp(misjudging(shift), sizes=sizes) for sizes in (SizeOffsets(3), None))
    *_, pseudo = (held.teach(batch) for _ in range(300))
    assert (pseudo != batch.found).float().mean() < 0.01 < 0.05 < (free.teach(batch) != batch.found).float().mean()


@pytest.mark.parametrize(("hold_borders", "expected"), [(True, [2, 1, 0, 1, 0]), (False, [1, 2, 0, 1, 0])])
def test_the_teacher_moves_outlines_but_not_a_held_border_between_structures(hold_borders, expected):
    network = nn.Conv1d(3, 3, 1, bias=False)
    network.weight.data = torch.eye(3)[..., None]
    seen, found = torch.tensor([[1, 2, 0, 1, 2]]), torch.tensor([[2, 1, 1, 0, -1]], dtype=torch.int8)
    batch = Batch(None, None, torch.eye(3)[seen].mT, found)
    assert self_stamp(network, hold_borders=hold_borders).teach(batch).tolist() == [expected]
