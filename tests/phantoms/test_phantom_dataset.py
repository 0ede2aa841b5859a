import json
from functools import partial

import nibabel as nib
import numpy as np
import pytest

from common.phantoms import ATRIUM_LABELS, atrium, write_dataset

small_atrium = partial(atrium, shape=(16, 16, 12))


def write(folder, labeled=2, unlabeled=1, test=2, seed=0):
    return write_dataset(
        folder, small_atrium, ATRIUM_LABELS, labeled=labeled, unlabeled=unlabeled, test=test, seed=seed
    )


def contents(folder, pattern):
    return [nib.load(path).get_fdata().tobytes() for path in sorted(folder.glob(pattern))]


def test_the_layout_is_the_decathlons(tmp_path):
    folder = write(tmp_path / "data")
    expected = {"imagesTr": [0, 1, 2], "labelsTr": [0, 1], "imagesTs": [3, 4], "labelsTs": [3, 4]}
    for subfolder, numbers in expected.items():
        names = sorted(path.name for path in (folder / subfolder).iterdir())
        assert names == [f"phantom_{number:03d}.nii.gz" for number in numbers]
    description = json.loads((folder / "dataset.json").read_text())
    assert description["labels"] == {"0": "background", "1": "left_atrium"}
    label = nib.load(folder / description["training"][1]["label"])
    assert label.get_data_dtype() == np.uint8
    np.testing.assert_allclose(label.affine, small_atrium(0).affine)


def test_no_phantom_repeats_across_splits_or_seeds(tmp_path):
    for seed in (0, 1):
        write(tmp_path / str(seed), seed=seed)
    assert len(set(contents(tmp_path, "*/images*/*"))) == 10


def test_test_cases_do_not_depend_on_the_counts(tmp_path):
    few, many = write(tmp_path / "few"), write(tmp_path / "many", labeled=1, unlabeled=4, test=3)
    assert contents(few, "imagesTs/*") == contents(many, "imagesTs/*")[:2]


def test_a_dataset_can_be_rewritten_but_not_mixed_with_another(tmp_path):
    write(tmp_path)
    write(tmp_path)
    with pytest.raises(FileExistsError, match="labelsTr"):
        write(tmp_path, labeled=1, unlabeled=2)


def test_a_negative_count_is_refused(tmp_path):
    with pytest.raises(ValueError, match="unlabeled=-1"):
        write(tmp_path, unlabeled=-1)
