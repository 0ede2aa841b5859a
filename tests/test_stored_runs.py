"""Runs that earlier releases stored must keep working. Never regenerate these archives; add one for a new format.

Each holds `data`, a generated bright box with its label; `finished`, a toy run on it; `masks`, its prediction;
and `interrupted`, the same run stopped in its last stage. The package and the prediction folder are of ERANet's run.
"""

import json
import pydoc
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from monai.bundle import ConfigWorkflow

import fewlabel
from common.bundle_files import is_target, renamed
from common.packaging.configs import texts
from common.reports.batch import Batch
from common.reports.comparison import write_comparison
from common.workflows.prediction import predict
from tests.helpers import STAMP, voxels

STORED = Path(__file__).parent / "stored"
ARCHIVES = sorted(STORED.glob("*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_run_predicts_the_same_mask_and_an_interrupted_one_finishes(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path)
    data, interrupted = tmp_path / "data", tmp_path / "interrupted"
    resumed = ConfigWorkflow(str(interrupted / "configs/train.json"), dataset_dir=data, output_dir=interrupted)
    resumed.initialize()
    resumed.run()
    expected = voxels(tmp_path / "masks/a.nii.gz") > 0
    for run in (tmp_path / "finished", interrupted):
        mask = voxels(predict(run, data, run / "masks") / "a.nii.gz") > 0
        assert np.count_nonzero(mask != expected) < 0.02 * expected.sum()


def test_a_run_that_starts_from_a_stored_one_searches_scans_with_that_ones_normalisation(tmp_path):
    shutil.unpack_archive(STORED / f"format_1_{STAMP}.tar.xz", tmp_path)
    further = fewlabel.train(tmp_path / "data", tmp_path / "further", start=tmp_path / "finished", max_steps=2)
    config = json.loads((further.folder / "configs/inference.json").read_text())
    assert config["normalisation"] == config["preprocessing"]["transforms"][-1]


def test_a_stored_comparison_of_phantoms_gives_the_same_table(tmp_path):
    shutil.unpack_archive(STORED / "comparisons/format_1.tar.xz", tmp_path)
    baseline, default = write_comparison(tmp_path)
    assert (baseline["dice"], default["dice"], default["gain"]) == pytest.approx((0.5191, 0.5498, 0.0307), abs=1e-4)


def test_a_stored_package_predicts_as_a_zip_and_with_its_own_code_and_is_a_start(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    archive, data = STORED / "packages/format_1.zip", tmp_path / "data"
    for each in (ARCHIVES[0], archive):
        shutil.unpack_archive(each, tmp_path)
    own = ConfigWorkflow(str(tmp_path / "stored/configs/inference.json"), dataset_dir=data, output_dir=tmp_path / "own")
    own.initialize()
    own.run()
    expected = voxels(tmp_path / "masks/a.nii.gz")
    further = fewlabel.train(data, tmp_path / "further", start=archive, max_steps=5, learning_rate=1e-6)
    masks = [predict(run, data, tmp_path / run.stem, probabilities=True) for run in (archive, further.folder)]
    for folder in (tmp_path / "own", *masks):
        assert np.count_nonzero(voxels(folder / "a.nii.gz") != expected) < 0.1 * np.count_nonzero(expected)


def test_a_stored_prediction_folder_keeps_its_record_and_is_scored_and_added_to(tmp_path):
    shutil.unpack_archive(ARCHIVES[0], tmp_path)
    shutil.unpack_archive(STORED / "predictions/format_1.tar.xz", folder := tmp_path / "predicted")
    assert list(Batch.read(folder).entries) == ["a"]
    assert fewlabel.evaluate(folder, tmp_path / "data/labels", tmp_path / "scores").mean_dice > 0.95
    predict(tmp_path / "finished", shutil.copy(tmp_path / "data/images/a.nii.gz", tmp_path / "b.nii.gz"), folder)
    assert list(Batch.read(folder).entries) == ["a", "b"] and not (folder / "report_2.html").exists()


def test_every_class_path_that_a_released_config_names_exists(tmp_path):
    """class_paths.txt has those of all recipes and overlays so far, which the archives' runs do not all use."""
    for archive in (*ARCHIVES, STORED / "packages/format_1.zip"):
        shutil.unpack_archive(archive, tmp_path / archive.name)
    configs = [renamed(json.loads(path.read_text())) for path in tmp_path.rglob("configs/*.json")]
    named = {text for id, text in texts(configs) if is_target(id) and text.startswith("common.")}
    assert len(named) > 40
    assert [
        path for path in named | {*(STORED / "class_paths.txt").read_text().split()} if not pydoc.locate(path)
    ] == []
