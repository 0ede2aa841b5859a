import json
import shutil

import pytest
import torch
from ignite.engine import Events
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from common.engine.run_folder import RunFolder
from common.workflows import self_training
from tests.helpers import BUNDLES, ERANET, STAMP, WIDER, noise, refusal, same_weights, save, train, workflow

EVERY_STEP = {"train#trainer#checkpoint_seconds": 0, "epoch_length": 5, "val_interval": 1}


class Killed(BaseException):
    pass


def kill(*_):
    raise Killed


def steps(run):
    return {name: stage["steps"] for name, stage in json.loads((run / "metrics.json").read_text())["stages"].items()}


@pytest.mark.parametrize("overlays", [(), ("paper.yaml",)], ids=["default", "paper"])
@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_run_killed_in_every_stage_ends_with_the_same_weights(datasets, tmp_path, bundle, overlays):
    unbroken = train(bundle, datasets[bundle], tmp_path / "unbroken", *overlays, **EVERY_STEP)
    resumed_at = []
    for iteration in (3, 7, 9, 11):
        trainer = workflow(bundle, datasets[bundle], tmp_path / "broken", *overlays, **EVERY_STEP).trainer
        trainer.add_event_handler(Events.STARTED, lambda engine: resumed_at.append(engine.state.iteration))
        trainer.add_event_handler(Events.ITERATION_COMPLETED(once=iteration), kill)
        with pytest.raises(Killed):
            trainer.run()
    assert resumed_at == [0, 3, 7, 9]
    assert same_weights(unbroken, train(bundle, datasets[bundle], tmp_path / "broken", *overlays, **EVERY_STEP))


@pytest.mark.parametrize(
    "moment", [(self_training, "write_csv"), (self_training.Relabel, "label"), (RunFolder, "finish")]
)
def test_a_run_killed_between_stages_ends_with_the_same_weights(datasets, tmp_path, monkeypatch, moment):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(*moment, kill)
        train(ERANET, datasets[ERANET], tmp_path / "broken")
    assert same_weights(*(train(ERANET, datasets[ERANET], tmp_path / name) for name in ("broken", "unbroken")))


def test_the_seed_matters(datasets, tmp_path):
    assert not same_weights(*(train(STAMP, datasets[STAMP], tmp_path / str(seed), seed=seed) for seed in (0, 1)))


def test_a_finished_run_is_kept_and_other_settings_or_data_are_refused(datasets, tmp_path):
    data = shutil.copytree(datasets[STAMP], tmp_path / "data")
    run = train(STAMP, datasets[STAMP], tmp_path / "run")
    written = (run / "models/model.pt").stat().st_mtime_ns
    train(STAMP, data, run)
    assert "learning_rate" in refusal(train, STAMP, data, run, learning_rate=0.1)
    save(data / "imagesTr/phantom_004.nii.gz", noise())
    assert "unlabelled scans" in refusal(train, STAMP, data, run)
    assert (run / "models/model.pt").stat().st_mtime_ns == written


def test_a_folder_in_other_use_is_refused(datasets, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    assert "in use for something else" in refusal(train, STAMP, datasets[STAMP], tmp_path)
    with RunFolder(tmp_path / "run", {}, {}).claimed():
        assert "Another process" in refusal(train, STAMP, datasets[STAMP], tmp_path / "run")


def test_a_diverging_run_stops_with_an_error(datasets, tmp_path):
    assert "diverged" in refusal(train, STAMP, datasets[STAMP], tmp_path, learning_rate=1e30)
    assert not (tmp_path / "models").exists()
    assert (train(STAMP, datasets[STAMP], tmp_path) / "models").exists()  # the folder held nothing worth keeping


@pytest.mark.parametrize("bundle", BUNDLES)
def test_monai_labels_overrides_decide_data_length_and_first_weights(datasets, runs, tmp_path, bundle):
    cases = [
        {"image": str(datasets[bundle] / "imagesTr" / label.name), "label": str(label)}
        for label in sorted((datasets[bundle] / "labelsTr").iterdir())
    ]
    weights = runs[bundle] / "models/model.pt"
    overrides = {
        "train#dataset#data": cases[:1],
        "validate#dataset#data": cases[1:],
        "train#trainer#max_epochs": 3,
        "train#handlers": [
            {"_target_": "CheckpointLoader", "load_path": str(weights), "load_dict": {"model": "$@network"}}
        ],
    }
    train(
        bundle,
        None,
        tmp_path,
        epoch_length=5,
        learning_rate=0.0,
        max_steps=8000,
        **overrides | WIDER,
    )
    assert sum(steps(tmp_path).values()) == 15
    stage = json.loads((tmp_path / "metrics.json").read_text())["stages"].popitem()[1]
    assert (stage["scores"]["scored_on"], stage["scores"]["cases"]) == ("validation", 2)
    assert torch.equal(torch.load(tmp_path / "models/model.pt")["head.weight"], torch.load(weights)["head.weight"])


def test_max_steps_is_shared_exactly_and_losses_reach_tensorboard(runs):
    assert sum(steps(runs[STAMP]).values()) == 300
    log = EventAccumulator(str(runs[STAMP] / "logs")).Reload()
    assert {"pretrain/loss", "meta_train/h", "validation_dice"} <= set(log.Tags()["scalars"])


@pytest.mark.parametrize("bundle", BUNDLES)
def test_hidden_labels_and_test_scans_are_never_read(datasets, tmp_path, bundle):
    data = shutil.copytree(datasets[bundle], tmp_path / "data")
    for path in [*data.glob("*Ts/*"), *sorted(data.glob("labelsTr/*"))[1:]]:
        path.write_bytes(b"unreadable")
    runs = [train(bundle, each, tmp_path / f"run_{each.name}", labeled=1) for each in (data, datasets[bundle])]
    assert same_weights(*runs)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_one_scan_alone_trains(datasets, tmp_path, bundle):
    data = shutil.copytree(datasets[bundle], tmp_path / "data", ignore=shutil.ignore_patterns("phantom_00[1-9]*"))
    assert sum(steps(train(bundle, data, tmp_path / "run")).values()) == 12
