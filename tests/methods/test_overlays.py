"""Each overlay changes what it says, over every base recipe. tests/engine/test_capturable_step.py runs them all."""

from functools import cache

import pytest
import torch

from common import methods, transforms
from common.engine.stage import share_steps
from common.methods.feedback import GradientFeedback
from common.workflows.self_training import Labelling
from tests.helpers import BUNDLES, ERANET, STAMP
from tests.methods.overlays import overlays_of, parsed


def stages(parser):
    return [stage for stage in parser.get_parsed_content("stages") if getattr(stage, "share", 0)]


def kinds(module):
    return {type(part) for part in module.modules()}


def settings(part):
    """Every value that a module was given, down through its own parts."""
    if isinstance(part, torch.Tensor):
        return part.tolist()
    if not hasattr(part, "__dict__"):
        return part
    own = {key: value for key, value in vars(part).items() if not key.startswith("_")}
    inner = vars(part).get("_modules", {}) | vars(part).get("_buffers", {})
    return {"class": type(part)} | {key: settings(value) for key, value in (own | inner).items()}


def test_settings_tell_two_strengths_of_one_augmentation_apart():
    weak, same, strong = (transforms.Chain([transforms.Noise(most)]) for most in (0.1, 0.1, 0.2))
    assert settings(weak) == settings(same) != settings(strong)


def patches_a_step(stage):
    return stage.labeled.batch_size + (stage.unlabeled.batch_size if stage.unlabeled else 0)


def learning_from_both(parser):
    return next(stage for stage in stages(parser) if stage.unlabeled)


def labels_only(ours, base):
    (stage,), other = stages(ours), learning_from_both(base)
    assert type(stage.method) is methods.Supervised and stage.unlabeled is None and not hasattr(stage, "pseudo_labels")
    assert patches_a_step(stage) == patches_a_step(other)
    assert settings(stage.labeled) | {"batch_size": 0} == settings(other.labeled) | {"batch_size": 0}


def ending_in(kind, *parts):
    def check(ours, base):
        *before, stage = stages(ours)
        assert all(type(each.method) is methods.Supervised for each in before)
        assert type(stage.method) is kind and set(parts) <= kinds(stage.method)
        assert patches_a_step(stage) == patches_a_step(learning_from_both(base))

    return check


def ua_mt(ours, base):
    ending_in(methods.UncertaintyAwareMeanTeacher, transforms.ClippedNoise)(ours, base)
    assert ours["network_def::dropout"] > 0


def sassnet(ours, base):
    ending_in(methods.SassNet)(ours, base)
    stage = stages(ours)[-1]
    assert stage.unlabeled.transform is stage.labeled.transform


def after_pretraining(kind):
    def check(ours, base):
        ending_in(kind)(ours, base)
        pretraining, stage, ending = ours.get_parsed_content("stages")
        shares = [each.share for each in base.get_parsed_content("stages") if hasattr(each, "share")]
        assert [pretraining.share, stage.share, ending.share] == [shares[0], sum(shares[1:-1]), shares[-1]]

    return check


def rlsss(ours, base):
    first, second = stages(ours)
    assert (type(first.method), type(second.method)) == (methods.Supervised, methods.Rlsss)


def self_training(ours, base):
    first, second = stages(ours)
    assert type(first.method) is type(second.method) is methods.Supervised
    assert type(second.pseudo_labels) is Labelling and second.pseudo_labels.source is first


def no_feedback(ours, base):
    none = (0, GradientFeedback(0))
    assert learning_from_both(ours).method.feedback in none and learning_from_both(base).method.feedback not in none


def algorithm_1(ours, base):
    method = learning_from_both(ours).method
    assert (type(method), method.feedback, method.deliver) == (methods.Stamp, GradientFeedback(1), "student")
    assert ours["network_def"] == base["network_def"]


@pytest.mark.parametrize("name", ["mean_teacher", "ua_mt", "cutmix_teacher", "sassnet"])
def test_stamps_baselines_get_the_same_pretraining_as_its_default(name):
    for size in ((), ("cpu",)):
        ours, base = (share_steps(4000, stages(parsed(STAMP, *size, *more))) for more in ([f"methods/{name}"], []))
        assert ours == base


@pytest.mark.parametrize("name", ["mean_teacher", "ua_mt", "cutmix_teacher"])
def test_eranets_baselines_get_the_same_pretraining_as_its_default(name):
    ours, base = (stages(parsed(ERANET, *more)) for more in ([f"methods/{name}"], []))
    assert ours[0].name == "pretrain"
    assert share_steps(4000, ours)[0] == pytest.approx(share_steps(4000, base)[0], abs=1)


@pytest.mark.parametrize(("steps", "pretraining"), [(90, 54), (1500, 900), (5000, 1001), (8000, 1001), (16000, 2001)])
def test_a_short_stamp_run_keeps_enough_pretraining(steps, pretraining):
    assert share_steps(steps, stages(parsed(STAMP)))[0] == pretraining


def no_pretraining(ours, base):
    assert [stage.name for stage in stages(ours)] == [stage.name for stage in stages(base)[1:]]


def no_augmentation(ours, base):
    stage, image = learning_from_both(ours), torch.randn(2, 1, 16, 16, 16)
    assert stage.method.strong_view(image, image[:, 0])[0] is image
    for sampler in (stage.labeled, stage.unlabeled):
        assert not (sampler.affine.rotate or sampler.affine.flip or sampler.affine.scale or sampler.affine.elastic)
        assert sampler.transform is None or sampler.transform(image)[0] is image


def no_era(ours, base):
    def erased(parser):
        views = [view for stage in stages(parser) for view in (*stage.labeled.modules(), *stage.method.modules())]
        return {view.classes for view in views if isinstance(view, transforms.EdgeReplacement)}

    assert (erased(ours), erased(base)) == ({()}, {(1,)})


def no_pca(ours, base):
    assert learning_from_both(ours).method.prototype_loss is None is not learning_from_both(base).method.prototype_loss


def no_cst(ours, base):
    *_, first, second = stages(ours)
    assert type(second.pseudo_labels) is Labelling and second.pseudo_labels.source is first
    assert first.share / second.share == stages(base)[-3].share / sum(stage.share for stage in stages(base)[-2:])


def threshold(value):
    def check(ours, base):
        found, usual = (stages(parser)[-2].pseudo_labels.selector.threshold for parser in (ours, base))
        assert found == value != usual

    return check


def in_place_of_era(*parts):
    def check(ours, base):
        view, (*_, u1, u3, _) = ours.get_parsed_content("edge_replacement"), stages(ours)
        assert set(parts) <= kinds(view)
        for user in (u1.labeled, u1.method, u3.labeled):
            assert view in user.modules() and transforms.EdgeReplacement not in kinds(user)

    return check


BASELINES = {
    "labels_only": labels_only,
    "mean_teacher": ending_in(methods.SoftMeanTeacher, transforms.ClippedNoise),
    "ua_mt": ua_mt,
    "rlsss": rlsss,
    "self_training": self_training,
    "cutmix_teacher": ending_in(methods.MeanTeacher, transforms.CutMix, transforms.Jitter),
}
CHECKS = {
    STAMP: BASELINES
    | {check.__name__: check for check in (sassnet, algorithm_1, no_feedback, no_pretraining, no_augmentation)},
    ERANET: BASELINES
    | {
        "advchain": after_pretraining(methods.AdvChain),
        "ctct": after_pretraining(methods.Ctct),
        "cld": after_pretraining(methods.Cld),
        "scp_net": after_pretraining(methods.ScpNet),
    }
    | {check.__name__: check for check in (no_era, no_pca, no_cst)}
    | {f"cst_{percent}": threshold(percent / 100) for percent in (50, 60, 100)}
    | {
        "blur_jitter": in_place_of_era(transforms.Blur, transforms.Jitter),
        "mixup": in_place_of_era(transforms.Mixup),
        "cutmix": in_place_of_era(transforms.CutMix),
        "copy_paste": in_place_of_era(transforms.CopyPaste),
    },
}


@cache
def base_recipe(bundle, *overlays):
    return parsed(bundle, *overlays)


@pytest.mark.parametrize(("bundle", "name"), [(bundle, name) for bundle in BUNDLES for name in overlays_of(bundle)])
def test_an_overlay_changes_what_it_says_and_not_the_length_or_the_post_processing(bundle, name):
    for overlays in ((), ("cpu",), ("paper",), ("demo",)):
        ours, base = parsed(bundle, *overlays, f"methods/{name}"), base_recipe(bundle, *overlays)
        CHECKS[bundle][name](ours, base)
        for key in ("max_steps", "preprocessing", "inferer", "postprocessing"):
            assert ours[key] == base[key]
