"""Both bundles, end to end, on data as people have it."""

import gc
import json
import signal
import subprocess
import sys
import time

import nibabel
import numpy as np
import pytest
import SimpleITK
import torch
from ignite.engine import Events
from monai.bundle import ConfigWorkflow
from scipy.spatial.transform import Rotation

from common import phantoms
from common.bundle_files import bundle_config
from common.data.grid import Grid, mask_onto
from common.data.reading import read_mask
from common.workflows.evaluation import evaluate
from common.workflows.prediction import predict
from tests.helpers import BUNDLES, STAMP, TOY, noise, refusal, same_weights, save, train, voxels
from tests.writers import PATIENT, write_dicom, write_itk, write_segmentation


@pytest.mark.parametrize("bundle", BUNDLES)
def test_one_scan_in_any_form_gets_one_mask_in_world_space(datasets, runs, tmp_path, bundle):
    source = nibabel.load(datasets[bundle] / "imagesTs/phantom_005.nii.gz")
    array, scans = (source.get_fdata() * 10).astype(np.uint16), tmp_path / "scans"
    tilt = nibabel.affines.from_matvec(Rotation.from_rotvec([0.1, 0.2, -0.1]).as_matrix())
    shear = nibabel.affines.from_matvec(np.eye(3) + 0.002 * np.eye(3, k=1))
    affines = dict.fromkeys(["plain", "lps", "sagittal", "qform", "nrrd", "mha", "dicom"], source.affine)
    affines |= {"oblique": tilt @ source.affine, "sheared": shear @ source.affine}
    for name in ("plain", "oblique", "sheared"):
        save(scans / f"{name}.nii", array, affines[name])
    plain = nibabel.load(scans / "plain.nii")
    for name, turn in (("lps", [[0, -1], [1, -1], [2, 1]]), ("sagittal", [[2, -1], [0, 1], [1, -1]])):
        nibabel.save(plain.as_reoriented(turn), scans / f"{name}.nii")
    plain.set_qform(source.affine, 1)
    plain.set_sform(None, 0)
    nibabel.save(plain, scans / "qform.nii")
    for name in ("nrrd", "mha"):
        write_itk(scans / f"{name}.{name}", array, source.affine)
    write_dicom(scans / "dicom", array, source.affine)

    masks = predict(runs[bundle], scans, tmp_path / "masks")
    expected = voxels(masks / "plain.nii.gz")
    assert expected.any()
    for name, affine in affines.items():
        mask = read_mask({"label": str(masks / f"{name}.nii.gz")})
        np.testing.assert_array_equal(mask_onto(mask, Grid(array.shape, affine), name), expected, name)
    for scan in set(scans.iterdir()) - {scans / "sheared.nii"}:  # ITK cannot open that scan itself
        files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(scan) if scan.is_dir() else scan
        theirs, ours = SimpleITK.ReadImage(files), SimpleITK.ReadImage(masks / f"{scan.stem}.nii.gz")
        for part in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
            assert getattr(ours, part)() == pytest.approx(getattr(theirs, part)(), abs=1e-3), scan


@pytest.mark.parametrize("bundle", BUNDLES)
def test_dicom_with_slicer_labels_trains_predicts_and_scores_without_naming_a_patient(tmp_path, capfd, bundle):
    rows = ["image,label,split"]
    for index, split in enumerate(["train", "train", "test"]):
        image, label, affine = phantoms.knee(index, (20, 48, 48))
        write_dicom(tmp_path / f"=knee{index}", image / image.max() * 60_000, affine, PatientID=f"secret{index}")
        segments = [(name, 0, value) for name, value in phantoms.KNEE_LABELS.items()]
        write_segmentation(tmp_path / f"{index}.seg.nrrd", [label], affine, segments)
        rows.append(f"=knee{index},{index}.seg.nrrd,{split}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    run = train(bundle, tmp_path, tmp_path / "out/run")
    summary = evaluate(predict(run, tmp_path, tmp_path / "out/masks"), tmp_path).summary
    assert list(summary["classes"]) == list(phantoms.KNEE_LABELS)
    assert "\n'=knee2," in (tmp_path / "out/masks/cases.csv").read_text()
    written = "".join(capfd.readouterr()).encode() + b"".join(path.read_bytes() for path in tmp_path.glob("out/**/*.*"))
    assert not any(secret.encode() in written for secret in (*PATIENT.values(), "secret"))

    write_dicom(tmp_path / "=knee2", image, affine, PatientID="secret0")
    assert "=knee0 (training), =knee2 (test) are the same patient" in refusal(train, bundle, tmp_path, tmp_path / "2")


@pytest.mark.parametrize("bundle", BUNDLES)
def test_masks_keep_their_values_and_tiny_scans_train(tmp_path, bundle):
    scan = noise((37, 41, 9))
    scan[10:25, 10:25, 2:7] += 5
    save(tmp_path / "images/a.nii", scan)
    save(tmp_path / "labels/a.nii", (scan > 2) * np.uint16(300))
    run = train(bundle, tmp_path, tmp_path / "run", max_steps=100, learning_rate=0.02)
    mask = voxels(predict(run, tmp_path, tmp_path / "masks") / "a.nii.gz")
    assert (mask.shape, np.unique(mask).tolist()) == (scan.shape, [0, 300])


def test_a_process_killed_outright_carries_on_with_the_same_command(datasets, tmp_path):
    options = TOY | {"max_steps": 90, "dataset_dir": datasets[STAMP], "train#trainer#checkpoint_seconds": 0}
    config = str(bundle_config(STAMP, "train.yaml"))
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", config, f"--output_dir={tmp_path}/killed"]
    command += [f"--{key}={value}" for key, value in options.items()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "killed/stages/meta_train/checkpoint.pt").exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    subprocess.run(command, check=True, capture_output=True)
    assert same_weights(tmp_path / "killed", train(STAMP, datasets[STAMP], tmp_path / "unbroken", max_steps=90))
    assert json.loads((tmp_path / "killed/run.json").read_text())["format_version"] == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("bundle", BUNDLES)
def test_predicting_fifty_scans_keeps_none_of_them(runs, tmp_path, bundle):
    alive = []

    def predict_and_count(scans):
        for index in range(scans):
            save(tmp_path / f"{scans}/{index}.nii", noise((10 + index % 7, 20, 20), index))
        folders = {"dataset_dir": tmp_path / str(scans), "output_dir": tmp_path / f"masks_{scans}"}
        inference = ConfigWorkflow(str(runs[bundle] / "configs/inference.json"), workflow_type="infer", **folders)
        inference.initialize()

        # Only after the last scan are the threads idle. Listing all objects breaks a tuple that one is building.
        @inference.evaluator.on(Events.ITERATION_COMPLETED(once=scans))
        def count_tensors():
            gc.collect()
            alive.append(sum(issubclass(type(each), torch.Tensor) for each in gc.get_objects()))

        inference.evaluator.run()

    predict_and_count(5)
    predict_and_count(50)
    assert alive[1] <= alive[0]


def test_a_whole_atrial_scan_comes_back_at_its_own_size(runs, tmp_path):
    scan = np.random.default_rng(0).integers(255, size=(640, 640, 88), dtype=np.uint8)
    path = save(tmp_path / "scans/a.nii", scan, np.diag([0.625, 0.625, 0.625, 1]))
    assert nibabel.load(predict(runs[STAMP], path, tmp_path / "masks") / "a.nii.gz").shape == scan.shape
