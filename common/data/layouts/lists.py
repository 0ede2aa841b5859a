"""Files that list the cases of a split, as people name and type them."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from ...runtime.errors import InputError, listing, note
from ..cases import file_name
from .files import without_mask_suffix

SPLITS = (("train", "training"), ("val", "valid", "validation"), ("test", "testing"))
SUFFIXES = (".list", ".lst", ".txt", ".csv")
HEADINGS = ("case", "cases", "name", "id", "image", "file", "filename", "scan")


def list_files(folder: Path, *words: str) -> list[Path]:
    """Such as test.list, test.list.txt and test_cases.txt. A name that speaks of two splits is of the earlier one."""
    found = []
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in SUFFIXES and path.is_file():
            own = re.findall("[a-z]+", re.sub("(train|val|test)(list|set)", r"\1", path.name.lower()))
            if next((word for split in SPLITS for word in split if word in own), None) in words:
                found.append(path)
    return found


def read_list(folder: Path, words: Collection[str], cases: Collection[str], strict: bool = True) -> list[str]:
    """The cases that a split's lists name. If `strict`, naming one that is not there is an error."""
    names = []
    for path in list_files(folder, *words):
        cells = [
            re.split("[,;\t]", line)[0] if path.suffix.lower() == ".csv" else line
            for line in read_text(path).splitlines()
        ]
        listed = [case_named(cell, cases) for cell in cells if cell.strip(" \t\"'") and not cell.startswith("#")]
        listed = [name for name in listed if name in cases or name.lower() not in HEADINGS]
        absent, plainly_named = [name for name in listed if name not in cases], path.name.lower().split(".")[0] in words
        if not strict:
            names += listed
        elif len(absent) == len(listed) and not plainly_named and words == SPLITS[0]:
            note(f"{path} names none of the scans, and is not used.")
        elif not listed:
            raise InputError(f"{path} is empty. Give it one case name a line, or remove it.")
        elif absent:
            raise InputError(f"{path} names scans that are not there: {listing(absent)}. Correct it, or move it away.")
        else:
            names += listed
    return names


def case_named(entry: str, cases: Collection[str]) -> str:
    """From a name, or a path of any system to a case's scan, label or DICOM folder."""
    path = Path(unicodedata.normalize("NFC", entry.strip(" \t\"'").replace("\\", "/")))
    name = file_name(path)
    nested = ("_".join((*path.parts[start:-1], name)) for start in range(len(path.parts)))
    return next(
        (each for each in (*nested, name.removesuffix("_0000"), without_mask_suffix(name)) if each in cases), name
    )


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8; a spreadsheet calls that CSV UTF-8.") from error
