"""The starter `atrium`, and training on from it. What it shares with `knee` is tested in test_starter.py."""

import json
import shutil
import sys

import nibabel
import numpy as np
import pytest
import torch
from monai.bundle import run

import fewlabel
from common.bundle_files import starters
from common.engine.events import StageEvents
from common.label.project import open_project
from common.label.studies import check_studies
from common.packaging.build import package
from common.synthesis.chests.anatomy import SPACING, chest_tissues
from common.synthesis.chests.tissues import ATRIUM, Tissue
from tests.helpers import STAMP, save, voxels, workflow

SHORT = {"max_steps": 4, "generated_chests": 1, "patch_size": 32, "learning_rate": 1e-5}
AFFINE = np.diag([*SPACING, 1])
NEAR_THE_ATRIUM = np.s_[45:135, 55:125, 65:140]


def dice(mask, truth):
    return 2 * ((mask > 0) & truth).sum() / ((mask > 0).sum() + truth.sum())


@pytest.fixture(scope="module")
def chest():
    """One that the starter has not seen, in three grey levels."""
    tissues = chest_tissues(0)
    signal = np.select([tissues >= Tissue.LEFT_VENTRICLE, tissues > Tissue.LUNG], [100, 35], 5)
    return np.random.default_rng(0).normal(signal, 4).astype(np.float32), np.isin(tissues, ATRIUM)


@pytest.fixture
def scans(chest, tmp_path):
    save(tmp_path / "scans/a.nii.gz", chest[0][NEAR_THE_ATRIUM], AFFINE)
    return tmp_path / "scans"


def test_it_finds_the_atrium_in_a_whole_chest_on_other_axes(chest):
    image, truth = (part[::-1, ::-1] for part in chest)
    mask = fewlabel.load("atrium").predict(nibabel.Nifti1Image(image, AFFINE * (-1, -1, 1, 1)))
    assert dice(np.asarray(mask.dataobj), truth) > 0.8


def test_a_folder_without_labels_adapts_it_and_the_server_starts_from_it(chest, scans, tmp_path):
    model = fewlabel.train(scans, tmp_path / "run", start="atrium", **SHORT)
    assert "adapted to scans without labels" in (model.folder / "report.html").read_text()
    mask = model.predict(nibabel.load(scans / "a.nii.gz"))
    assert dice(np.asarray(mask.dataobj), chest[1][NEAR_THE_ATRIUM]) > 0.7
    project = open_project(scans / "fewlabel", *check_studies(scans), bundle="atrium", device="cpu")
    assert (project.latest, list(project.labels)) == (starters()["atrium"], ["left_atrium"])


def test_a_label_of_another_name_and_value_shares_the_batch_with_generated_chests(chest, scans, tmp_path):
    save(scans / "labels/a.nii.gz", 7 * chest[1][NEAR_THE_ATRIUM].astype(np.uint8), AFFINE)
    (scans / "dataset.json").write_text(json.dumps({"labels": {"7": "LA"}}))
    made, counts = workflow(STAMP, scans, tmp_path / "run", start="atrium", **SHORT), []
    made.trainer.add_event_handler(StageEvents.STAGE_STARTED, lambda: counts.append(made.trainer.current.counts))
    made.run()
    assert made.parser.get_parsed_content("plan").labels == {"la": 7} and counts[0] == (1, 1)
    ours, shipped = (torch.load(each / "models/model.pt") for each in (tmp_path / "run", starters()["atrium"]))
    torch.testing.assert_close(ours["head.weight"], shipped["head.weight"], atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("labeled", "options", "mm"),
    [
        (True, {"max_steps": 500}, 1.5),
        (True, {"minutes": 10}, 1.5),
        (True, {"minutes": 1, "max_steps": 500}, 2),
        (True, {"max_steps": 500, "train#trainer#max_epochs": 1}, 2),
        (True, {"minutes": 10, "spacing": 2.5}, 2.5),
        (False, {"minutes": 10}, 2),
    ],
)
def test_labels_and_the_time_to_learn_them_get_a_finer_spacing(chest, scans, tmp_path, labeled, options, mm):
    if labeled:
        save(scans / "labels/a.nii.gz", chest[1][NEAR_THE_ATRIUM].astype(np.uint8), AFFINE)
    made = workflow(STAMP, scans, tmp_path / "run", start="atrium", **options)
    assert made.trainer.folder.settings["spacing"] == [mm] * 3


def test_its_package_predicts_and_adapts_with_its_own_code(chest, scans, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    shutil.unpack_archive(package("atrium", tmp_path / "zoo"), tmp_path)
    configs = tmp_path / f"{STAMP}_atrium/configs"
    run("inference", config_file=str(configs / "inference.json"), dataset_dir=scans, output_dir=tmp_path / "masks")
    run("training", config_file=str(configs / "train.json"), dataset_dir=scans, output_dir=tmp_path / "run", **SHORT)
    assert dice(voxels(tmp_path / "masks/a.nii.gz"), chest[1][NEAR_THE_ATRIUM]) > 0.8
    assert (tmp_path / "run/models/model.pt").is_file()
