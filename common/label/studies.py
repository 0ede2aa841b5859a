"""The folder of scans and labels that MONAI Label serves."""

import os
from contextlib import suppress
from pathlib import Path

from ..data.cases import Case, extension, file_name
from ..data.layouts import find_scans
from ..data.layouts.files import by_name, dicom_series_in, is_mask_of, masks_in
from ..data.layouts.manifest import manifest_in
from ..runtime.errors import InputError, as_path, listing

EXTENSIONS = (".nii.gz", ".nii", ".mha", ".nrrd", ".seg.nrrd")  # the datastore takes the last one that matches
FINAL_LABELS = "labels/final"
LAYOUT = (
    f"Put {listing(EXTENSIONS[:-1])} scans or DICOM folders in the folder itself, "
    f"and masks of the same names in {FINAL_LABELS}/."
)


def check_studies(folder: object) -> tuple[Path, list[Case]]:
    """Refuse a layout in which MONAI Label would overlook labels or a split. Also returns the labelled cases."""
    if str(folder).startswith(("http://", "https://")):
        raise InputError(f"studies must be a folder, not a server. {LAYOUT}")
    studies = as_path(folder, "studies").resolve()
    if not studies.is_dir() or not os.access(studies, os.W_OK):
        raise InputError(f"{studies} is not a folder that can be written to. {LAYOUT}")
    if manifest_in(studies):
        raise InputError(f"The server reads no manifest. Move it out of {studies}, and name test scans in test.list.")
    volumes = [path for path in sorted(studies.glob("[!.]*")) if extension(path)]
    files = [(file_name(path), path) for path in volumes if path.name.endswith(EXTENSIONS) and not _mask(path)]
    scans = by_name(files + dicom_series_in(studies))
    labels = masks_in(studies / FINAL_LABELS)
    misplaced = [
        *filter(_mask, volumes),
        *(path for name, path in scans.items() if is_mask_of(name, scans)),
        *masks_in(studies / "labels").values(),
        *(path for name, path in labels.items() if name not in scans or not path.name.endswith(EXTENSIONS)),
    ]
    if misplaced:
        raise InputError(f"MONAI Label would not take these for labels: {listing(misplaced, 3)}. {LAYOUT}")
    unserved = [path for path in volumes if path not in scans.values()]
    if not scans:
        with suppress(InputError):  # an empty folder is for uploads from the viewer
            unserved = [Path(case["image"]) for case in find_scans(studies)]
        if unserved:
            raise InputError(f"MONAI Label cannot serve {listing(unserved, 3)}. {LAYOUT}")
    if unserved:
        print(f"note: MONAI Label cannot serve {listing(unserved, 3)}. {LAYOUT}")
    return studies, [{"image": str(scans[name]), "label": str(path)} for name, path in labels.items()]


def _mask(path: Path) -> bool:
    return extension(path) == ".seg.nrrd"
