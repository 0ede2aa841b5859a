"""`fewlabel figure`: one case, drawn for a paper."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ..data.cases import Case, case_name
from ..data.grid import Volume
from ..data.labels import structure_colours
from ..data.layouts import find_scans
from ..data.reading import read_image
from ..morphometry import Anatomy, surface_of
from ..reports.batch import Batch
from ..reports.drawing import Drawing, css_colours
from ..reports.gallery import Shown, plain_ground, shadings_of
from ..reports.maps import draw_plateaus, draw_thicknesses
from ..reports.mask_set import MaskSet
from ..reports.pairs import Pairs
from ..reports.planes import PLANES, VIEWING_AXES, Planes
from ..reports.printing import DPI, PIXELS_AN_INCH, write_figure
from ..reports.results import mask_folder, mask_values
from ..reports.surfaces import draw_surfaces, view_axes
from ..reports.to_scale import WIDTH, plane_drawing
from ..runtime.errors import InputError, as_count, as_flag, as_number, as_path, listing

SLICES = {name: [axis] for axis, (name, _, _) in enumerate(PLANES)} | {"planes": [0, 1, 2]}
VIEWS = (*SLICES, "3d", "plateau", "thickness")
PIXELS = WIDTH * DPI // PIXELS_AN_INCH


def figure(
    masks: str | Path,
    case: str | None = None,
    view: str = "planes",
    slice: int | None = None,
    scan: str | Path | None = None,
    truth: str | Path | None = None,
    whole: bool = False,
    azimuth: float = 20,
    elevation: float = 20,
    output_dir: str | Path | None = None,
    labels: object = None,
    volume: object = None,
    partial: bool = False,
) -> list[Path]:
    """Draw one case with a scale bar and a legend, as a PNG and a PDF file.

    Args:
        masks: one mask, a folder of masks, or a data set.
        case: which of them, if there are several.
        view: sagittal, coronal or axial; planes, for all three; 3d; plateau, for a knee from above; or thickness.
        slice: its number in the scan's file, from 0; by default the one that holds most of the structures.
        scan: the scan, or a folder that has it; by default the one that the mask was predicted from or belongs to.
        truth: references as for evaluate, to be shown as tints under the mask's outlines.
        whole: show the whole slice, and not just the part around the structures.
        azimuth: for 3d, the degrees by which the viewer moves from the patient's front toward their left.
        elevation: for 3d, the degrees by which the viewer then moves up.
        output_dir: where the files go; by default a folder `figures` beside the masks.
        labels: the structures to draw, such as '{"left_atrium": 1}', or a preset.
        volume: which volume to take from files that hold several.
        partial: whatever is not drawn on the reference is unknown, and is hatched.
    """
    view, whole = str(view).lower(), as_flag(whole, "whole")
    if view not in VIEWS:
        raise InputError(f"view must be one of {listing(VIEWS, len(VIEWS))}; not {view!r}.")
    if slice is not None and len(SLICES.get(view, ())) != 1:
        raise InputError("--slice needs --view sagittal, coronal or axial.")
    if view not in SLICES and (truth is not None or scan is not None or whole):
        raise InputError(f"--view {view} draws the mask alone. Leave out --scan, --truth and --whole.")
    index = None if slice is None else as_count(slice, "slice", least=0)
    output = mask_folder(masks) / "figures" if output_dir is None else as_path(output_dir, "output_dir")
    if view in SLICES:
        shown, structures = _shown(masks, case, truth, labels, volume, partial)
        name, source = shown.name, _scan(shown, mask_folder(masks), scan, volume)
        panels = _slices(shown._replace(scan=source), structures, SLICES[view], index, whole)
    else:
        found = MaskSet(masks, labels, volume)
        name = _chosen(found.cases, case)
        panels = _shapes(found, name, view, as_number(azimuth, "azimuth"), as_number(elevation, "elevation"))
    note = "" if truth is None else "Outline: mask. Tint: reference."
    paths = write_figure(output, f"{name}.{view}" + ("" if index is None else f"_{index}"), panels, note)
    print(f"Wrote {paths[0].name} and {paths[1].name} to {output}.")
    return paths


def _chosen(names: Collection[str], case: object) -> str:
    if case is None and len(names) == 1:
        return next(iter(names))
    if case is None:
        raise InputError(f"Choose a case with --case: {listing(names, 10)}.")
    if str(case) not in names:
        raise InputError(f"No case is named {case}. There are {listing(names, 10)}.")
    return str(case)


def _shown(
    masks: object, case: object, truth: object, labels: object, volume: object, partial: object
) -> tuple[Shown, Mapping[str, int]]:
    if truth is not None:
        pairs = Pairs(masks, truth, labels, volume, partial)
        return pairs.shown(_chosen(pairs.names, case))[0], pairs.structures
    found = MaskSet(masks, labels, volume)
    name = _chosen(found.cases, case)
    return Shown(name, found.cases[name], _read(found, name)), found.structures


def _read(found: MaskSet, name: str) -> Volume:
    mask = found.read(name)
    found.left_out(mask_values(mask.array, found.cases[name]))  # refuses a mask with none of the structures' values
    return mask


def _scan(shown: Shown, folder: Path, scans: object, volume: object) -> Case:
    if scans is not None:
        cases = {case_name(case): case for case in find_scans(scans, volume)}
        if shown.name not in cases and len(cases) > 1:
            raise InputError(f"No scan in {scans} is named {shown.name}. There are {listing(cases)}.")
        return cases.get(shown.name) or next(iter(cases.values()))
    if "image" in shown.scan:
        return shown.scan
    scan = batch.scan_of(shown.name) if (batch := Batch.read(folder)) else {}
    if "image" in scan and Path(scan["image"]).exists():
        return scan
    print(f"The scan of {shown.name} is not at hand, so only its mask is drawn. Name the scan with --scan.")
    return {}


def _slices(
    shown: Shown, structures: Mapping[str, int], axes: list[int], index: int | None, whole: bool
) -> list[Drawing]:
    scan = read_image(shown.scan) if shown.scan else plain_ground(shown.mask, shown.reference)
    planes = Planes(scan, structures, shown.mask, shown.reference, unknown=shown.unknown)
    reversed_in_file = {int(axis): sign < 0 for axis, sign in scan.grid.orientation_to(VIEWING_AXES)}
    panels: list[Drawing] = []
    for axis in axes:
        name, last = PLANES[axis][0], planes.scan.grid.shape[axis] - 1
        if index is not None and index > last:
            raise InputError(f"{shown.name} has the {name} slices 0 to {last}; not {index}.")
        numbers = range(last + 1)[:: -1 if reversed_in_file[axis] else 1]  # the file's, in the order of viewing
        chosen = planes.slices[axis] if index is None else numbers.index(index)
        panel = plane_drawing(planes.draw(axis, chosen, PIXELS, whole), name.capitalize())
        colours = css_colours(structures)
        panel.legend = {each: colours[each] for each in planes.structures_in(axis, chosen)} | shadings_of(shown)
        panels.append(panel)
        print(f"The {name} slice is number {numbers[chosen]}, of 0 to {last}.")
    return panels


def _shapes(found: MaskSet, name: str, view: str, azimuth: float, elevation: float) -> list[Drawing]:
    if not (solids := found.solids(name, _read(found, name))):
        raise InputError(f"The mask of {name} is empty.")
    if view == "3d":
        meshes = {structure: surface_of(solid) for structure, solid in solids.items()}
        return [draw_surfaces("", meshes, structure_colours(found.structures), view_axes(azimuth, elevation), PIXELS)]
    if view == "plateau":
        panels, needs = draw_plateaus(Anatomy(solids), css_colours(found.structures)), "a medial or lateral meniscus"
    else:
        panels, needs = draw_thicknesses(Anatomy(solids), PIXELS), "a cartilage"
    if not panels:
        raise InputError(f"--view {view} needs {needs}, and {name} has {listing(solids)}. Name them with --labels.")
    return [*panels]
