"""A case is a MONAI data dictionary: the path of an `image` and, if it is labelled, of its `label`."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ..runtime.errors import InputError, listing
from .reading import ATRIAL_H5

Case = dict[str, str]

_EXTENSION = re.compile(r"\.(nii(\.gz)?|h5)$", re.IGNORECASE)


def is_volume(path: Path) -> bool:
    return not path.name.startswith(".") and bool(_EXTENSION.search(path.name))


def file_name(path: str | Path) -> str:
    """The case that a file belongs to."""
    path = Path(path)
    return path.parent.name if path.name.lower() == ATRIAL_H5 else _EXTENSION.sub("", path.name)


def case_name(case: Case) -> str:
    return case.get("name") or file_name(case["image"])


def by_name(paths: Iterable[Path]) -> dict[str, Path]:
    named = sorted((file_name(path), path) for path in paths)
    counts = Counter(name for name, _ in named)
    if twice := [path for name, path in named if counts[name] > 1]:
        raise InputError(f"These files would be the same case: {listing(twice)}. Keep one of each.")
    return dict(named)
