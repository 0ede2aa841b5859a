"""The decisions that a run takes from its data, and that inference must repeat."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..runtime.errors import InputError, as_count
from ..runtime.threads import map_threads
from .cases import NO_LABELLED_SCANS, Case
from .channels import UNNAMED, ct_windows, modalities_of, read_channels
from .likeness import FIELD, intensities_of, ranges_of, traits_of
from .reading import read_grid
from .remembered import recalled
from .structure_names import find_structure
from .survey import Survey, is_one_piece, survey_mask

PATCH_MULTIPLE = 16  # the networks halve a patch four times
SMALLEST_PATCH = 32
MOST_PATCH_VOXELS = 2**26
STRUCTURES_SHARE = 0.5  # of a patch; the rest is the context that tells them from their neighbours
SCANS_READ = 6  # for their intensities; all else is in the headers
LEAST_COARSENING = 1.15  # a smaller change of spacing is not worth the blur of resampling


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        labels: structure name to its value in the masks.
        spacing: of the working grid, in millimetres.
        patch_size: in working voxels; two sizes for a network that takes slices.
        one_piece: the structures that are a single connected piece in every labelled scan.
        volumes_ml: each structure's least and greatest volume in the wholly labelled scans, if there are any.
        joined: the structures together are a single connected piece in every labelled scan.
        modalities: a name for each channel of a scan.
        ct_windows: for each channel, the window that normalises it if it is CT. None at all without CT.
        labeled_field_mm: the widest field of view of the labelled scans, along each working axis.
        scans: the ranges of all its scans' field of view, spacing and intensities.
    """

    labels: dict[str, int]
    spacing: list[float]
    patch_size: list[int]
    one_piece: Collection[str] = field(default_factory=list)
    volumes_ml: dict[str, list[float]] = field(default_factory=dict)
    joined: bool = False
    modalities: list[str] = field(default_factory=lambda: [UNNAMED])
    ct_windows: list[list[float]] = field(default_factory=list)
    labeled_field_mm: list[float] = field(default_factory=list)
    scans: dict[str, list[list[float]]] = field(default_factory=dict)

    @property
    def channels(self) -> int:
        return len(self.modalities)

    @property
    def classes(self) -> int:
        return len(self.labels) + 1

    def classes_of(self, names: Collection[str]) -> list[int]:
        return [index for index, name in enumerate(self.labels, 1) if name in names]

    def voxels_of(self, names: Collection[str]) -> list[float]:
        """The least and greatest size of these structures together, in working voxels, if that is known."""
        if not all(name in self.volumes_ml for name in names):
            return []
        return (1000 * np.sum([self.volumes_ml[name] for name in names], 0) / math.prod(self.spacing)).tolist()

    def after(self, earlier: "Plan") -> "Plan":
        """With what an earlier model's scans showed of the same structures' pieces and sizes, and with its input."""
        theirs = {name: other for name in self.labels if (other := find_structure(name, earlier.labels))}
        in_pieces = {name for name, other in theirs.items() if other not in earlier.one_piece}
        one_piece = {name: self.labels[name] for name in self.one_piece if name not in in_pieces}
        ends = {
            name: [*self.volumes_ml.get(name, ()), *earlier.volumes_ml.get(theirs.get(name, ""), ())]
            for name in self.labels
        }
        volumes = {name: [min(each), max(each)] for name, each in ends.items() if each}
        fields = [each.labeled_field_mm for each in (self, earlier) if each.labeled_field_mm]
        widest = np.max(fields, 0).tolist() if fields else []
        of_structures = replace(self, one_piece=one_piece, volumes_ml=volumes, labeled_field_mm=widest)
        return replace(of_structures, modalities=earlier.modalities, ct_windows=earlier.ct_windows)


def plan_training(
    labeled: Sequence[Case],
    unlabeled: Sequence[Case],
    labels: dict[str, int],
    patch_voxels: int,
    axcodes: str,
    spatial_dims: int = 3,
    slice_axis: int | str | None = None,
    spacing: object = None,
    patch_size: object = None,
    earlier: Plan | None = None,
) -> Plan:
    """Fill in whichever of `spacing` and `patch_size` the user left out.

    The spacing is the scans' median, coarsened if the structures would fill over half of `patch_voxels`. The patch
    is the median scan, cut down to `patch_voxels`. A run that starts from a model takes both from its plan, `earlier`.
    """
    if earlier:
        spacing = earlier.spacing if spacing is None else spacing
        patch_size = earlier.patch_size if patch_size is None else patch_size
    if not labeled and None in (spacing, patch_size):
        raise InputError(NO_LABELLED_SCANS)
    patch_voxels = as_count(patch_voxels, "patch_voxels", least=SMALLEST_PATCH**spatial_dims)
    surveys = map_threads(lambda case: survey_mask(case, labels, axcodes, slice_axis), labeled)
    grids = [read_grid(case) for case in (*labeled, *unlabeled)]
    grids = [grid.reoriented(grid.orientation_to(axcodes, slice_axis)) for grid in grids]
    if spacing is None:
        median = np.median([grid.spacing for grid in grids], axis=0)
        chosen_spacing = _fit_spacing(median, _extent(surveys), STRUCTURES_SHARE * patch_voxels, spatial_dims)
    else:
        chosen_spacing = _numbers(spacing, 3, "spacing")
    if patch_size is None:
        shape = np.median([grid.shape_at(chosen_spacing) for grid in grids], axis=0)
        patch = _fit_patch(shape[-spatial_dims:], chosen_spacing[-spatial_dims:], patch_voxels)
    else:
        patch = _numbers(patch_size, spatial_dims, "patch_size")
        if (patch % PATCH_MULTIPLE).any():
            raise InputError(f"Each patch_size must be a multiple of {PATCH_MULTIPLE}, not {patch_size!r}.")
    if math.prod(patch) > MOST_PATCH_VOXELS:
        raise InputError(f"patch_size {patch_size!r} is over the limit of {MOST_PATCH_VOXELS:,} voxels.")
    # Not a list of names: MONAI would run one that starts with $ as code, but leaves a config's keys alone.
    one_piece = {
        name: value
        for name, value in labels.items()
        if is_one_piece([(each, each.in_one_piece[name]) for each in surveys if name in each.in_one_piece])
    }
    volumes = _volumes([survey for survey in surveys if survey.whole], labels)
    joined = bool(surveys) and is_one_piece([(each, each.joined) for each in surveys if each.volumes_ml])
    plan = Plan(labels, chosen_spacing.round(5).tolist(), patch.astype(int).tolist(), one_piece, volumes, joined)
    traits = list(map(traits_of, grids))
    widest = ranges_of(traits[: len(labeled)], {}).get(FIELD, [[]])[-1]
    scans = ranges_of(traits + _intensities([*labeled, *unlabeled]), earlier.scans if earlier else {})
    plan = replace(plan, labeled_field_mm=widest, scans=scans)
    if earlier:
        return plan.after(earlier)
    modalities = next(map(modalities_of, (*labeled, *unlabeled)), plan.modalities)
    return replace(plan, modalities=modalities, ct_windows=ct_windows(labeled, labels, modalities))


def _intensities(cases: Sequence[Case]) -> list[dict[str, list[float]]]:
    """Of the first channel of a few scans."""
    few = cases[:: math.ceil(len(cases) / SCANS_READ) or 1]
    return map_threads(lambda case: recalled(_intensities_of, case), few)


def _intensities_of(case: Case) -> dict[str, list[float]]:
    return intensities_of(read_channels(case)[0].array)


def _volumes(surveys: list[Survey], labels: dict[str, int]) -> dict[str, list[float]]:
    ranges = {}
    for name in labels if surveys else ():
        volumes = [survey.volumes_ml.get(name, 0) for survey in surveys]
        ranges[name] = [float(f"{end:.4g}") for end in (min(volumes), max(volumes))]
    return ranges


def _extent(surveys: list[Survey]) -> np.ndarray:
    """The median size of the box around all structures, in millimetres."""
    return np.median([survey.extent for survey in surveys if survey.volumes_ml], axis=0)


def _fit_spacing(spacing: np.ndarray, extent: np.ndarray, voxels: float, spatial_dims: int) -> np.ndarray:
    fitted = spacing.copy()
    patch_axes = fitted[-spatial_dims:]  # a view
    while math.prod(extent[-spatial_dims:] / patch_axes) > voxels:
        patch_axes[:] = np.maximum(patch_axes, patch_axes.min() * 1.01)
    return fitted if (fitted / spacing).max() >= LEAST_COARSENING else spacing


def _fit_patch(shape: np.ndarray, spacing: np.ndarray, voxels: int) -> np.ndarray:
    patch = np.maximum(np.floor(shape / PATCH_MULTIPLE + 0.25) * PATCH_MULTIPLE, SMALLEST_PATCH)
    while patch.prod() > voxels:
        patch[np.argmax(patch * spacing * (patch > SMALLEST_PATCH))] -= PATCH_MULTIPLE
    return patch


def _numbers(value: object, count: int, option: str) -> np.ndarray:
    try:
        numbers = np.broadcast_to(np.array(value, float), count)
    except (TypeError, ValueError):
        numbers = np.zeros(count)
    if isinstance(value, bool) or not (np.isfinite(numbers) & (numbers > 0)).all():
        raise InputError(f"{option} must be one positive number or a list of {count}, not {value!r}.")
    return numbers
