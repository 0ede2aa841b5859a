import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from common import phantoms
from common.__main__ import main
from common.data.check import inspect
from tests.helpers import BUNDLES, STAMP, refusal, save, train, voxels


def check(data, *options):
    main(["check", str(data), "--output_dir", str(data / "check"), *options])


@pytest.fixture
def data(datasets, tmp_path):
    return shutil.copytree(datasets[STAMP], tmp_path / "data")


def rewrite(path, change):
    save(path, change(voxels(path)), nibabel.load(path).affine)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_sound_data_gets_a_table_and_a_picture(datasets, tmp_path, capsys, bundle):
    main(["check", str(datasets[bundle]), "--output_dir", str(tmp_path)])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:2] for line in lines[1:4]] == [["labelled", "3"], ["unlabelled", "2"], ["test", "2"]]
    red, green, _ = np.asarray(Image.open(tmp_path / "labels_1.png"))[50:].astype(int).T
    assert (red > green + 50).sum() > 100


def test_every_problem_is_named_in_one_line_each_and_training_refuses_too(data):
    image, label = (data / folder / "phantom_000.nii.gz" for folder in ("imagesTr", "labelsTr"))
    content = image.read_bytes()
    shutil.copy(label, image)
    label.write_bytes(content)
    rewrite(data / "labelsTr/phantom_001.nii.gz", np.zeros_like)
    rewrite(data / "labelsTr/phantom_002.nii.gz", lambda mask: mask * np.isin(np.arange(32), (14, 16, 18)))
    rewrite(data / "imagesTr/phantom_003.nii.gz", lambda scan: np.where(scan == scan.max(), np.nan, scan))
    rewrite(data / "imagesTr/phantom_004.nii.gz", np.ones_like)
    message = refusal(check, data)
    for index, words in enumerate(["swapped", "is empty", "3 of 32 slices", "NaN", "is blank"]):
        (line,) = [line for line in message.splitlines() if f"phantom_00{index}" in line]
        assert words in line
    assert refusal(train, STAMP, data, data / "run") == message


def test_an_integer_scan_in_place_of_a_label_is_named(data):
    save(data / "labelsTr/phantom_000.nii.gz", voxels(data / "imagesTr/phantom_000.nii.gz").astype(np.int16))
    assert "swapped" in refusal(check, data)


def test_a_doubtful_label_can_be_trusted(data, capsys):
    rewrite(data / "labelsTr/phantom_001.nii.gz", np.zeros_like)
    assert "--trust_labels" in refusal(check, data)
    check(data, "--trust_labels")
    assert "note:" in capsys.readouterr().out


def test_thin_anatomy_is_no_sparse_label(tmp_path):
    for seed in range(6):
        image, label, affine = phantoms.knee(seed, (12, 48, 48))
        for value in (1, 2, 3, 4):
            paths = save(tmp_path / "i.nii", image, affine), save(tmp_path / "l.nii", label * (label == value), affine)
            assert inspect(dict(zip(("image", "label"), map(str, paths), strict=True))).doubts == []


def test_the_same_scan_or_patient_in_training_and_test_is_a_leak(data):
    scan = nibabel.load(data / "imagesTr/phantom_004.nii.gz").as_reoriented([[1, -1], [0, 1], [2, 1]])
    nibabel.save(scan, data / "imagesTs/other.nii")
    assert "phantom_004 (training), other (test) are the same scan" in refusal(check, data)
    (data / "imagesTs/other.nii").unlink()
    save(data / "imagesTs/phantom_004_V01.nii", scan.get_fdata() + 1)
    assert "are the same patient" in refusal(check, data)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda mask: (255 * ndimage.uniform_filter(mask * 1.0, 2)).astype("u1"), [], "has in-between values"),
        (lambda mask: mask * 7, ["--labels", '{"left_atrium": 1}'], "holds none of the structures"),
        (lambda mask: mask * 7, ["--labels", '{"a": 1, "b": 7}'], "shares no structure"),
        (lambda mask: mask * (mask.any((0, 1)).cumsum() <= 3), [], "is drawn on only 3"),
        (np.zeros_like, ["--trust_labels", "false"], "is empty"),
    ],
)
def test_a_label_unlike_the_others_is_named(data, change, options, message):
    rewrite(data / "labelsTr/phantom_001.nii.gz", change)
    assert f"phantom_001.nii.gz {message}" in refusal(check, data, *options)
