"""Reading a label that a viewer submits. Viewers number segments by their place in a list, so names decide."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.cases import Case
from ..data.grid import Volume
from ..data.labels import plain_name, to_classes, to_values, values_in
from ..data.reading import OTHER_SEGMENT, read_grid, read_label, read_mask, segment_labels
from ..runtime.errors import InputError, listing

NOT_STRUCTURES = ("background", "foreground_scribbles", "background_scribbles")  # segments that Slicer's module adds


def read_submission(case: Case, labels: Mapping[str, int], label_info: Any) -> Volume:
    """The case's label on its scan's grid, with the values of `labels`. Nothing that was drawn is dropped unsaid."""
    grid = read_grid(case)
    if not read_mask(case).grid.lies_within(grid):
        raise InputError(
            "The label is not on this scan's grid, so it was drawn on another. Submit it under that one's name."
        )
    if segments := segment_labels([case]):
        aids = dict(zip(NOT_STRUCTURES, range(OTHER_SEGMENT - 1, 0, -1), strict=False))
        if OTHER_SEGMENT in read_label(case, aids | dict(labels), grid).array:
            raise _unknown([name for name in segments if name not in {*labels, *aids}] or ["an unnamed one"], labels)
        mask, numbers = read_label(case, labels, grid).array, dict(labels)
    else:
        mask = read_label(case, {}, grid).array
        numbers = _numbers(values_in(mask), labels, label_info)
    classes = to_classes(mask, numbers) if numbers else np.zeros(1, np.uint8)
    if not classes.any():
        raise InputError("The label is empty. Draw the structures, and submit it again.")
    return Volume(to_values(classes, {name: labels[name] for name in numbers}), grid.affine)


def _numbers(values: set[int], labels: Mapping[str, int], label_info: Any) -> dict[str, int]:
    """Which value of a plain label map is which structure."""
    places = {name: place for place, name in enumerate(labels, 1)}
    if not label_info:
        if len(labels) == 1 and len(values) == 1:
            return dict.fromkeys(labels, *values)
        for numbers in (labels, places):  # as stored, or as served
            if values <= set(numbers.values()):
                return dict(numbers)
        raise InputError(f"The label has the values {listing(sorted(values))}, but the structures are {labels}.")
    try:
        names = [plain_name(entry["name"]) for entry in label_info]
        indices = [int(entry.get("idx", place)) for place, entry in enumerate(label_info, 1)]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError("""label_info must be a list such as [{"name": "left_atrium", "idx": 1}].""") from error
    # Slicer's idx also counts the segments that it leaves out of the file, where the rest are numbered from 1.
    if indices == sorted(indices) and min(indices) > 0 and max(values, default=0) <= len(names):
        indices = list(range(1, len(names) + 1))
    named = dict(zip(indices, names, strict=True))
    drawn = [(named.get(value, f"value {value}"), value) for value in values if named.get(value) not in NOT_STRUCTURES]
    if unknown := [name for name, _ in drawn if name not in labels]:
        raise _unknown(unknown, labels)
    if len(dict(drawn)) < len(drawn):
        raise InputError("Two segments have the same name. Merge them, and submit the label again.")
    return dict(drawn)


def _unknown(names: list[str], labels: Mapping[str, int]) -> InputError:
    return InputError(
        f"The label has segments that are not among the server's structures: {listing(names)}. "
        f"Remove them, or rename them to {listing(labels, len(labels))}."
    )
