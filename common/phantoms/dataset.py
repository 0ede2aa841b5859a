"""Writes phantoms in the layout of the Medical Segmentation Decathlon."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import nibabel as nib
import numpy as np

from .scanner import Phantom


def write_dataset(
    folder: str | Path,
    make: Callable[[int], Phantom],
    labels: Mapping[str, int],
    *,
    labeled: int,
    unlabeled: int,
    test: int,
    seed: int = 0,
) -> Path:
    """Write the phantoms that `make` gives for distinct seeds, and return `folder`.

    Only the first `labeled` training images get a label. Each phantom depends on `seed` and its position in its
    split alone, so datasets with different counts share their test cases, although under different names.
    """
    if min(labeled, unlabeled, test) < 0:
        raise ValueError(f"counts must not be negative, got {labeled=}, {unlabeled=}, {test=}")
    folder = Path(folder)
    training = labeled + unlabeled
    names = [f"phantom_{number:03d}.nii.gz" for number in range(training + test)]
    files = {
        "imagesTr": names[:training],
        "labelsTr": names[:labeled],
        "imagesTs": names[training:],
        "labelsTs": names[training:],
    }
    # Files left by another dataset would pass for cases of this one, possibly with another phantom's label.
    for subfolder, expected in files.items():
        if strays := sorted({path.name for path in (folder / subfolder).glob("*.nii*")} - set(expected)):
            raise FileExistsError(f"{folder / subfolder} holds {strays[0]} from another dataset; use an empty folder")
    for subfolder in files:
        (folder / subfolder).mkdir(parents=True, exist_ok=True)

    for stream, split in enumerate(("Tr", "Ts")):
        for index, name in enumerate(files[f"images{split}"]):
            phantom = make(int(np.random.SeedSequence(seed, spawn_key=(stream, index)).generate_state(1)[0]))
            _save(phantom.image, phantom.affine, folder / f"images{split}" / name)
            if name in files[f"labels{split}"]:
                _save(phantom.label, phantom.affine, folder / f"labels{split}" / name)

    description = {
        "name": "phantoms",
        "description": "Synthetic MRI",
        "tensorImageSize": "3D",
        "modality": {"0": "MRI"},
        "labels": {"0": "background"} | {str(value): name for name, value in labels.items()},
        "numTraining": labeled,
        "numTest": test,
        "training": [{"image": f"./imagesTr/{name}", "label": f"./labelsTr/{name}"} for name in files["labelsTr"]],
        "test": [f"./imagesTs/{name}" for name in files["imagesTs"]],
    }
    (folder / "dataset.json").write_text(json.dumps(description, indent=2) + "\n")
    return folder


def _save(volume: np.ndarray, affine: np.ndarray, path: Path) -> None:
    image = nib.Nifti1Image(volume, affine)
    image.set_qform(affine, code="aligned")  # some readers ignore the sform
    image.header.set_xyzt_units("mm")
    nib.save(image, path)
