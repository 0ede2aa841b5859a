"""What holds for every method of both bundles, each trained once from its real config."""

import shutil
from itertools import chain
from types import SimpleNamespace

import pytest
import torch
from ignite.engine import Events

from common.engine.events import StageEvents
from common.learner import AveragedTeacher, Learner
from common.phantoms import write_dataset
from common.workflows.evaluation import evaluate
from common.workflows.prediction import predict
from tests.helpers import BUNDLES, ERANET, STAMP, clock, same_weights, train, workflow
from tests.methods.overlays import SMALLEST, ball, boxes, started

AVERAGING, META = {"labeled", "unlabeled"}, {"teacher_pseudo", "teacher_labeled", "student_pseudo"}
SELF_TAUGHT = {"labeled", "pseudo"}
TERMS_BY_LEARNER = {
    (STAMP, "sassnet"): {"learner": ["labeled", "distance", "adversarial"], "discriminator": ["discriminator"]},
    (ERANET, "advchain"): {"learner": ["labeled", "consistency"]},
    (ERANET, "ctct"): {
        "learner": ["labeled", "unlabeled"],
        "transformer": ["transformer_labeled", "transformer_unlabeled"],
    },
    (ERANET, "cld"): {"learner": ["labeled", "pseudo"], "peer": ["peer_labeled", "peer_pseudo"]},
    (ERANET, "scp_net"): {"learner": ["labeled", "self_aware", "cross_sample"]},
}
TERMS = {
    (STAMP, "default"): SELF_TAUGHT,
    (STAMP, "algorithm_1"): META,
    (ERANET, "default"): AVERAGING | {"prototype"},
    **{method: {*chain(*terms.values())} for method, terms in TERMS_BY_LEARNER.items()},
    **{(bundle, name): AVERAGING for bundle in BUNDLES for name in ("mean_teacher", "ua_mt", "cutmix_teacher")},
    **{(bundle, "rlsss"): META for bundle in BUNDLES},
    **{(bundle, name): {"loss"} for bundle in BUNDLES for name in ("labels_only", "self_training")},
}
STEPS = 90
OPTIONS = SMALLEST | {"max_steps": STEPS, "learning_rate": 0.03, "network_def#widths": [8, 16]}


@pytest.fixture(scope="module")
def balls(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("balls"), ball, {"ball": 1}, labeled=2, unlabeled=2, test=2)


@pytest.fixture(scope="module", params=TERMS, ids="-".join)
def trained(request, balls, tmp_path_factory):
    """A run on phantoms, with its stages still live, and a copy of its folder from a few steps earlier."""
    bundle, name = request.param
    folder, overlays = tmp_path_factory.mktemp(name), [f"methods/{name}.yaml"] * (name != "default")
    options = OPTIONS | ({"stages#1#method#make_discriminator#width": 4} if name == "sassnet" else {})
    trainer = workflow(bundle, balls, folder / "run", *overlays, **options).trainer
    stages = []
    trainer.add_event_handler(StageEvents.STAGE_STARTED, lambda: stages.append(trainer.current))

    @trainer.on(Events.ITERATION_COMPLETED(once=STEPS - 3))
    def interrupt():
        trainer.current.save_checkpoint()
        shutil.copytree(folder / "run", folder / "interrupted")

    trainer.run()
    for stage in stages:
        stage.clock.step.fill_(stage.steps // 2)
    return SimpleNamespace(
        bundle=bundle, overlays=overlays, options=options, folder=folder, stages=stages, terms=TERMS[request.param]
    )


def learners(stage):
    return [part for part in stage.stage.method.children() if isinstance(part, Learner)]


def weights(copy):
    return {name: tensor.clone() for name, tensor in copy.network.state_dict().items() if tensor.is_floating_point()}


def test_it_learns_the_phantoms(trained, balls):
    masks = predict(trained.folder / "run", balls, trained.folder / "masks")
    assert evaluate(masks, balls).mean_dice > 0.75


def test_it_resumes_exactly(trained, balls):
    resumed = train(trained.bundle, balls, trained.folder / "interrupted", *trained.overlays, **trained.options)
    assert same_weights(resumed, trained.folder / "run")


@pytest.mark.parametrize(("bundle", "name"), TERMS_BY_LEARNER)
def test_a_step_in_bfloat16_on_partial_labels_leaves_every_weight_finite(bundle, name):
    method, batch = started(bundle, name, torch.bfloat16), boxes(3 if bundle == STAMP else 2)
    for drawn in (torch.arange(16) == 8, torch.zeros(16, dtype=torch.bool)):
        scalars = method.step(batch._replace(label=batch.label.where(drawn, -1)), clock(50))
        assert all(tensor.isfinite().all() for tensor in (*scalars.values(), *method.parameters(), *method.buffers()))


def gradient(learner, loss):
    return torch.autograd.grad(loss, learner.weights, retain_graph=True, materialize_grads=True)


def hold_still(monkeypatch):
    """Keep the weights and the graphs. Returns the gradient that each learner is told to follow."""
    followed = {}

    def step(learner, gradient, clock):
        followed[learner] = gradient
        learner.rate.fill_(0.01)

    monkeypatch.setattr(Learner, "step", step)
    monkeypatch.setattr(Learner, "gradient", gradient)
    return followed


def test_each_loss_term_has_a_gradient(trained, monkeypatch):
    hold_still(monkeypatch)
    with_gradient = set()
    for stage in trained.stages:
        for name, term in stage.step().items():
            if term.requires_grad:
                sizes = [part.abs().sum() for learner in learners(stage) for part in gradient(learner, term)]
                assert 0 < sum(sizes) < torch.inf, name
                with_gradient.add(name)
    assert trained.terms <= with_gradient


@pytest.mark.parametrize(("bundle", "name"), TERMS_BY_LEARNER)
def test_each_learner_descends_the_sum_of_its_own_terms(bundle, name, monkeypatch):
    method, followed = started(bundle, name), hold_still(monkeypatch)
    terms = method.step(boxes(3 if bundle == STAMP else 2), clock(99))
    for role, names in TERMS_BY_LEARNER[bundle, name].items():
        learner = getattr(method, role)
        expected = gradient(learner, sum(terms[name] for name in names))
        torch.testing.assert_close(list(followed[learner]), list(expected), rtol=1e-4, atol=1e-7)


def test_its_teacher_moves_as_defined(trained, monkeypatch):
    taught = [stage for stage in trained.stages if hasattr(stage.stage.method, "teacher")]
    assert bool(taught) == (trained.terms in (AVERAGING, AVERAGING | {"prototype"}, META))
    for stage in taught:
        teacher, student = stage.stage.method.teacher, stage.stage.method.student
        stage.clock.step.fill_(500 if isinstance(teacher, AveragedTeacher) else 10)
        before, _, after = weights(teacher), stage.step(), weights(teacher)
        assert not torch.equal(before["head.weight"], after["head.weight"])
        if isinstance(teacher, AveragedTeacher):
            decay, learnt = teacher.decay, weights(student)
            torch.testing.assert_close(after, {key: decay * before[key] + (1 - decay) * learnt[key] for key in after})
        else:
            followed, terms = hold_still(monkeypatch), stage.step()
            own = sum(term for name, term in terms.items() if name.startswith("teacher_"))
            torch.testing.assert_close(list(followed[teacher]), list(gradient(teacher, own)), rtol=1e-3, atol=1e-5)
            assert terms["h"] != 0 and terms["teacher_pseudo"] != 0
