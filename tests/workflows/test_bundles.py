"""The bundles as MONAI and its users meet them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow

from common.__main__ import main
from common.bundle_files import bundle_config
from common.workflows.prediction import predict
from tests.helpers import (
    BUNDLES,
    ERANET,
    STAMP,
    TOY,
    noise,
    refusal,
    same_weights,
    save,
    train,
    voxels,
    workflow,
)


def python(*arguments, cwd):
    return subprocess.run([sys.executable, "-m", *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


def run_config(path, **options):
    made = ConfigWorkflow(str(path), **options)
    made.initialize()
    made.run()


def test_train_move_predict_and_evaluate_from_another_directory(datasets, tmp_path):
    data, toy = datasets[STAMP], [f"--{key}={value}" for key, value in TOY.items()]
    commands = [
        ("training", "--config_file", bundle_config(STAMP, "train.yaml"), "--labeled", 2, "--output_dir", "RUN", *toy),
        ("inference", "--config_file", "moved/configs/inference.json", "--output_dir", "MASKS"),
    ]
    for command in commands:
        done = python("monai.bundle", "run", *command, "--dataset_dir", data, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        if command[0] == "training":
            (tmp_path / "RUN").rename(tmp_path / "moved")
    assert "Mean Dice over 2 cases" in python("common", "evaluate", "MASKS", data, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("option", "ending"),
    [("--max_step", "Unknown option --max_step. Did you mean --max_steps?"), ("--method#treshold", "'treshold'.")],
)
def test_a_mistyped_option_ends_in_one_line_and_a_failure(datasets, tmp_path, option, ending):
    config = bundle_config(STAMP, "train.yaml")
    done = python(
        "monai.bundle",
        "run",
        "training",
        "--config_file",
        config,
        option,
        3,
        "--dataset_dir",
        datasets[STAMP],
        cwd=tmp_path,
    )
    assert done.returncode == 1
    assert ending.rstrip(".") in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_the_command_line_does_no_work_before_refusing_an_option(runs, datasets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(["predict", str(runs[STAMP]), str(datasets[STAMP]), "--outdir", "elsewhere"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset_dir": None}, "Pass --dataset_dir"),
        ({"dataset_dir": "nowhere"}, "does not exist"),
        ({"output_dir": 202401}, "Put ./ in front"),
        ({"labeled": 0}, "whole number"),
        ({"labeled": 9}, "has 3 labelled"),
        ({"max_steps": "many"}, "must be a number"),
        ({"graphs": "no"}, "must be True or False"),
        ({"patch_size": [30, 32, 32]}, "multiple of 16"),
        ({"spacing": [1, 2]}, "spacing must be"),
        ({"device": "gpu"}, "device must be"),
        ({"labels": {"atrium": 7}}, "No training mask holds atrium (7)"),
        ({"train#datasets": 1}, "Did you mean --train#dataset?"),
    ],
)
def test_bad_options_are_named_before_anything_is_written(datasets, tmp_path, options, message):
    assert message in refusal(train, STAMP, datasets[STAMP], tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("bundle", BUNDLES)
def test_the_configs_have_the_properties_that_monai_requires(datasets, runs, tmp_path, bundle):
    assert workflow(bundle, datasets[bundle], tmp_path).check_properties() == []
    for name, kind in (("train", "train"), ("inference", "infer")):
        config = str(runs[bundle] / f"configs/{name}.json")
        stored = ConfigWorkflow(config, workflow_type=kind, dataset_dir=datasets[bundle])
        stored.initialize()
        assert stored.check_properties() == []


@pytest.mark.parametrize("bundle", BUNDLES)
def test_the_evaluate_config_scores_a_network_that_has_learnt(datasets, runs, tmp_path, bundle):
    run_config(runs[bundle] / "configs/evaluate.json", dataset_dir=datasets[bundle], output_dir=tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["mean_dice"] > 0.5


def test_without_output_dir_the_bundle_gets_the_model_and_keeps_the_earlier_one(datasets, tmp_path):
    bundle = shutil.copytree(bundle_config(STAMP, "train.yaml").parents[1], tmp_path / "bundle")
    options = TOY | {"dataset_dir": datasets[STAMP], "labels": {"chamber": 1}}
    run_config(bundle / "configs/train.yaml", **options)
    first = (bundle / "models/model.pt").read_bytes()
    run_config(bundle / "configs/train.yaml", **options, seed=1)
    assert [path.read_bytes() for path in bundle.glob("models/model_*.pt")] == [first]
    run_config(bundle / "configs/inference.yaml", dataset_dir=datasets[STAMP], output_dir=tmp_path / "masks")
    assert json.loads((tmp_path / "masks/labels.json").read_text()) == {"chamber": 1}


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_bad_scan_fails_the_batch_after_the_others_are_done(runs, tmp_path, bundle):
    save(tmp_path / "scans/a.nii", noise() * np.nan)
    save(tmp_path / "scans/b.nii", noise((37, 41, 9)))
    assert "a.nii has voxels that are NaN" in refusal(predict, runs[bundle], tmp_path / "scans", tmp_path / "masks")
    assert voxels(tmp_path / "masks/b.nii.gz").shape == (37, 41, 9)


def test_prediction_never_replaces_a_scan_or_a_corrected_mask(runs, tmp_path):
    scan = save(tmp_path / "scans/a.nii.gz", noise())
    assert "where the scans" in refusal(predict, runs[STAMP], scan, scan.parent, overwrite=True)
    for _ in range(2):
        mask = predict(runs[STAMP], scan, tmp_path / "masks") / "a.nii.gz"
    save(mask, np.full((20, 20, 20), 9, np.uint8))
    assert "exists and differs" in refusal(predict, runs[STAMP], scan, mask.parent)
    assert voxels(mask).max() == 9
    predict(runs[STAMP], scan, mask.parent, overwrite=True)
    assert voxels(mask).max() <= 1


def test_missing_and_mismatched_weights_are_named(datasets, runs, tmp_path):
    run = shutil.copytree(runs[STAMP], tmp_path / "run")
    arguments = (run, datasets[STAMP], tmp_path / "masks")
    assert "no weights" in refusal(predict, *arguments, stage="u1")
    torch.save({"student": torch.load(run / "models/model.pt")}, run / "models/model.pt")
    assert "does not fit" in refusal(predict, *arguments)
    (run / "models/model.pt").write_bytes(b"cut short")
    assert "damaged" in refusal(predict, *arguments)


@pytest.fixture(scope="module")
def without_overlay(datasets, tmp_path_factory):
    return train(ERANET, datasets[ERANET], tmp_path_factory.mktemp("default"), patch_size=48)


# In so short a run every slice is empty, and so reliable at any threshold. test_overlays.py checks CST's thresholds.
@pytest.mark.parametrize(
    "overlay",
    [path for path in sorted(bundle_config(ERANET, "methods").iterdir()) if not path.stem.startswith("cst_")],
    ids=lambda path: path.stem,
)
def test_each_overlay_changes_the_result(datasets, without_overlay, tmp_path, overlay):
    assert not same_weights(without_overlay, train(ERANET, datasets[ERANET], tmp_path, overlay, patch_size=48))


def test_the_demo_prints_a_score_for_each_bundle(tmp_path, capsys):
    main(["demo", "--output_dir", str(tmp_path), "--max_steps", "6"])
    assert [line.split(": Dice ")[0] for line in capsys.readouterr().out.splitlines()[-2:]] == BUNDLES


def test_flags_and_numbers_typed_as_text_are_read_as_meant(datasets, tmp_path):
    stage = workflow(ERANET, datasets[ERANET], tmp_path, fresh="false", learning_rate="1e-3").trainer.stages[2]
    assert (stage.fresh, stage.method.learner.make_optimizer.keywords["lr"]) == (False, 0.001)


def test_a_runs_own_config_cannot_replace_its_model(datasets, runs):
    assert "Pass --output_dir" in refusal(run_config, runs[STAMP] / "configs/train.json", dataset_dir=datasets[STAMP])


@pytest.mark.parametrize("bundle", BUNDLES)
def test_an_empty_run_id_trains_once(datasets, tmp_path, capsys, bundle):
    """Slicer sends one, and MONAI then evaluates every top-level key."""
    train(bundle, datasets[bundle], tmp_path, run_id="")
    assert capsys.readouterr().out.lower().count("finished") == 1
