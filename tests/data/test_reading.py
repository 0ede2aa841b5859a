import nibabel
import numpy as np
import pytest

from common.data import reading
from common.data.grid import Volume
from common.data.writing import write_mask
from tests.helpers import box, noise, refusal, save


def read_grid(path):
    return reading.read_grid({"image": str(path)})


def read_image(path):
    return reading.read_image({"image": str(path)})


def read_mask(path):
    return reading.read_mask({"label": str(path)})


def test_nearly_whole_labels_and_a_trailing_axis_are_read_as_meant(tmp_path):
    mask = read_mask(save(tmp_path / "a.nii", (box(value=2) * 1.01)[..., None]))
    np.testing.assert_array_equal(mask.array, box(value=2))


@pytest.mark.parametrize(
    ("read", "array", "message"),
    [
        (read_mask, noise(), "not whole numbers"),
        (read_image, noise((8, 8)), "not a 3D volume"),
        (read_image, noise() * 0, "is blank"),
        (read_image, noise((8, 8, 8, 2)), "2 volumes: 0, 1. Choose one with --volume"),
    ],
)
def test_bad_content_is_named(tmp_path, read, array, message):
    assert message in refusal(read, save(tmp_path / "a.nii", array))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("size", [0, 100, 2000])
def test_a_truncated_file_is_named(tmp_path, name, size):
    path = save(tmp_path / name, noise())
    path.write_bytes(path.read_bytes()[:size])
    assert f"Cannot read {path}" in refusal(read_image, path)


def test_a_huge_header_is_refused_before_reading(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000,) * 3)
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    assert "the limit is" in refusal(read_grid, tmp_path / "a.nii")


@pytest.mark.parametrize("forms", [(1, 0), (0, 2), (1, 1), (0, 0)])
def test_a_mask_overlays_its_scan_whichever_forms_the_header_has(tmp_path, forms):
    affine = np.array([[0, -2.0, 0, 5], [1.5, 0, 0, -7], [0, 0, 3, 9], [0, 0, 0, 1]])
    scan = nibabel.Nifti1Image(noise(), affine)
    scan.set_qform(affine, forms[0])
    scan.set_sform(affine, forms[1])
    nibabel.save(scan, tmp_path / "scan.nii")
    grid = read_grid(tmp_path / "scan.nii")
    write_mask(tmp_path / "mask.nii.gz", Volume(box(), grid.affine), tmp_path / "scan.nii")
    header = nibabel.load(tmp_path / "mask.nii.gz").header
    assert read_grid(tmp_path / "mask.nii.gz").matches(grid)
    assert (header["qform_code"], header["sform_code"]) == forms
