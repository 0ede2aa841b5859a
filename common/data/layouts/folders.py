"""Layouts that pair scans with masks by where they lie."""

from pathlib import Path

from ..cases import MASK_EXTENSIONS, Case, extension, file_name
from ..formats.hdf5 import ATRIAL_H5, holds_label
from .collection import Collection, listed, named_labels, read_list
from .files import by_name, masks_in, pair, scans_in


def decathlon(root: Path, choice: str | None) -> Collection | None:
    """The Decathlon's and nnU-Net's imagesTr, labelsTr, imagesTs and labelsTs."""
    train, test = (
        pair(scans_in(root / f"images{part}", choice), masks_in(root / f"labels{part}")) for part in ("Tr", "Ts")
    )
    return listed(root, train, test, named_labels(root)) if train or test else None


def images_and_labels(root: Path, choice: str | None) -> Collection | None:
    """images/ with labels/, or MONAI Label's datastore, whose approved labels are in labels/final."""
    if not (root / "labels").is_dir() and not (root / "images").is_dir():
        return None
    labels = root / "labels/final" if (root / "labels/final").is_dir() else root / "labels"
    images = scans_in(root / "images" if (root / "images").is_dir() else root, choice)
    return listed(root, pair(images, masks_in(labels)), {}, named_labels(root)) if images else None


def atrial_challenge(root: Path) -> Collection | None:
    """A folder a case, as the challenge gave them out or as the benchmark is passed around."""
    pattern = (ATRIAL_H5, "lgemri.nrrd")
    files = [
        path for depth in ("[!.]*/*", "[!.]*/[!.]*/*") for path in root.glob(depth) if path.name.lower() in pattern
    ]
    # Preprocessing leaves its cropped copy beside the original.
    scans = {path.parent: path for path in sorted(files, key=lambda path: path.name.lower() == ATRIAL_H5)}
    train: dict[str, Case] = {}
    test: dict[str, Case] = {}
    for name, path in by_name((file_name(path), path) for path in scans.values()).items():
        masks = [each for each in path.parent.iterdir() if each.name.lower() == "laendo.nrrd"]
        if extension(path) == ".h5":
            masks = [path] if holds_label(path) else []
        part = test if path.parent.parent != root and path.parent.parent.name.lower().startswith("test") else train
        part[name] = {"name": name, "image": str(path)} | ({"label": str(masks[0])} if masks else {})
    if not scans:
        return None
    lists_above = not any(root.glob("*.list")) and train.keys() & read_list(root.parent, "test")
    return listed(root.parent if lists_above else root, train, test, {"left_atrium": 1})


def side_by_side(root: Path) -> Collection | None:
    """A scan with its .seg.nrrd, or IWOAI's .im with its .seg, whose names start with train, valid or test."""
    folders = [root, *(path for path in sorted(root.glob("[!.]*")) if any(path.glob("*.[iI][mM]")))]
    files = [(file_name(path), path) for folder in folders for path in folder.glob("[!.]*") if extension(path)]
    masks = [(name, path) for name, path in files if extension(path) in (".seg", ".seg.nrrd")]
    images = [(name, path) for name, path in files if extension(path) not in MASK_EXTENSIONS]
    if not masks or not images:
        return None
    cases = pair(by_name(images), by_name(masks))
    if any(extension(path) != ".im" for _, path in images):
        return listed(root, cases, {}, named_labels(root))
    validation, test = ([case for name, case in cases.items() if name.startswith(part)] for part in ("valid", "test"))
    return Collection([case for case in cases.values() if case not in validation + test], validation, test, "iwoai")
