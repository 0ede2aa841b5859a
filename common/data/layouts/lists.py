"""Files that list the cases of a split, as people name and type them."""

import re
import unicodedata
from collections.abc import Callable, Collection
from itertools import zip_longest
from pathlib import Path

from ...runtime.errors import InputError, listing
from ..cases import file_name
from .files import without_mask_suffix

SPLITS = (("train", "training"), ("val", "valid", "validation"), ("test", "testing"))
SUFFIXES = (".list", ".lst", ".txt", ".csv")
HEADINGS = ("case", "cases", "name", "id", "image", "file", "filename", "scan", "patient", "subject", "")
FILLER = re.compile("(list|set|split|case|id|file|name|scan|image|patient|subject)s?|txt|csv|lst")


def list_files(folder: Path, *words: str) -> list[Path]:
    """Such as test.list, test.list.txt and test_cases.txt; not test_results.csv."""
    found = []
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in SUFFIXES and path.is_file():
            own = re.findall("[a-z]+|[0-9]+", re.sub("(?<=[a-z])(list|set)", r" \1", path.name.lower()))
            telling = [word for word in own if not FILLER.fullmatch(word)]
            if len(telling) == 1 and telling[0] in words:
                found.append(path)
    return found


def entries_of(path: Path, is_case: Callable[[str], bool]) -> list[str]:
    """Its lines; of a table, the column that names the most cases."""
    lines = [line for line in read_text(path).splitlines() if line.strip(" \t,;\"'") and not line.startswith("#")]
    if path.suffix.lower() == ".csv" and lines:
        columns = zip_longest(*(re.split("[,;\t]", line) for line in lines), fillvalue="")
        lines = list(max(columns, key=lambda column: sum(map(is_case, column))))
    entries = [line.strip(" \t\"'") for line in lines]
    return [entry for entry in entries if is_case(entry) or entry.lower() not in HEADINGS]


def read_list(folder: Path, words: Collection[str], cases: Collection[str], strict: bool = True) -> list[str]:
    """The cases that a split's lists name. If `strict`, naming one that is not there is an error."""
    names = []
    for path in list_files(folder, *words):
        listed = [
            case_named(entry, cases) for entry in entries_of(path, lambda entry: case_named(entry, cases) in cases)
        ]
        if strict and not listed:
            raise InputError(f"{path} is empty. Give it one case name a line, or remove it.")
        if strict and (absent := [name for name in listed if name not in cases]):
            raise InputError(f"{path} names scans that are not there: {listing(absent)}. Correct it, or move it away.")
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
