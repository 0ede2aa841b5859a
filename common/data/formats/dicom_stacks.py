"""Sorting a folder's DICOM slices into volumes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

import numpy as np

from ...runtime.errors import InputError, listing, note
from .dicom_files import IMAGE, OTHER, Slice, content_of, read_header, read_pixels, slices_in

# What tells apart the slices at one position, the most telling first.
TIMES = ("TemporalPositionIdentifier", "TriggerTime", "DiffusionBValue", "AcquisitionNumber", "AcquisitionTime")
PARALLEL = 0.9995  # the cosine of under two degrees


def stack_slices(paths: Iterable[Path]) -> list[list[Slice]]:
    """Split by series, echo and direction, and then by the repeats of each position, such as time points."""
    slices = _images(paths := list(paths))
    if not slices:
        raise InputError(f"No DICOM file in {paths[0].parent} is a slice with a position and a spacing.")
    normals: list[np.ndarray] = []

    def plane(each: Slice) -> tuple:
        if not any(abs(normal @ each.normal) > PARALLEL for normal in normals):
            normals.append(each.normal)
        direction = next(index for index, normal in enumerate(normals) if abs(normal @ each.normal) > PARALLEL)
        echo = float(each.tags.get("EchoTime") or 0), str(each.tags.get("EchoNumbers"))
        return *echo, int(np.abs(each.normal).argmax()), direction, each.tags["Rows"], each.tags.get("Columns")

    stacks = _grouped(sorted(slices, key=lambda each: each.number), lambda each: (*_series(each), *plane(each)))
    # Cine stacks are often stored with a series for each slice.
    lone = _grouped((each for stack in stacks if len(_by_position(stack)) == 1 for each in stack), plane)
    stacks = [stack for stack in stacks if len(_by_position(stack)) > 1] + lone
    scans = [stack for stack in stacks if len(_by_position(stack)) > 1 and not _is_localiser(stack[0])] or stacks
    if others := [each.path.name for stack in stacks if not any(stack is scan for scan in scans) for each in stack]:
        note(f"localisers and lone slices in {paths[0].parent} are not used: {listing(dict.fromkeys(others), 3)}.")
    return [volume for stack in scans for volume in _repeats(stack)]


def _images(paths: list[Path]) -> list[Slice]:
    slices: list[Slice] = []
    for path in paths:
        if (content := content_of(header := read_header(path))) == IMAGE:
            slices += slices_in(path, header)
        elif content != OTHER:
            note(f"{path} is a {content} among a scan's slices, and is not used.")
    # A screenshot is a series of its own. Any other image without geometry is a damaged slice.
    stacks = {str(each.tags.get("SeriesInstanceUID")) for each in slices if each.is_placed}
    for each in slices:
        uid = each.tags.get("SeriesInstanceUID")
        if not each.is_placed and (not uid or any(stack.startswith(uid) for stack in stacks)):
            raise InputError(f"{each.path} has no position and spacing. Is the file whole?")
    return [each for each in slices if each.is_placed]


def _repeats(stack: list[Slice]) -> list[list[Slice]]:
    positions = _by_position(stack)
    uneven = len(set(map(len, positions))) > 1
    positions = [sorted(_without_copies(own, uneven), key=lambda each: (_time(each), each.number)) for own in positions]
    if len(set(map(len, positions))) > 1:  # counting along each position would take a slice from the next time point
        volumes = _grouped((each for own in positions for each in own), _time)
        if len(volumes) != max(map(len, positions)):
            raise InputError(
                f"{stack[0].path.parent} holds more slices at some positions than at others. Is a file missing?"
            )
        return volumes
    volumes = [[own[index] for own in positions] for index in range(len(positions[0]))]
    untimed = any(len(set(map(_time, own))) < len(own) for own in positions)
    if untimed and not _numbered_in_order(volumes):
        raise InputError(
            f"{stack[0].path.parent} holds {len(volumes)} slices at each position, and neither their times nor their "
            "numbers say which belong together. Export one time point."
        )
    return volumes


def _without_copies(repeats: list[Slice], whatever_their_numbers: bool) -> list[Slice]:
    """A slice that was sent twice may have a new UID, and even a new number."""
    alike = _grouped(repeats, lambda each: (_time(each), 0 if whatever_their_numbers else each.number))
    return [
        copies[0]
        for group in alike
        for copies in (
            _grouped(group, lambda each: read_pixels(each.path)[each.frame or 0].tobytes()) if group[1:] else [group]
        )
    ]


def _numbered_in_order(volumes: list[list[Slice]]) -> bool:
    """Volume after volume, or position after position."""
    numbers = np.array([[each.number for each in volume] for volume in volumes])
    by_volume = (numbers.max(1)[:-1] < numbers.min(1)[1:]).all()
    steps = np.diff(numbers, axis=0)
    return bool(by_volume or steps.min() == steps.max() > 0)


def _by_position(stack: list[Slice]) -> list[list[Slice]]:
    return _grouped(stack, lambda each: round(each.height, 2))


def _series(each: Slice) -> tuple[int, str]:
    return int(each.tags.get("SeriesNumber") or 0), str(each.tags.get("SeriesInstanceUID"))


def _time(each: Slice) -> tuple:
    """Magnitude and phase, and other images that are described differently, are told apart too."""
    times = (float(str(each.tags.get(tag) or 0).replace(":", "")) for tag in TIMES)
    return tuple(each.tags.get("ImageType") or ())[2:], str(each.tags.get("SeriesDescription")), *times


def _is_localiser(each: Slice) -> bool:
    return "LOCALIZER" in (each.tags.get("ImageType") or ())


def _grouped(slices: Iterable[Slice], key: Callable[[Slice], Hashable]) -> list[list[Slice]]:
    """In the order of the keys."""
    groups: dict = defaultdict(list)
    for each in slices:
        groups[key(each)].append(each)
    return [groups[each] for each in sorted(groups)]
