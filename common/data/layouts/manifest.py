"""Data sets that a file lists: a CSV manifest, or a MONAI datalist in JSON."""

import csv
import io
from collections import Counter
from pathlib import Path
from typing import Any

from ...runtime.errors import InputError, listing
from ...runtime.files import read_json
from ..cases import Case, file_name
from ..labels import plain_name, read_names
from .collection import Collection, named_labels, read_text

MANIFEST_SUFFIXES = (".csv", ".tsv", ".json")
COLUMNS = {
    "image": ("image", "images", "image_path", "scan"),
    "label": ("label", "labels", "label_path", "mask", "mask_path", "segmentation"),
    "patient": ("patient", "patient_id", "patientid", "patient_no", "patient_number", "subject", "subject_id"),
    "split": ("split", "set", "subset", "partition"),
    "name": ("name", "case"),
    "volume": ("volume",),
}
SPLITS = (
    ("train", "training", "unlabeled", "unlabelled", ""),
    ("val", "valid", "validation"),
    ("test", "testing"),
)
NO_VALUE = ("", "na", "n/a", "nan", "none", "null", "-")

Row = tuple[str, dict[str, str]]  # where it stands, and its cells


def manifest_in(folder: Path) -> Collection | None:
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in ("manifest.csv", "datalist.json")]
    if len(found) > 1:
        raise InputError(f"{folder} holds {listing(path.name for path in found)}. Give the one that you mean.")
    return manifest(found[0]) if found else None


def manifest(path: Path) -> Collection:
    rows, labels = _json_rows(path) if path.suffix.lower() == ".json" else (_csv_rows(path), None)
    parts: tuple[list[Case], list[Case], list[Case]] = ([], [], [])
    for where, cells in rows:
        split = cells.pop("split", "").lower()
        part = next((part for part, names in zip(parts, SPLITS, strict=True) if split in names), None)
        if part is None:
            raise InputError(f"{path}, {where}: the split is {split!r}. Use train, validation or test.")
        if "image" not in cells:
            raise InputError(f"{path}, {where}: there is no image.")
        for role in cells.keys() & {"image", "label"}:
            file = path.parent / Path(cells[role].replace("\\", "/")).expanduser()
            if not file.exists():
                raise InputError(f"{path}, {where}: {file} does not exist. Paths start from the manifest's folder.")
            cells[role] = str(file)
        part.append(cells)
    if not rows:
        raise InputError(f"{path} lists no scans.")
    _name([case for part in parts for case in part], path)
    return Collection(*parts, labels=labels or named_labels(path.parent))


def _cells(entry: dict[str, Any]) -> dict[str, str]:
    named = {plain_name(str(key)): str(value).strip() for key, value in entry.items()}
    return {
        column: named[name]
        for column, names in COLUMNS.items()
        for name in reversed(names)
        if named.get(name, "").lower() not in NO_VALUE
    }


def _csv_rows(path: Path) -> list[Row]:
    text = read_text(path)
    for delimiter in ",;\t":
        lines = list(enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1))
        for start, header in lines:
            if any(plain_name(cell) in COLUMNS["image"] for cell in header):
                _name_unused_columns(path, header, [cells for _, cells in lines[start:]])
                rows = [(f"row {row}", _cells(dict(zip(header, cells, strict=False)))) for row, cells in lines[start:]]
                return [(where, cells) for where, cells in rows if cells]
    raise InputError(f"{path} has no column named image. Its first row should be like: image,label,patient,split")


def _name_unused_columns(path: Path, header: list[str], rows: list[list[str]]) -> None:
    known = {name for names in COLUMNS.values() for name in names}
    unused = {index: name for index, name in enumerate(header) if name.strip() and plain_name(name) not in known}
    for index, name in unused.items():
        if any(row[index].strip().lower() in SPLITS[1] + SPLITS[2] for row in rows if index < len(row)):
            raise InputError(f"{path}: the column {name} seems to mark test or validation scans. Name it split.")
    if unused:
        print(f"note: {path.name}'s columns {listing(unused.values())} are ignored. Known are {', '.join(COLUMNS)}.")


def _json_rows(path: Path) -> tuple[list[Row], dict[str, int] | None]:
    content = read_json(path)
    sections = content if isinstance(content, dict) else {"training": content}
    rows = []
    for section, entries in sections.items():
        if any(section.lower() in names for names in SPLITS) and isinstance(entries, list):
            for number, entry in enumerate(entries, 1):
                fields = entry if isinstance(entry, dict) else {"image": entry}
                fields = {
                    key: value[0] if isinstance(value, list) and len(value) == 1 else value
                    for key, value in fields.items()
                }
                rows.append((f"{section} entry {number}", {"split": section} | _cells(fields)))
    return rows, read_names(sections.get("labels"), path)


def _name(cases: list[Case], path: Path) -> None:
    """Name cases after their files, with as many of their folders in front as it takes to tell them apart."""
    unnamed = [case for case in cases if "name" not in case]
    for depth in range(4):
        for case in unnamed:
            image = Path(case["image"])
            case["name"] = "_".join([*(image.parent.parts[1:][-depth:] if depth else ()), file_name(image)])
        twice = [name for name, count in Counter(case["name"] for case in cases).items() if count > 1]
        if not twice:
            break
    else:
        raise InputError(f"{path} lists {listing(twice)} more than once. Keep one row for each.")
    if odd := [case["name"] for case in cases if Path(case["name"]).name != case["name"] or case["name"][0] == "."]:
        raise InputError(f"{path}: {listing(odd)} cannot name a mask's file. Leave out slashes and a leading dot.")
