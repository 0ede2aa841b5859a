"""Every file that could be a scan, a label or a split is used, or named."""

import json

import nibabel
import numpy as np
import pytest

from common.data.cases import case_digest
from common.data.layouts import find_collection, find_masks, find_scans
from common.data.reading import read_image, read_mask, segment_labels
from tests.data.test_layouts import outline, touch
from tests.helpers import box, noise, refusal, save
from tests.writers import write_dicom, write_h5, write_itk, write_segmentation

EYE = np.eye(4)


@pytest.mark.parametrize(
    "files",
    [
        {"test.txt": "b"},
        {"test.list.txt": '"b.nii"\r\n'},
        {"Testing.list": "images\\b_0000.nii"},
        {"test_cases.csv": "case,age\nb,4"},
        {"test.list": "b", "manifest.csv": "name,image\na,images/a_0000.nii\nb,images/b_0000.nii"},
        {"dataset.json": json.dumps({"testing": [".\\images\\b_0000.nii"]})},
    ],
    ids=lambda files: "+".join(files),
)
def test_a_test_split_that_is_nearly_right_is_held_out(tmp_path, files):
    touch(tmp_path, "images/a_0000.nii", "images/b_0000.nii")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert outline(find_collection(tmp_path)) == ["a", "", "b"]


def test_a_test_list_that_names_no_scan_is_refused(tmp_path):
    touch(tmp_path, "images/a.nii").joinpath("test_ids.txt").write_text("A1")
    assert "test_ids.txt names scans that are not there: A1" in refusal(find_collection, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('image,split\n"a.nii,train\nb.nii,test\n', "row 2: a cell runs over several lines"),
        ("image,split\nc.nii,train\na.nii,test\nb.nii,\n", "row 4: the split is blank"),
        ("image,patient\na.nii,1\nb.nii,\n", "row 3: the patient is blank"),
        ("image,patient\na.nii,P1\nb.nii,p1\n", "row 3: is p1 the same patient as P1"),
        ("image,\na.nii,train\nb.nii,test\n", "the column 2 seems to mark test"),
        ("image\n~$a.nii\n", "row 2"),
        (f"image\n{'x' * 300}\n", "row 2"),
    ],
    ids=["quote", "merged split", "merged patient", "case", "untitled", "tilde", "long"],
)
def test_a_manifest_that_would_lose_or_leak_a_row_is_refused_with_the_row(tmp_path, text, message):
    touch(tmp_path, "a.nii", "b.nii").joinpath("m.csv").write_text(text)
    assert message in refusal(find_collection, tmp_path / "m.csv")


def test_other_files_that_speak_of_splits_are_named_and_not_obeyed(tmp_path, capsys):
    touch(tmp_path, "images/a.nii", "images/b.nii", "splits/test.txt", "splits_final.json", "trainval.txt")
    (tmp_path / "test_results.csv").write_text("case,dice\nb,0.9")
    assert outline(find_collection(tmp_path)) == ["a b", "", ""]
    assert "splits_final.json, test_results.csv, trainval.txt, splits/test.txt" in capsys.readouterr().out


def test_a_list_beside_a_manifest_goes_by_patient_or_path_and_another_manifest_is_no_list(tmp_path):
    touch(tmp_path, "train/1.nii", "train/2.nii", "train/3.nii", "test/1.nii")
    (tmp_path / "train.csv").write_text("image,patient\ntrain/1.nii,A\ntrain/2.nii,B\ntrain/3.nii,C")
    (tmp_path / "test.csv").write_text("image\ntest/1.nii")
    (tmp_path / "val.txt").write_text("B\ntrain\\3.nii")
    assert outline(find_collection(tmp_path / "train.csv")) == ["1", "2 3", ""]
    assert outline(find_collection(tmp_path / "test.csv")) == ["1", "", ""]


def names(folder):
    return [case["name"] for case in find_scans(folder)]


def test_series_are_found_beside_a_slicer_pair_within_a_series_and_deep_down_and_once_each(tmp_path):
    write_itk(tmp_path / "q.nrrd", noise(), EYE)
    write_segmentation(tmp_path / "q.seg.nrrd", [box()], EYE, [("la", 0, 1)])
    for folder in ("p", "p/later", "1/2/3/4/5/6/7"):
        write_dicom(tmp_path / folder, noise((4, 4, 2)) * 99, EYE)
    for number in range(8):
        (tmp_path / f"p/up{number}").symlink_to(tmp_path)
    assert names(tmp_path) == ["1_2_3_4_5_6_7", "p", "p_later", "q"]
    assert names(touch(tmp_path / "p", "beside.nii")) == ["beside", "p", "p_later"]


def test_what_is_not_used_is_named(tmp_path, capsys):
    touch(tmp_path, "images/a_T1.nii", "images/a_T2.nii", "images/b.nii", "labels/b.nii")
    touch(tmp_path, "beside.nii", "images/b_gt.nii", "images/c.nii (1).gz", "images/d.mnc")
    assert names(tmp_path) == ["a_T1", "a_T2", "b"]
    said = capsys.readouterr().out
    assert all(name in said for name in ("beside.nii", "b_gt.nii", "c.nii (1).gz", "d.mnc", "a_T1, a_T2"))


def test_mgz_and_analyze_are_read(tmp_path):
    save(tmp_path / "labels/c.nii", box())
    touch(tmp_path, "images/c.nii")
    nibabel.save(nibabel.MGHImage(noise(), EYE), tmp_path / "images/a.mgz")
    nibabel.save(nibabel.Nifti1Pair(box(), EYE), tmp_path / "labels/a.img")
    case = find_collection(tmp_path).train[0]
    assert np.array_equal(read_image(case).array, noise()) and np.array_equal(read_mask(case).array, box())


@pytest.mark.parametrize("ending", ["img", "IMG"])
def test_analyze_scans_with_the_same_header_are_told_apart(tmp_path, ending):
    for name, voxels in (("a", box()), ("b", 1 - box())):
        nibabel.save(nibabel.Nifti1Pair(voxels, EYE), tmp_path / f"{name}.{ending}")
    assert len({case_digest(case) for case in find_scans(tmp_path)}) == 2


def test_a_file_for_each_structure_a_one_hot_label_and_monais_own_folders(tmp_path):
    first, second = box(), box(start=0, stop=3)
    for name in "abc":
        save(tmp_path / f"images/{name}.nii", noise())
    save(tmp_path / "labels/a/liver.nii.gz", first)
    save(tmp_path / "labels/a/spleen.nii.gz", second * 255)
    save(tmp_path / "labels/b.nii", np.stack([1 - first - second, first, second], -1))
    save(tmp_path / "labels/c/c_seg.nii.gz", first + 2 * second)
    cases = find_collection(tmp_path).train
    labels = segment_labels(cases)
    assert labels == {"liver": 1, "spleen": 2}
    for case in cases:
        np.testing.assert_array_equal(read_mask(case, labels).array, first + 2 * second)
    save(tmp_path / "out/c/c_seg.nii.gz", first)
    assert list(find_masks(tmp_path / "out").by_case) == ["c"]


def test_hdf5_files_that_hold_their_own_labels(tmp_path):
    write_h5(tmp_path / "plain/data/a.h5", image=noise(), label=box())
    write_h5(tmp_path / "plain/data/b.h5", image=noise())
    (tmp_path / "plain/test.list").write_text("b")
    assert outline(find_collection(tmp_path / "plain")) == ["a+", "", "b"]
    one_hot = np.zeros((20, 20, 20, 6), bool)
    one_hot[..., 5] = box()
    write_h5(tmp_path / "skm/MTR_001.h5", echo1=noise(), echo2=noise(seed=1), seg=one_hot)
    collection = find_collection(tmp_path / "skm", "echo2")
    assert collection.labels == "skm_tea" and np.array_equal(read_mask(*collection.train).array, box(value=6))
    assert np.array_equal(read_image(*collection.train).array, noise(seed=1))


def test_nnunets_regions_block_nothing(tmp_path):
    touch(tmp_path, "imagesTr/a.nii").joinpath("dataset.json").write_text('{"labels": {"whole": [1, 2], "core": 2}}')
    assert find_collection(tmp_path).labels is None
