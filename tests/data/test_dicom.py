"""DICOM as scanners and archives export it."""

import shutil

import gdcm
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from common.data.cases import patients_of
from common.data.formats import dicom_files, dicom_stacks
from common.data.grid import Grid, Volume
from common.data.layouts import find_masks, find_scans
from common.data.reading import read_grid, read_image, read_label
from common.data.writing import write_mask
from tests.helpers import box, noise, refusal
from tests.writers import write_dicom

SCAN, AFFINE = (noise((7, 9, 5)) * 1000).astype(np.uint16), np.diag([1, 2, 3, 1.0])
SERIES = {"SeriesInstanceUID": "1.2", "shuffle": False}


def assert_read(folder, expected=SCAN, **case):
    image = read_image({"image": str(folder)} | case)
    np.testing.assert_array_equal(image.array, expected)
    np.testing.assert_allclose(image.affine, AFFINE)


def rewrite(path, target=None, **tags):
    file = pydicom.dcmread(path)
    file.update(tags)
    file.save_as(target or path)


def item(**tags):
    made = Dataset()
    made.update(tags)
    return [made]


def write_enhanced(path, volumes, scratch):
    """The volumes' frames interleaved, and each scaled by its own group."""
    files = [
        pydicom.dcmread(each) for each in sorted(write_dicom(scratch, volumes[0], AFFINE, shuffle=False).iterdir())
    ]
    whole, frames = files[0], [(index, time) for index in range(len(files)) for time in range(len(volumes))][::-1]
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=files[index].ImagePositionPatient),
            FrameContentSequence=item(TemporalPositionIndex=time + 1),
            PixelValueTransformationSequence=item(RescaleSlope=0.5, RescaleIntercept=0),
        )[0]
        for index, time in frames
    ]
    whole.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=whole.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=whole.PixelSpacing),
    )
    whole.SOPClassUID, whole.NumberOfFrames, whole.SeriesNumber = uid.EnhancedMRImageStorage, len(frames), 2
    whole.PixelData = b"".join((2 * volumes[time][..., index].T).tobytes() for index, time in frames)
    del whole.ImagePositionPatient, whole.ImageOrientationPatient, whole.PixelSpacing
    path.parent.mkdir(exist_ok=True)
    whole.save_as(path, enforce_file_format=True)


def test_an_enhanced_file_alone_with_time_points_or_beside_a_classic_series(tmp_path):
    write_enhanced(tmp_path / "a/IM1", [SCAN], tmp_path / "scratch")
    assert_read(tmp_path / "a")
    write_enhanced(tmp_path / "a/IM1", [SCAN + 1, SCAN + 2], tmp_path / "scratch")
    write_dicom(tmp_path / "a", SCAN, AFFINE)
    for choice in range(3):
        assert_read(tmp_path / "a", SCAN + choice, volume=str(choice))


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless"])
def test_compressed_slices(tmp_path, syntax):
    scan = np.tile(SCAN, (5, 4, 1))
    for path in write_dicom(tmp_path, scan, AFFINE).iterdir():
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(tmp_path / ".packed"))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        packed, file = pydicom.dcmread(tmp_path / ".packed"), pydicom.dcmread(path)
        file["PixelData"], file.file_meta.TransferSyntaxUID = packed["PixelData"], packed.file_meta.TransferSyntaxUID
        assert file.file_meta.TransferSyntaxUID.is_compressed
        file.save_as(path)
    assert_read(tmp_path, scan)


def test_objects_that_are_no_images_in_and_above_a_series(tmp_path):
    series = write_dicom(tmp_path / "study/series", SCAN, AFFINE, **SERIES)
    for path, kind in {
        series / "XX_1": "1.3.46.670589.11.0.0.12.2",
        tmp_path / "study/SR": uid.BasicTextSRStorage,
    }.items():
        (other,) = item(SOPClassUID=kind, SOPInstanceUID="1.9", SeriesInstanceUID="1.2", Modality="MR")
        other.save_as(path, enforce_file_format=True, implicit_vr=True)
    assert find_scans(tmp_path) == [{"name": "study_series", "image": str(series)}]
    assert_read(series)


def test_a_localiser_and_slices_sent_twice_make_no_second_volume(tmp_path, capsys):
    write_dicom(tmp_path, SCAN, AFFINE, **SERIES)
    rewrite(tmp_path / "001", tmp_path / "scout", ImageOrientationPatient=[0, 1, 0, 0, 0, -1], SOPInstanceUID="1.7")
    rewrite(tmp_path / "003", tmp_path / "again", SOPInstanceUID="1.8", InstanceNumber=9)
    assert_read(tmp_path)
    assert "are not used: scout" in capsys.readouterr().out


def test_a_cine_stack_with_a_series_for_each_slice(tmp_path):
    for phase in (0, 1):
        write_dicom(tmp_path, SCAN + phase, AFFINE, f"{phase}_", shuffle=False, TriggerTime=300 * phase)
        for index in range(1, 6):
            rewrite(tmp_path / f"{phase}_00{index}", SeriesInstanceUID=f"1.{index}", SeriesNumber=index)
    assert_read(tmp_path, SCAN + 1, volume="1")


def test_time_points_follow_their_times_and_are_refused_if_nothing_orders_them(tmp_path):
    for time, numbers in enumerate(([1, 9, 4, 5, 10], [7, 2, 3, 8, 6])):
        write_dicom(tmp_path, SCAN + time, AFFINE, f"{time}_", **SERIES)
        for index, number in enumerate(numbers, 1):
            rewrite(tmp_path / f"{time}_00{index}", InstanceNumber=number)
    assert "which belong together" in refusal(read_image, {"image": str(tmp_path), "volume": "0"})
    for path in tmp_path.iterdir():
        rewrite(path, AcquisitionTime=f"12000{path.name[0]}")
    assert_read(tmp_path, SCAN + 1, volume="1")


def test_a_missing_slice_is_never_taken_from_another_time_point(tmp_path):
    for time in (0, 1):
        write_dicom(tmp_path, SCAN + time, AFFINE, f"{time}_", TriggerTime=time, **SERIES)
    (tmp_path / "0_003").unlink()
    assert "Is a file missing?" in refusal(read_image, {"image": str(tmp_path), "volume": "0"})


def test_enhanced_files_of_several_patients_are_a_scan_each(tmp_path):
    for name in "ab":
        write_enhanced(tmp_path / f"scans/{name}.dcm", [SCAN], tmp_path / "scratch")
        rewrite(tmp_path / f"scans/{name}.dcm", PatientID=name)
    first, second = find_scans(tmp_path / "scans")
    assert [second] == find_scans(tmp_path / "scans/b.dcm") and first["name"] == "a"
    assert_read(second["image"])


def test_slices_without_a_preamble(tmp_path):
    for path in write_dicom(tmp_path / "a", SCAN, AFFINE).iterdir():
        bare = Dataset(pydicom.dcmread(path))
        bare.save_as(path, implicit_vr=True)
        assert b"DICM" not in path.read_bytes()
    assert_read(*(case["image"] for case in find_scans(tmp_path)))


def test_a_dicom_seg_is_read_back_by_its_names(tmp_path):
    scan, labels = write_dicom(tmp_path / "a", noise() * 99, AFFINE), {"medial_meniscus": 7, "other": 3}
    mask, grid = box(value=7) + box(value=3, start=1, stop=3), read_grid({"image": str(scan)})
    write_mask(tmp_path / "masks/a.seg.dcm", Volume(mask, grid.affine), scan, labels=labels)
    shutil.copy(tmp_path / "masks/a.seg.dcm", tmp_path / "masks/b.dcm")
    cases = find_masks(tmp_path / "masks").by_case
    assert list(cases) == ["a", "b"]
    np.testing.assert_array_equal(read_label(cases["b"], labels, Grid(mask.shape, AFFINE)).array, mask)


def test_a_word_as_the_volume_chooses_among_folders(tmp_path, capsys):
    for name in ("DESS", "locator"):
        write_dicom(tmp_path / "p" / name.lower()[0], SCAN, AFFINE, SeriesDescription=name)
    assert [case["name"] for case in find_scans(tmp_path, "dess")] == ["p_d"]
    assert "are not used: p/l" in capsys.readouterr().out
    assert "No DICOM series is described as T2" in refusal(find_scans, tmp_path, "T2")


def test_a_patient_is_known_by_a_case_and_never_by_their_id(tmp_path):
    ids = {"a": "9001", "b": "9002", "c": "9001"}
    cases = [{"image": str(write_dicom(tmp_path / name, SCAN, AFFINE, PatientID=id))} for name, id in ids.items()]
    assert patients_of(cases) == ["the patient of a", "the patient of b", "the patient of a"]


def test_a_collections_headers_are_read_once_and_again_when_they_change(tmp_path, monkeypatch):
    for number in range(20):
        write_dicom(tmp_path / f"{number:02}", SCAN[..., :2], AFFINE)
    for case in find_scans(tmp_path):
        read_grid(case)
    read, original = [], dicom_files.read_header
    for module in (dicom_files, dicom_stacks):
        monkeypatch.setattr(module, "read_header", lambda path: (read.append(path.parent.name), original(path))[1])
    write_dicom(tmp_path / "07", SCAN[..., :2], np.diag([2, 2, 3, 1.0]))
    assert [read_grid(case).spacing[0] for case in find_scans(tmp_path)] == [1] * 7 + [2] + [1] * 12
    assert set(read) == {"07"}
