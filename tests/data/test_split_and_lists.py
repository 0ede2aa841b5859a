import json

import h5py
import pytest

from common.data.layouts import find_collection, find_masks, find_scans, named_labels
from common.data.reading import read_image, read_mask
from common.data.split import split_dataset
from tests.helpers import box, noise, refusal, save


def names(cases):
    return "".join(case["name"] for case in cases)


@pytest.fixture
def decathlon(tmp_path):
    for folder, cases in (("imagesTr", "abcd"), ("labelsTr", "abc"), ("imagesTs", "t"), ("labelsTs", "t")):
        for case in cases:
            save(tmp_path / folder / f"{case}.nii.gz", box())
        (tmp_path / folder / "._a.nii.gz").touch()
    return tmp_path


def test_an_image_without_a_label_is_unlabelled(decathlon):
    split = split_dataset(decathlon)
    assert (names(split.labeled), names(split.unlabeled)) == ("abc", "d")
    assert (names(find_scans(decathlon)), list(find_masks(decathlon)[0])) == ("t", ["t"])


def test_labeled_takes_the_first_in_list_order_and_hides_the_other_labels(decathlon):
    (decathlon / "train.list").write_bytes(b"\xef\xbb\xbfc\r\n\r\nb.nii.gz \r\n")
    split = split_dataset(decathlon, labeled=1, validation=1)
    assert (names(split.labeled), names(split.unlabeled), names(split.validation)) == ("c", "bd", "a")
    assert not any("label" in case for case in split.unlabeled)


@pytest.mark.parametrize("start", [".", "Training Set"])
def test_the_benchmarks_layout_keeps_its_test_scans_out(tmp_path, start):
    for case in "abcd":
        (tmp_path / "Training Set" / case).mkdir(parents=True)
        with h5py.File(tmp_path / "Training Set" / case / "mri_norm2.h5", "w") as file:
            file.update({"image": noise()} | ({} if case == "d" else {"label": box()}))
    (tmp_path / "train.list").write_text("c\na\nd\n")
    (tmp_path / "test.list").write_text("b\n")
    split = split_dataset(tmp_path / start)
    assert (names(split.labeled), names(split.unlabeled), names(find_scans(tmp_path / start))) == ("ca", "d", "b")
    assert read_image(split.labeled[0]).grid.spacing.tolist() == [0.625] * 3
    assert (read_mask(split.labeled[0]).array == box()).all()


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("labelsTr/z.nii.gz", "No image has the name of the label"),
        ("imagesTr/a.nii", "would be the same case"),
        ("imagesTs/a.nii.gz", "both a training and a test scan"),
    ],
)
def test_an_ambiguous_folder_is_refused(decathlon, file, message):
    save(decathlon / file, box())
    assert message in refusal(find_collection, decathlon)


def test_an_empty_folder_is_refused(tmp_path):
    (tmp_path / "imagesTr").mkdir()
    assert "No data set" in refusal(find_collection, tmp_path)
    assert "No scans" in refusal(find_scans, tmp_path)


@pytest.mark.parametrize("labels", [{"0": "background", "1": "Left Atrium"}, {"background": 0, "left atrium": 1}])
def test_both_notations_of_dataset_json(tmp_path, labels):
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}), "utf-8-sig")
    assert named_labels(tmp_path) == {"left_atrium": 1}
