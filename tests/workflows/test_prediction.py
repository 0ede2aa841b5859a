"""A batch goes through threads, and through several ranks, as each of its scans would alone."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from monai.bundle import ConfigWorkflow

from common.workflows import evaluators
from common.workflows.prediction import predict
from tests.helpers import STAMP, refusal, save, voxels
from tests.launching import launch

NAMES = [f"scan_{number}" for number in range(7)]


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(min(Path(__file__).parents[1].glob(f"stored/*{STAMP}*.tar.xz")), tmp_path)
    return tmp_path / "finished"


@pytest.fixture
def scans(run, tmp_path):
    """The run's own scan, moved by another distance in each, with two bad files among them."""
    image = voxels(min((tmp_path / "data").glob("image*/a.nii*")))
    for number, name in enumerate(NAMES):
        save(tmp_path / f"scans/{name}.nii.gz", np.roll(image, number, 0))
    (tmp_path / "scans/a_damaged.nii.gz").write_bytes(b"not a scan")
    save(tmp_path / "scans/scan_3_blank.nii.gz", 0 * image)
    return tmp_path / "scans"


def assert_as_one_by_one(run, scans, masks):
    workflow = ConfigWorkflow(str(run / "configs/inference.json"), workflow_type="infer", dataset_dir=scans)
    workflow.initialize()
    alone = [workflow.evaluator.segment({"image": str(scans / f"{name}.nii.gz")}).array for name in NAMES]
    assert len({mask.tobytes() for mask in alone}) == len(NAMES)
    for name, mask in zip(NAMES, alone, strict=True):
        assert np.array_equal(voxels(masks / f"{name}.nii.gz"), mask)
    with (masks / "flags.csv").open() as file:
        assert sorted(row["case"] for row in csv.DictReader(file)) == NAMES


def test_each_scan_of_a_batch_gets_its_own_mask_and_bad_ones_stop_no_other(run, scans, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluators.scans, "thread_count", lambda: 6)
    message = refusal(predict, run, scans, tmp_path / "out")
    assert "2 of the scans failed" in message and "a_damaged" in message and "scan_3_blank" in message
    assert_as_one_by_one(run, scans, tmp_path / "out")


def test_weights_that_a_handler_loads_at_the_start_are_the_ones_used(run, tmp_path):
    config, weights = str(run / "configs/inference.json"), str(run / "models/model.pt")
    loader = {"_target_": "CheckpointLoader", "load_path": weights, "load_dict": {"model": "@network"}}
    options = {"network": "@network_def", "evaluator#val_handlers": [loader], "output_dir": tmp_path / "loaded"}
    workflow = ConfigWorkflow(config, workflow_type="infer", dataset_dir=tmp_path / "data", **options)
    workflow.initialize()
    workflow.run()
    expected = voxels(predict(run, tmp_path / "data", tmp_path / "usual") / "a.nii.gz")
    assert np.array_equal(voxels(tmp_path / "loaded/a.nii.gz"), expected)


def test_two_ranks_share_a_batch_and_end_with_one_report_and_one_status(run, scans, tmp_path):
    statuses, logs = launch(2, "-m", "common", "predict", run, scans, "--output_dir", tmp_path / "out")
    assert statuses == [1, 1], logs
    assert "Wrote 7 masks" in logs[0] and "Wrote" not in logs[1]
    assert "a_damaged" in logs[0] and "scan_3_blank" in logs[0]  # one fell to each rank
    assert_as_one_by_one(run, scans, tmp_path / "out")
