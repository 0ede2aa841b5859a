"""The folder layouts that data sets come in."""

from dataclasses import dataclass
from pathlib import Path

from ..runtime.errors import InputError, as_path, listing
from ..runtime.files import read_json
from .cases import Case, by_name, case_name, file_name, is_volume
from .reading import ATRIAL_H5, holds_label


@dataclass(frozen=True)
class Collection:
    """The cases of a folder, in list order or else name order, and any names that it gives to mask values."""

    train: list[Case]
    test: list[Case]
    labels: dict[str, int] | None


def find_collection(dataset_dir: object) -> Collection:
    root = _existing(dataset_dir, "dataset_dir")
    collection = _decathlon(root) or _atrial_benchmark(root)
    if collection is None:
        raise InputError(
            f"No data set in {root}. It should hold NIfTI files in imagesTr and labelsTr, or CASE/{ATRIAL_H5} folders."
        )
    return collection


def find_scans(scans: object) -> list[Case]:
    """The cases to predict: one file, a folder of files, or a data set's test scans."""
    return [{"name": name, "image": str(path)} for name, path in _find_files(scans, "image", "scans").items()]


def find_masks(masks: object) -> dict[str, Path]:
    """Masks by case: one file, a folder of files, or a data set's test labels."""
    return _find_files(masks, "label", "masks")


def named_labels(folder: Path) -> dict[str, int] | None:
    """The structures in a folder's dataset.json, in the Decathlon's notation or in nnU-Net's."""
    path = folder / "dataset.json"
    if not path.is_file():
        return None
    try:
        pairs = read_json(path).get("labels", {}).items()
        labels = {str(b): int(a) for a, b in pairs} if all(a.isdigit() for a, _ in pairs) else dict(pairs)
        return {"_".join(name.lower().split()): int(value) for name, value in labels.items() if int(value)} or None
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read the labels in {path}: each needs one name and one value ({error}).") from error


def _existing(value: object, option: str) -> Path:
    path = as_path(value, option)
    if not path.exists():
        raise InputError(f"{path} does not exist ({option}).")
    return path


def _find_files(source: object, role: str, what: str) -> dict[str, Path]:
    path = _existing(source, what)
    if path.is_file() and is_volume(path):
        return by_name([path])
    files = _files_in(path)
    if not files and (collection := _decathlon(path) or _atrial_benchmark(path)):
        files = {case_name(case): Path(case[role]) for case in collection.test or collection.train if role in case}
    if not files:
        raise InputError(f"No {what} in {path}. Expected .nii, .nii.gz or {ATRIAL_H5} files.")
    return files


def _files_in(folder: Path) -> dict[str, Path]:
    return by_name(filter(is_volume, folder.glob("*")))


def _decathlon(root: Path) -> Collection | None:
    train, test = (_pair(root / f"images{part}", root / f"labels{part}") for part in ("Tr", "Ts"))
    return _listed(root, train, test, named_labels(root)) if train or test else None


def _pair(image_dir: Path, label_dir: Path) -> dict[str, Case]:
    images, labels = _files_in(image_dir), _files_in(label_dir)
    if images and all(name.endswith("_0000") for name in images) and not images.keys() & labels.keys():
        images = {name.removesuffix("_0000"): path for name, path in images.items()}
    if orphans := [path.name for name, path in labels.items() if name not in images]:
        raise InputError(f"No image in {image_dir} has the name of the label {listing(orphans)}. Give both one name.")
    return {
        name: {"name": name, "image": str(path)} | ({"label": str(labels[name])} if name in labels else {})
        for name, path in images.items()
    }


def _atrial_benchmark(root: Path) -> Collection | None:
    # The benchmark is passed around with its lists beside the cases, or one folder above them.
    files = by_name([*root.glob(f"*/{ATRIAL_H5}"), *root.glob(f"*/*/{ATRIAL_H5}")])
    cases = {
        name: {"name": name, "image": str(path)} | ({"label": str(path)} if holds_label(path) else {})
        for name, path in files.items()
    }
    if not cases:
        return None
    lists_above = not any(root.glob("*.list")) and cases.keys() & _read_list(root.parent / "test.list")
    return _listed(root.parent if lists_above else root, cases, {}, {"left_atrium": 1})


def _listed(folder: Path, train: dict[str, Case], test: dict[str, Case], labels: dict[str, int] | None) -> Collection:
    """Order the cases by train.list, with unlisted ones last, and move those in test.list to the test set."""
    cases = train | test
    train_list, test_list = _read_list(folder / "train.list"), _read_list(folder / "test.list")
    if absent := [name for name in train_list + test_list if name not in cases]:
        raise InputError(f"The lists in {folder} name scans that are not there: {listing(absent)}.")
    test_names = dict.fromkeys([*test_list, *test])
    if leaked := sorted((train.keys() & test.keys()) | (test_names.keys() & train_list)):
        raise InputError(f"{listing(leaked)}: both a training and a test scan in {folder}. Remove it from one.")
    train_names = [name for name in dict.fromkeys([*train_list, *train]) if name not in test_names]
    return Collection([cases[name] for name in train_names], [cases[name] for name in test_names], labels)


def _read_list(path: Path) -> list[str]:
    try:
        lines = path.read_text("utf-8-sig").splitlines() if path.is_file() else []
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    return [file_name(line.strip()) for line in lines if line.strip()]
