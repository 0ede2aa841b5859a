"""Masks beside their references, as `evaluate` scores them and `figure` draws them."""

from collections.abc import Mapping
from pathlib import Path

from ..data.agreement import disagreement
from ..data.cases import Case
from ..data.grid import Volume
from ..data.labels import as_labels, numbered_labels, to_classes, to_values
from ..data.layouts import find_masks
from ..data.layouts.files import by_name, without_mask_suffix
from ..data.partial import as_partial, read_unknown
from ..data.reading import read_mask, read_placement, segment_labels
from ..data.structure_names import find_structure
from ..runtime.errors import InputError, listing
from .gallery import Shown
from .results import layering, mask_folder, mask_values, structures_of


class Pairs:
    """Masks and their references, paired by name, and the structures to score in them.

    Attributes:
        structures, in_truth: each structure's value in the masks, and in the references.
        undrawn: the masks' other structures, which the references' data set does not name.
    """

    def __init__(self, masks: object, truth: object, labels: object, volume: object, partial: object) -> None:
        predicted, (references, described, self.of_training) = find_masks(masks).by_case, find_masks(truth, volume)
        references = dict(zip(references, as_partial([*references.values()], partial), strict=True))
        self.predicted, self.references = _by_case(predicted, references), _by_case(references, predicted)
        self.names = _paired(self.predicted, self.references)
        ours, theirs = ({name: cases[name] for name in self.names} for cases in (self.predicted, self.references))
        layers = layering(ours), layering(theirs)
        self.layered = {name for each in layers for name in each if each[name]}
        naming, both = [theirs[name] for name in layers[1]], [*theirs.values(), *ours.values()]
        self.structures = structures_of(mask_folder(masks), labels, described, naming, both)
        _check_segments(segment_labels([ours[name] for name in layers[0]]), self.structures)
        self.in_truth = _values_in_truth(self.structures, as_labels(described) if described and labels is None else {})
        self.undrawn = [name for name in self.structures if name not in self.in_truth]
        self.structures = {name: self.structures[name] for name in self.in_truth}

    def shown(self, name: str) -> tuple[Shown, set[int]]:
        """With the values that the reference holds."""
        case, (mask, reference, values) = self.references[name], self.read(name)
        return Shown(name, case, mask, reference, unknown=read_unknown(case, mask.grid, self.in_truth)), values

    def left_out(self, values: Mapping[str, set[int]]) -> dict[str, list]:
        """From the values that the reference of each scored case holds."""
        present, wanted = set().union(*values.values()), set(self.in_truth.values())
        if present and not present & wanted:
            raise InputError(
                f"The references hold the values {listing(sorted(present))}, none of them in {self.in_truth}."
            )
        return {
            "masks_without_reference": [name for name in self.predicted if name not in self.references],
            "references_without_mask": [name for name in self.references if name not in self.predicted],
            "failed": [name for name in self.names if name not in values],
            "reference_values_not_scored": sorted(present - wanted),
            "structures_without_reference": self.undrawn,
        }

    def read(self, name: str, whole: str = "") -> tuple[Volume, Volume, set[int]]:
        """The mask, its reference with the mask's values, and the values that the reference holds."""
        ours, case, in_truth = self.predicted[name], self.references[name], self.in_truth
        frame = read_placement(case, "image" if "image" in case else "label")
        reference = read_mask(case, in_truth, whole=in_truth.get(whole))
        values = mask_values(reference.array, case)
        renumbered = Volume(to_values(to_classes(reference.array, in_truth), self.structures), reference.affine)
        mask = read_mask(ours, self.structures, frame, self.structures.get(whole))
        mask_values(mask.array, ours)  # or a scan among the masks would be scored
        for other, grid in ((ours["label"], mask.grid), (case.get("image"), frame.grid)):
            if other and (reason := disagreement(renumbered, grid)):
                raise InputError(f"{case['label']} has the size of {other}, but {reason}. Give it the scan's header.")
        return mask, renumbered, values


def _paired(predicted: Mapping[str, Case], references: Mapping[str, Case]) -> list[str]:
    if not (names := [name for name in predicted if name in references]):
        raise InputError(f"No mask ({listing(predicted, 2)}) has the name of a reference ({listing(references, 2)}).")
    if same := [name for name in names if Path(predicted[name]["label"]).samefile(references[name]["label"])]:
        raise InputError(
            f"The mask and the reference of {listing(same)} are one file, which would score perfectly. "
            "Give the folder of the predicted masks first, and keep them apart from the data set."
        )
    return names


def _check_segments(segments: Mapping[str, int] | None, structures: Mapping[str, int]) -> None:
    if segments and not segments.keys() & structures.keys() and structures != numbered_labels(structures.values()):
        raise InputError(
            f"The masks' segments are {listing(segments, 10)}, and none is named {listing(structures, 10)}. "
            "Give --labels the segments' names, with the references' values."
        )


def _by_case(masks: Mapping[str, Case], partners: Mapping[str, Case]) -> dict[str, Case]:
    """Without an ending such as `_seg`, unless a partner has the very name. Two masks of one case are refused."""
    paths = by_name(
        (name if name in partners else without_mask_suffix(name).removesuffix("_0000"), Path(name)) for name in masks
    )
    return {name: masks[str(path)] for name, path in paths.items()}


def _values_in_truth(structures: dict[str, int], theirs: Mapping[str, int]) -> dict[str, int]:
    """Where both sides name their structures, the names must pair up: values that happen to agree prove nothing.

    If the references name only some of the masks' structures, the others were not drawn, and are left out.
    """
    named = all(labels and labels != numbered_labels(labels.values()) for labels in (structures, theirs))
    matches = {name: find_structure(name, theirs) for name in structures}
    unmatched = [name for name, match in matches.items() if match is None]
    if named and unmatched and theirs.keys() - matches.values():
        raise InputError(
            f"The masks' {listing(unmatched)} is not among the references' {listing(theirs, 10)}. "
            "Give both sides the same names, or pass --labels if their values agree."
        )
    if len(theirs) == len(structures) == 1:
        return dict.fromkeys(structures, *theirs.values())
    return as_labels(
        {name: theirs[match] if match else structures[name] for name, match in matches.items() if match or not named}
    )
