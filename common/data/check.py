"""Finding what would spoil training, before it starts."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..runtime import ranks
from ..runtime.errors import InputError, attempt, listing
from ..runtime.threads import map_threads
from .agreement import disagreement
from .cases import NO_LABELLED_SCANS, Case, case_name, patients_of, without_label
from .channels import modalities_of, read_channels
from .decoded import first_use
from .drawn import FEW_SLICES
from .grid import Grid, Volume, mask_onto
from .labels import BACKGROUND, MOST_STRUCTURES, numbered_labels, values_in
from .masks import bounding_box, slice_areas
from .partial import IF_PARTIAL, looks_partial, read_unknown
from .reading import label_values, read_grid, read_mask
from .remembered import recalled
from .split import Split
from .structures import choose_structures

MOST_MASK_LEVELS = 8
LEVEL_SAMPLES = 20_000
SPECK_SHARE = 0.1
ODD_VOXEL_SIZE = 4  # times larger or smaller than the median scan's


@dataclass
class Findings:
    """One line each. Problems would spoil training, doubts probably would, and notes deserve a look."""

    problems: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Inspection(Findings):
    grid: Grid | None = None
    modalities: list[str] = field(default_factory=list)  # one for each channel
    content: str = ""  # the same for the same voxels, in any file and axis order
    specks: list[int] = field(default_factory=list)  # the values that are a small part of all that is drawn
    levels: int = 0  # of a sample of the scan's voxels
    values: list[int] = field(default_factory=list)
    slices: int = 0  # that the label touches, along the axis where they are fewest
    extent: float = 0  # the same in millimetres
    unknown: float = 0  # the share of the scan of which a partial label says nothing


@dataclass
class Report(Findings):
    inspections: dict[str, list[Inspection]] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)


def check_training(
    split: Split,
    labeled: Sequence[Case],
    unlabeled: Sequence[Case],
    validation: Sequence[Case],
    labels: object = None,
    sole_structure: str | None = None,
    trust_labels: bool = False,
    known: dict[str, int] | None = None,
    cache_dir: Path | None = None,
) -> dict[str, int]:
    """Check the cases that a run was given, and return the structures that it segments.

    Args:
        known: the structures of the model that it starts from.
        cache_dir: where earlier runs may have left what they found in these very files.
    """
    if not labeled and labels is None and (labels := known) is None:
        raise InputError(NO_LABELLED_SCANS)
    held_out = [case for case in validation if case not in labeled]
    given = Split([*labeled], [*unlabeled], held_out, split.test, split.labels)
    with first_use(cache_dir):
        report = check_split(given, labels, sole_structure, known)
        settle(report, trust_labels)
    return report.labels


def settle(report: Report, trust_labels: bool) -> None:
    """Print what can be lived with, and refuse the rest."""
    for note in report.notes + (report.doubts if trust_labels else []):
        print(f"note: {note}")
    if problems := report.problems + ([] if trust_labels else report.doubts):
        hint = (
            ["If such files are right as they are, pass --trust_labels."] if report.doubts and not trust_labels else []
        )
        raise InputError("\n  ".join(["The data would spoil training:", *problems, *hint]))


def check_split(
    split: Split, labels: object = None, sole_structure: str | None = None, known: dict[str, int] | None = None
) -> Report:
    # Test scans are opened only to see whether one is also a training scan. Their labels stay closed.
    test = [without_label(case) for case in split.test]
    parts = {"labelled": split.labeled, "unlabelled": split.unlabeled, "validation": split.validation, "test": test}
    found = iter(ranks.map_shared(inspect, [case for cases in parts.values() for case in cases]))
    report = Report(inspections={part: list(islice(found, len(cases))) for part, cases in parts.items()})
    for part, inspections in report.inspections.items():
        for inspection in inspections:
            (report.notes if part == "test" else report.problems).extend(inspection.problems)
            (report.notes if part == "test" else report.doubts).extend(inspection.doubts)
            report.notes += inspection.notes
    everything = [(part, *pair) for part in parts for pair in zip(parts[part], report.inspections[part], strict=True)]
    _find_leaks(everything, report)
    report.problems += _other_channels([(case, each) for part, case, each in everything if part != "test"])
    report.notes += _odd_spacings([(case, each.grid) for _, case, each in everything if each.grid])
    sound = [case for part, case, each in everything if part == "labelled" and each.values and not each.problems]
    if not split.labeled and labels is None:
        pass  # there are no structures to find
    elif sound or not split.labeled:
        try:
            report.labels = choose_structures(sound, labels, split.labels, sole_structure, known)
        except InputError as error:
            report.problems.append(str(error))
    elif not report.problems:
        report.problems.append("Every label is empty.")
    if shares := [1 - each.unknown for each in report.inspections["labelled"] if each.unknown]:
        report.notes.append(
            f"{len(shares)} of the {len(split.labeled)} labels are partial, and cover {np.mean(shares):.1%} of their "
            "scans. The rest of those scans counts as unlabelled."
        )
    if report.labels:
        plausible = [(case, each) for _, case, each in everything if each.values and not each.problems + each.doubts]
        report.doubts += _unlike_the_rest(plausible, report.labels)
    return report


def inspect(case: Case) -> Inspection:
    found = attempt(_recall, case, case["image"])
    return Inspection(problems=[str(found)]) if isinstance(found, InputError) else found


def _recall(case: Case) -> Inspection:
    """The header is read every time, which also notes the files that a DICOM series leaves out."""
    found = Inspection(**recalled(_inspect, case, keep=lambda found: not found["problems"]))
    return replace(found, grid=read_grid(case)) if found.content else found


def _inspect(case: Case) -> Inspection:
    found = Inspection()
    try:
        image, found.modalities = read_channels(case)[0], modalities_of(case)
        voxels = image.array.ravel("K")
        found.content = f"{sorted(image.array.shape)} {voxels.view(np.uint32).sum(dtype=np.uint64)}"
        found.levels = len(np.unique(voxels[:: len(voxels) // LEVEL_SAMPLES | 1]))
        if "label" in case:
            _inspect_label(case, image, found)
        if found.levels <= MOST_MASK_LEVELS:
            found.doubts.append(f"{case['image']} has only {found.levels} different values. Is it a mask, not a scan?")
    except InputError as error:
        found.problems.append(str(error))
    return found


def _inspect_label(case: Case, image: Volume, found: Inspection) -> None:
    path, mask = case["label"], read_mask(case)
    found.values = sorted(values_in(mask.array))
    if len(found.values) > MOST_STRUCTURES or found.levels <= MOST_MASK_LEVELS < len(found.values):
        raise InputError(
            f"{path} has {len(found.values)} different values. Are image and label swapped, or was it interpolated?"
        )
    unknown = read_unknown(case, image.grid)
    found.unknown = 0 if unknown is None else float(unknown.array.mean())
    if not found.values:
        if not 0 < found.unknown < 1:  # a drawn slice may hold no structure
            doubt = f"{path} is empty. Remove it, and its scan counts as unlabelled."
            (found.problems if found.unknown else found.doubts).append(doubt)
        return
    box = bounding_box(mask.array)
    sizes = np.bincount(mask.array[box].ravel())
    found.specks = [value for value in found.values if sizes[value] < SPECK_SHARE * sizes[1:].sum()]
    if reason := disagreement(mask, image.grid):
        found.doubts.append(f"{path} has the size of its scan, but {reason}. Give it the header of its scan.")
    corners = mask.array[:: len(mask.array) - 1 or 1, :: mask.array.shape[1] - 1 or 1, :: mask.array.shape[2] - 1 or 1]
    if (
        np.count_nonzero(corners) >= 0.75 * corners.size
        and not np.all(mask.array)
        and mask.grid.reoriented(mask.grid.orientation_onto(image.grid)).matches(image.grid)
    ):
        found.doubts.append(f"{path} fills the corners of its scan. Is it inverted? The background must be 0.")
    on_scan = mask_onto(mask, image.grid, path)
    if unknown is not None and (unknown.array | (on_scan > 0)).all():
        raise InputError(
            f"{path} says of no voxel that it is background. Fill the outlines, or add a stroke named {BACKGROUND}."
        )
    inside = (
        np.count_nonzero(on_scan) * image.grid.voxel_volume / (np.count_nonzero(mask.array) * mask.grid.voxel_volume)
    )
    if inside < 0.8:
        found.doubts.append(f"{path} lies {1 - inside:.0%} outside its scan. Check both files' origin and spacing.")
    elif not np.allclose(sorted(mask.grid.spacing), sorted(image.grid.spacing), rtol=0.01):
        found.notes.append(f"{path} has another spacing than its scan, and is matched to it in world space.")
    if _interpolated(mask.array, found.values):
        found.doubts.append(f"{path} has in-between values along its edge. Resample masks by nearest neighbour.")
    if found.unknown:
        return
    slices = np.array([np.count_nonzero(area) for area in slice_areas(mask.array[box])])
    found.slices, found.extent = int(slices.min()), float((slices * mask.grid.spacing).min())
    if line := looks_partial(case, mask):
        found.doubts.append(line)


def _interpolated(mask: np.ndarray, values: list[int]) -> bool:
    """Whether a mask such as 0/255 has a thin shell of lower values between its inside and the background."""
    if len(values) < 3 or max(values) < 100:
        return False
    mask = np.pad(mask[bounding_box(mask)], 1)
    shell = (mask > 0) & (mask < max(values))
    inside, outside = (ndimage.maximum_filter(mask == value, 5) for value in (max(values), 0))
    return bool((inside & outside)[shell].mean() > 0.8)


def _unlike_the_rest(masks: list[tuple[Case, Inspection]], labels: dict[str, int]) -> Iterator[str]:
    held = map_threads(lambda mask: label_values(mask[0], labels) & set(labels.values()), masks)
    counts = Counter(value for values in held for value in values)
    usual = np.median([each.extent for _, each in masks if not each.unknown] or [0])
    for (case, each), values in zip(masks, held, strict=True):
        lone = [name for name, value in labels.items() if value in values and counts[value] == 1 and len(masks) > 1]
        if not values:
            yield f"{case['label']} holds none of the structures ({listing(labels)}). Does it use other values?"
        elif len(masks) > 1 and all(counts[value] == 1 for value in values):
            yield f"{case['label']} shares no structure with any other label. Does it use other values?"
        elif strays := [text for name in lone if (text := _stray(name, labels, values, counts, each.specks))]:
            yield f"{case['label']} alone holds {strays[0]}"
        elif not each.unknown and each.slices <= FEW_SLICES and each.extent < 0.35 * usual:
            yield f"{case['label']} is drawn on only {each.slices} slices, far fewer than the rest. {IF_PARTIAL}"


def _stray(name: str, labels: dict[str, int], beside: set[int], counts: Counter, specks: list[int]) -> str | None:
    """Why a structure that only one mask holds is more likely a slip than a rare finding."""
    missing = [other for other, value in labels.items() if value not in beside and counts[value]]
    if name in numbered_labels([labels[name]]):
        return (
            f"the value {labels[name]}. Remove it, or name the structures with --labels."
            if labels[name] in specks
            else None
        )
    close = difflib.get_close_matches(name, missing, n=1, cutoff=0.85)
    return f"{name}, and lacks {close[0]}. Is the name mistyped?" if close else None


def _find_leaks(everything: list[tuple[str, Case, Inspection]], report: Report) -> None:
    patients = patients_of([case for _, case, _ in everything])
    groups: dict[tuple, list[tuple[str, str]]] = defaultdict(list)
    for (part, case, inspection), patient in zip(everything, patients, strict=True):
        member = ("training" if part.endswith("labelled") else part, case_name(case))
        groups["patient", patient].append(member)
        if inspection.content:
            groups["scan", inspection.content].append(member)
    for (kind, _), members in groups.items():
        uses, names = {use for use, _ in members}, listing(f"{name} ({use})" for use, name in members)
        if "training" in uses and len(uses) > 1:
            fix = ", or give their true patients in a manifest" if kind == "patient" else ""
            report.problems.append(f"{names} are the same {kind}, so scores would flatter. Keep them in one set{fix}.")
        elif len(uses) > 1 or (kind == "scan" and len(members) > 1):
            report.notes.append(f"{names} are the same {kind}.")


def _other_channels(scans: list[tuple[Case, Inspection]]) -> Iterator[str]:
    kinds = {case["image"]: "+".join(each.modalities) for case, each in scans if each.modalities}
    for usual, _ in Counter(kinds.values()).most_common(1):
        if odd := [f"{path} ({kind})" for path, kind in kinds.items() if kind != usual]:
            yield f"Most scans have the channels {usual}, but not {listing(odd, 3)}. A model needs the same in all."


def _odd_spacings(grids: list[tuple[Case, Grid]]) -> Iterator[str]:
    sizes = np.cbrt([grid.voxel_volume for _, grid in grids])
    for (case, grid), ratio in zip(grids, sizes / np.median(sizes) if grids else [], strict=True):
        if max(ratio, 1 / ratio) > ODD_VOXEL_SIZE:
            yield f"{case['image']} has voxels of {grid.spacing.round(3).tolist()} mm, unlike the rest. Is that right?"
