"""Masks as DICOM Segmentation objects that refer to the slices of their scan."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.errors import InputError
from ..grid import Volume
from ..labels import plain_name, structure_colours, to_classes
from .dicom import chosen_slices
from .dicom_files import Slice
from .opened import LPS_TO_RAS, Opened, Segment

MAKER = "fewlabel-bundles"
VERSION = "1"  # of the way in which these files are written
LONGEST_TEXT = 64
# highdicom needs these, and refuses what anonymisers leave in them. They start blank, and are copied in at the end.
MAY_BE_BLANK = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
CONCEPTS = {"menisc": "Meniscus", "cartilage": "Cartilage", "left_atrium": "LeftAtrium"}  # by a part of the name


def open_dicom_seg(path: Path) -> Opened:
    """On the smallest grid that holds its frames: empty ones are not stored."""
    import highdicom

    file = highdicom.seg.segread(path)
    if (geometry := file.get_volume_geometry()) is None:
        raise InputError(
            f"The frames of {path} do not lie on one regular grid. Convert it to NIfTI, as 3D Slicer does."
        )
    numbers = list(file.segment_numbers)
    names = [plain_name(file.get_segment_description(number).segment_label) for number in numbers]

    def layer(index: int) -> np.ndarray:
        return file.get_volume(segment_numbers=[numbers[index]]).array[..., 0] >= 0.5

    segments = [Segment(name, index, 1) for index, name in enumerate(names)]
    return Opened.of_layers(geometry.spatial_shape, LPS_TO_RAS @ geometry.affine, layer, segments)


def encode_dicom_seg(mask: Volume, labels: Mapping[str, int], folder: Path, choice: str | None) -> bytes:
    """A binary segment for each structure. `mask` is on the grid of the series in `folder`."""
    import highdicom
    import pydicom
    from pydicom.uid import generate_uid

    slices = chosen_slices(folder, choice)
    instances = [str(each.tags.get("SOPInstanceUID") or "") for each in slices]
    if slices[0].frame is not None:
        raise InputError(
            f"{folder} is multi-frame DICOM, for which no DICOM SEG is written. Choose another --mask_format."
        )
    if not slices[0].tags.get("SeriesInstanceUID") or "" in instances or len(set(instances)) < len(instances):
        raise InputError(
            f"The slices in {folder} lack the UIDs that a DICOM SEG refers to. Choose another --mask_format."
        )
    header = pydicom.dcmread(slices[0].path, stop_before_pixels=True, force=True)
    header.decode()
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
        if not header.get(keyword):
            setattr(header, keyword, generate_uid(entropy_srcs=[keyword, header.SeriesInstanceUID]))
    header.SOPClassUID = header.get("SOPClassUID") or pydicom.uid.MRImageStorage
    gap = (slices[-1].height - slices[0].height) / (len(slices) - 1)
    frames = to_classes(np.ascontiguousarray(mask.array.T), labels)
    # The same result gets the same UIDs, so an archive does not store it twice.
    content = [*instances, repr(dict(labels)), hashlib.sha256(frames.data).hexdigest()]
    segmentation = highdicom.seg.Segmentation(
        source_images=[_source(each, header, gap) for each in slices],
        pixel_array=frames,
        segmentation_type="BINARY",
        segment_descriptions=_segments(labels),
        series_instance_uid=generate_uid(entropy_srcs=["series", *content]),
        series_number=1000 + max(0, int(header.get("SeriesNumber") or 0)) % 10**9,
        sop_instance_uid=generate_uid(entropy_srcs=["instance", *content]),
        instance_number=1,
        manufacturer=MAKER,
        manufacturer_model_name=MAKER,
        software_versions=VERSION,
        device_serial_number="0",
        series_description="Automatic segmentation",
        content_label="SEGMENTATION",
        specific_character_set="ISO_IR 192",
    )
    segmentation.copy_patient_and_study_information(header)
    segmentation.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def dicom_seg_essence(content: bytes) -> object:
    """What two files of one result share: each has its own time of writing."""
    import pydicom

    file = pydicom.dcmread(io.BytesIO(content))
    return file.SOPInstanceUID, file.PixelData


def _source(own: Slice, header: Any, gap: float) -> Any:
    """A slice's place and identity, with the first slice's values for what a series should share but may not."""
    import pydicom

    source = pydicom.Dataset()
    for keyword in MAY_BE_BLANK:
        setattr(source, keyword, None)
    shared = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPClassUID", "Rows", "Columns")
    for keyword in (*shared, "ImageOrientationPatient", "PixelSpacing", "Manufacturer", "LossyImageCompression"):
        if header.get(keyword):
            source.add(header[keyword])
    for keyword in ("SOPInstanceUID", "ImagePositionPatient"):
        setattr(source, keyword, own.tags[keyword])
    source.Modality = header.get("Modality") or "MR"
    source.SliceThickness = source.SpacingBetweenSlices = f"{gap:.8g}"  # readers take either for the voxels' depth
    return source


def _segments(labels: Mapping[str, int]) -> list:
    import highdicom
    from pydicom.sr.codedict import codes

    algorithm = highdicom.AlgorithmIdentificationSequence(MAKER, codes.DCM.ArtificialIntelligence, VERSION)
    return [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=name.replace("\\", "/")[:LONGEST_TEXT],
            segmented_property_category=codes.SCT.AnatomicalStructure,
            segmented_property_type=getattr(
                codes.SCT, next((concept for word, concept in CONCEPTS.items() if word in name), "Tissue")
            ),
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
            display_color=highdicom.color.CIELabColor.from_rgb(*colour),
        )
        for number, (name, colour) in enumerate(structure_colours(labels).items(), 1)
    ]
