"""The values that the papers give, and the parts that the two bundles share."""

import pytest
import torch

from common import methods, transforms
from common.engine.stage import labellers_before, share_steps
from common.methods.feedback import GradientFeedback
from common.workflows.self_training import Relabel, Select
from tests.helpers import BUNDLES, ERANET, STAMP, clock
from tests.methods.overlays import config, parsed
from tests.methods.test_overlays import kinds, stages


@pytest.mark.parametrize("beneath", [(), ("cpu",)])
def test_stamps_paper_recipe(beneath):
    paper = parsed(STAMP, *beneath, "paper")
    assert paper["method"] == config(STAMP, "methods/algorithm_1")["method"]
    assert sum(each.numel() for each in paper.get_parsed_content("network_def").parameters()) // 10**5 == 94
    _, meta_train = both = stages(paper)
    method, optimizer = meta_train.method, paper.get_parsed_content("optimizer")
    assert share_steps(paper["max_steps"], both) == [6000, 6000] and paper["patch_size"] == [112, 112, 80]
    assert (meta_train.labeled.batch_size, meta_train.unlabeled.batch_size) == (2, 2)
    assert (optimizer.func, optimizer.keywords) == (
        torch.optim.SGD,
        {"lr": 0.01, "momentum": 0.9, "weight_decay": 1e-4},
    )
    rates = [method.student.schedule(clock(step, 6000)).item() for step in (2499, 2500, 5000)]
    assert rates == pytest.approx([1, 0.1, 0.01])
    assert (method.feedback, method.teacher_consistency, method.deliver) == (GradientFeedback(1), 0, "student")
    assert paper["method::threshold"] == paper["network_def::dropout"] == 0.5 and not paper["network_def::folded"]
    assert transforms.Cutout in kinds(method.strong_view) and transforms.CutMix not in kinds(method.strong_view)


def test_eranets_paper_recipe():
    paper = parsed(ERANET, "paper")
    u1, u3, u4 = stages(paper)
    optimizer = paper.get_parsed_content("optimizer")
    assert (paper["patch_size"], paper["network_def::widths"]) == ([256, 256], [64, 128, 256, 512, 1024])
    assert (optimizer.func, optimizer.keywords, u1.labeled.batch_size) == (torch.optim.Adam, {"lr": 0.01}, 4)
    assert (type(u1.method), u1.method.teacher.decay, u1.snapshots) == (methods.MeanTeacher, 0.99, 5)
    assert u1.method.prototype_weight(clock(100, 100)) == pytest.approx(0.1)
    assert u3.fresh and u4.fresh and u3.pseudo_labels.selector.threshold == 0.8
    assert [transforms.EdgeReplacement in kinds(stage.labeled) for stage in (u1, u3, u4)] == [True, True, False]


def test_eranets_stages_list_its_whole_algorithm_and_a_shorter_list_means_the_same():
    listed = parsed(ERANET).get_parsed_content("stages")
    assert [each.name for each in listed] == ["pretrain", "u1", "select", "u3", "relabel", "u4", "finetune"]
    for entries in (listed, stages(parsed(ERANET))):
        before = {name: list(map(type, each)) for name, each in labellers_before(entries).items()}
        assert before == {"pretrain": [], "u1": [], "u3": [Select], "u4": [Relabel]}


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("train", ["start_model", "start_plan", "shared_plan", "started", "network", "intensity_changes", "optimizer"]),
        ("train", ["learner", "validate", "initialize", "training", "run", "device", "cache_dir", "bundle_root"]),
        ("inference", ["weights", "network", "dataset", "initialize", "inference", "run", "probabilities"]),
        ("evaluate", None),
        ("multi_gpu_train", None),
    ],
)
def test_the_bundles_share_these_sections(name, keys):
    first, second = (config(bundle, name) for bundle in BUNDLES)
    assert [key for key in keys or first | second if first[key] != second[key]] == []


def test_the_bundles_trainers_differ_only_in_the_knees_notice_and_in_what_they_generate():
    stamp, eranet = (config(bundle, "train")["train"] for bundle in (STAMP, ERANET))
    assert eranet | {"handlers": eranet["handlers"][1:]} == stamp | {
        "trainer": stamp["trainer"] | {"generated": "@generated_slices"}
    }
