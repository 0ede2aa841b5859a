"""The one rule of every search: a file that could be a scan or a label is used, or named with the reason."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from ...runtime.claims import is_our_work
from ...runtime.errors import listing, note
from ..cases import Case, analyze_partner, case_name, extension, paths_of
from ..formats.dicom_files import OTHER, dicom_content, is_dicom_folder

UNREAD_FORMAT = re.compile(
    r"\.(mnc|gipl|vtk|vti|par|tiff?|npy|npz|head|stl|zip)(\.gz)?$|\.(nii|nrrd|mha)\b", re.IGNORECASE
)
SEQUENCE = re.compile(r"[-_. ](t1|t2|pd|flair|dwi|adc|dess|stir|lge)[a-z]{0,3}$", re.IGNORECASE)
SPLIT_LIKE = re.compile(
    r"(test|(?<![a-z])val|trainval|split|hold|fold).*\.(list|lst|txt|[ct]sv|json|xlsx?)$", re.IGNORECASE
)
NOT_SEARCHED = ("__MACOSX", "__pycache__")
PROBABILITIES = "probabilities"  # the folder that prediction writes beside its masks


def folders_under(root: Path, skip: Iterable[str] = ()) -> Iterator[Path]:
    """At any depth and through links, each once. Hidden ones and our own results are passed over."""
    seen, waiting, skipped = {root.resolve(), *root.resolve().parents}, [root], {*NOT_SEARCHED, *skip}
    while waiting:
        folder = waiting.pop(0)
        try:
            inner = sorted((each.is_symlink(), Path(each.path)) for each in os.scandir(folder) if each.is_dir())
        except OSError as error:
            note(f"{folder} is not searched: {error.strerror}.")
            continue
        for _, path in inner:
            if path.name[0] != "." and path.name not in skipped and path.resolve() not in seen:
                seen.add(path.resolve())
                readable = os.access(path, os.R_OK | os.X_OK)
                if readable and (is_our_work(path) or (path.name == PROBABILITIES and is_our_work(folder))):
                    continue
                waiting.append(path)
                if readable:
                    yield path


def account_for(root: Path, cases: Iterable[Case], splits: Container[Path] = ()) -> None:
    """Name what lies under `root` and is part of none of `cases`, nor one of the `splits` that were read."""
    cases = list(cases)
    used = {path for case in cases for path in paths_of(case)}
    beside = {path.parent for path in used}
    reasons: dict[str, list[Path]] = {}
    for folder in (root, *folders_under(root)) if root.is_dir() else ():
        series = is_dicom_folder(folder)
        if folder in used and not series:  # a mask for each structure
            continue
        if series and folder not in used:
            reasons.setdefault("these DICOM folders of {} are not used", []).append(folder)
        one_by_one = folder == root or folder in beside or series
        for path in sorted(folder.glob("[!.]*")):
            if path in used or path in splits or path.is_dir():
                continue
            if extension(path):
                reason = "these volumes in {}" if one_by_one else "the volumes in these folders of {}"
                reasons.setdefault(f"{reason} are not used", []).append(path if one_by_one else folder)
            elif SPLIT_LIKE.search(path.name):
                reason = "these files in {} look like splits, but hold no scan out (as test.list and val.list do)"
                reasons.setdefault(reason, []).append(path)
            elif not series and (content := dicom_content(path)) not in (None, OTHER):
                reasons.setdefault(f"each {content} here in {{}} is not used", []).append(path)
            elif one_by_one and _is_unread(path):
                reasons.setdefault("these files in {} have no ending of a format that is read", []).append(path)
    for reason, paths in reasons.items():
        note(f"{reason.format(root)}: {listing(dict.fromkeys(path.relative_to(root) for path in paths), 10)}.")
    _note_sequences(root, [case for case in cases if "image" in case])


def _is_unread(path: Path) -> bool:
    if path.suffix.lower() == ".img":
        return not analyze_partner(path).exists()
    return bool(UNREAD_FORMAT.search(path.name))


def _note_sequences(root: Path, cases: list[Case]) -> None:
    by_subject: dict[str, list[Case]] = {}
    for case in cases:
        by_subject.setdefault(SEQUENCE.sub("", case_name(case)), []).append(case)
    if any("label" in case for case in cases):
        several = [case_name(case) for own in by_subject.values() if len(own) > 1 for case in own]
        if several:
            note(
                f"these scans in {root} look like several sequences of one subject, and each counts as a scan of its "
                f"own: {listing(several)}. Keep one sequence, or make channels of them with the endings _0000, _0001."
            )
