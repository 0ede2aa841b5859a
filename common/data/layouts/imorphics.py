"""iMorphics' outlines, PATIENT/V00/*.mat, in one folder with the OAI scans that they belong to."""

from pathlib import Path

from ...runtime.errors import InputError
from ..cases import Case
from ..formats.dicom import description
from .collection import Collection, listed
from .files import by_name, dicom_series_in


def imorphics(root: Path) -> Collection | None:
    outlines = sorted(path for depth in range(1, 4) for path in root.glob("[!.]*/" * depth + "V[0-9][0-9]/[!.]*.mat"))
    if not outlines:
        return None
    scans = by_name(dicom_series_in(root))
    patients = {path.parents[1].name for path in outlines}
    cases: dict[str, Case] = {}
    for name, scan in scans.items():
        patient = patients.intersection(scan.relative_to(root).parts)
        cases[name] = {"name": name, "image": str(scan)} | ({"patient": min(patient)} if patient else {})
    for outline in outlines:
        own = [case for case in cases.values() if case.get("patient") == outline.parents[1].name]
        matches = _narrow(own, outline)
        if len(matches) != 1 or "label" in matches[0]:
            raise InputError(
                f"Cannot tell which of the patient's {len(own)} DICOM series under {root} belongs to {outline}. "
                "Put the series beside it, or pair them in a manifest."
            )
        matches[0]["label"] = str(outline)
    return listed(root, cases, {}, "imorphics")


def _narrow(cases: list[Case], outline: Path) -> list[Case]:
    """By side, then by the visit's folder, then by a barcode or date folder that the outline's name repeats."""
    for side, other in (("LEFT", "RIGHT"), ("RIGHT", "LEFT")):
        if side in outline.stem.upper():
            cases = [case for case in cases if other not in description(Path(case["image"])).upper()]
    numbers = outline.stem.replace(outline.parents[1].name, "")
    for clue in (
        lambda scan: outline.parent.name in scan.parts,
        lambda scan: scan.name.isdigit() and scan.name in numbers,
        lambda scan: scan.parent.name.isdigit() and scan.parent.name in numbers,
    ):
        cases = [case for case in cases if clue(Path(case["image"]))] or cases
    return cases
