"""NRRD, and 3D Slicer's segmentations in it."""

import bz2
import gzip
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import count, takewhile
from pathlib import Path

import numpy as np
from nibabel import affines

from ..grid import Volume
from ..labels import plain_name, structure_colours
from .opened import LPS_TO_RAS, Opened, Segment

UNPACKERS: dict[str, Callable] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
MILLIMETRES = {
    **dict.fromkeys(("", "mm", "millimeter", "millimetre", "pixel", "px", "voxel", "???"), 1.0),
    **dict.fromkeys(("um", "\N{MICRO SIGN}m", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1e3),
}


def open_nrrd(path: Path) -> Opened:
    import nrrd

    with path.open("rb") as file:  # given bytes, pynrrd would drop the accents from segments' names
        header = nrrd.read_header(line.decode(errors="ignore") for line in file)
    sizes = header["sizes"].tolist()
    steps = np.diag(np.nan_to_num(header.get("spacings", np.ones(len(sizes))), nan=1))[:, :3]
    steps = np.asarray(header.get("space directions", steps), float)
    order = sorted(range(len(sizes)), key=lambda axis: not np.nan_to_num(steps[axis]).any())  # spatial axes first
    space = header.get("space", "LPS").upper()
    letters = [word[0] for word in space.split("-")] if "-" in space else list(space)
    to_ras = np.diag([1 if letters[0] == "R" else -1, 1 if letters[1] == "A" else -1, 1, 1])
    affine = np.eye(4)
    if len(sizes) >= 3:
        affine = to_ras @ affines.from_matvec(steps[order[:3], :3].T, header.get("space origin", np.zeros(3))[:3])
        affine = (
            np.diag([*_millimetres(header, order), 1]) @ affine
            if "space units" in header
            else affine @ np.diag([*_millimetres(header, order), 1])
        )
    segments = [
        # Before Slicer 4.11 each segment had a layer of its own, with the value 1.
        Segment(
            re.sub(r"^segment_\d+$", "", plain_name(header[f"Segment{index}_Name"])),  # Slicer's default is no name
            int(header.get(f"Segment{index}_Layer", index)),
            int(header.get(f"Segment{index}_LabelValue", 1)),
        )
        for index in takewhile(lambda index: f"Segment{index}_Name" in header, count())
    ]
    shape = tuple(sizes[axis] for axis in order)
    return Opened(shape, affine, lambda: _voxels(path).transpose(order), segments=segments)


def _millimetres(header: Mapping, order: list[int]) -> list[float]:
    """In each spatial axis's unit."""
    units = header.get("space units") or [header.get("units", [""] * len(order))[axis] for axis in order[:3]]
    if unknown := [unit for unit in units[:3] if unit.lower().removesuffix("s") not in MILLIMETRES]:
        raise ValueError(f"its unit of length, {unknown[0]}, is not known")
    return [MILLIMETRES[unit.lower().removesuffix("s")] for unit in units[:3]]


def _voxels(path: Path) -> np.ndarray:
    """pynrrd would unpack a file whole before it compared the size with the header's."""
    import nrrd

    with ExitStack() as files:
        file = files.enter_context(path.open("rb"))
        header = nrrd.read_header(file)
        skips = any(value for key, value in header.items() if key.endswith("skip"))
        if skips or header["encoding"] not in UNPACKERS:
            return nrrd.read_data(header, file, str(path))
        if detached := header.get("data file", header.get("datafile")):
            file = files.enter_context((path.parent / detached).open("rb"))
        array = np.empty(header["sizes"][::-1], nrrd.reader._determine_datatype(header))
        stream = files.enter_context(UNPACKERS[header["encoding"]](file))
        if stream.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes or stream.read(1):
            raise ValueError("it does not hold as many voxels as its header says")
        return array.T


def encode_segmentation(mask: Volume, labels: Mapping[str, int]) -> bytes:
    """The content of a .seg.nrrd file. pynrrd's own writer takes only ASCII names, and stamps the time on a file."""
    import nrrd

    lps = LPS_TO_RAS @ mask.affine
    array = mask.array.astype(np.min_scalar_type(max(labels.values())).newbyteorder("<"), copy=False)
    lines = [
        "NRRD0004",
        f"type: {array.dtype.name}",
        "dimension: 3",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, array.shape))}",
        f"space directions: {nrrd.format_matrix(lps[:3, :3].T)}",
        "kinds: domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {nrrd.format_vector(lps[:3, 3])}",
        "Segmentation_ContainedRepresentationNames:=Binary labelmap|",
        "Segmentation_MasterRepresentation:=Binary labelmap",  # the next field's name in older Slicers
        "Segmentation_SourceRepresentation:=Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset:=0 0 0",
    ]
    for index, (name, colour) in enumerate(structure_colours(labels).items()):
        fields = {
            "ID": f"Segment_{index + 1}",
            "Name": name,
            "NameAutoGenerated": 0,
            "Color": " ".join(f"{part / 255:.6g}" for part in colour),
            "ColorAutoGenerated": 0,
            "LabelValue": labels[name],
            "Layer": 0,
            "Extent": " ".join(f"0 {size - 1}" for size in array.shape),
        }
        lines += [f"Segment{index}_{key}:={value}" for key, value in fields.items()]
    return "\n".join([*lines, "", ""]).encode() + gzip.compress(array.tobytes("F"), compresslevel=1, mtime=0)
