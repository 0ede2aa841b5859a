"""The scans and masks in one folder, by case name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...runtime.errors import InputError, listing
from ..cases import MASK_EXTENSIONS, Case, extension, file_name, folders_of
from ..formats.dicom import is_dicom_folder
from ..formats.opened import choose_volume

NOT_SCAN_FOLDERS = ("labels", "__MACOSX")
DEEPEST = 6  # an OAI download nests its series five folders down

_CHANNEL = re.compile(r"(.+)_(000\d)")
_MASK_SUFFIX = re.compile(r"[-_. ](seg|segmentation|mask|label|labels|gt)$", re.IGNORECASE)


def scans_in(folder: Path, choice: str | None = None) -> dict[str, Path]:
    """Files in the folder itself, and DICOM series at any depth, which are named by their path."""
    named = [(file_name(path), path) for path in _files(folder) if extension(path) not in MASK_EXTENSIONS]
    named += dicom_series_in(folder)
    return _without_channels(by_name(named), choice)


def masks_in(folder: Path) -> dict[str, Path]:
    return by_name((file_name(path), path) for path in _files(folder))


def pair(images: dict[str, Path], labels: dict[str, Path]) -> dict[str, Case]:
    """A label has its image's name, perhaps with an ending such as `_seg`. An image without one is unlabelled."""
    labels = by_name((name if name in images else without_mask_suffix(name), path) for name, path in labels.items())
    if orphans := [path for name, path in labels.items() if name not in images]:
        raise InputError(f"No image has the name of the label {listing(orphans, 3)}. Give both one name.")
    return {
        name: {"name": name, "image": str(path)} | ({"label": str(labels[name])} if name in labels else {})
        for name, path in images.items()
    }


def without_mask_suffix(name: str) -> str:
    return _MASK_SUFFIX.sub("", name)


def by_name(named: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    # macOS stores an accent apart from its letter; other systems join them.
    ordered = sorted((unicodedata.normalize("NFC", name), path) for name, path in named)
    counts = Counter(name for name, _ in ordered)
    if twice := [path for name, path in ordered if counts[name] > 1]:
        raise InputError(f"These files would be the same case: {listing(twice)}. Keep one of each.")
    return dict(ordered)


def dicom_series_in(folder: Path) -> list[tuple[str, Path]]:
    return [("_".join(path.relative_to(folder).parts), path) for path in _dicom_folders(folder)]


def _dicom_folders(folder: Path, depth: int = DEEPEST) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*")) if depth else ():
        if path.is_dir() and path.name not in NOT_SCAN_FOLDERS:
            yield from [path] if is_dicom_folder(path) else _dicom_folders(path, depth - 1)


def note_unread_folders(root: Path, cases: Iterable[Case]) -> None:
    read = folders_of(cases)
    folders = [path for depth in ("[!.]*", "[!.]*/[!.]*") for path in sorted(root.glob(depth)) if path.is_dir()]
    if unread := [folder.relative_to(root) for folder in folders if folder not in read and _files(folder)]:
        print(f"note: the volumes in these folders of {root} are not used: {listing(unread)}.")


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*") if extension(path) and not path.is_dir()]


def _without_channels(scans: dict[str, Path], choice: str | None) -> dict[str, Path]:
    """nnU-Net ends every scan's name with its channel, from `_0000`."""
    channels: dict[str, list[str]] = {}
    for name in scans:
        channels.setdefault(match[1] if (match := _CHANNEL.fullmatch(name)) else "", []).append(name)
    numbered_cases = len(channels) == 1 and len(scans) > 1  # case_0000, case_0001, ...
    if "" in channels or numbered_cases or any(f"{name}_0000" not in scans for name in channels):
        return scans
    return {
        name: scans[names[choose_volume(scans[names[0]].with_name(name), names, choice)]]
        for name, names in channels.items()
    }
