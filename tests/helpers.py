"""What the tests share: toy-sized runs of the real configs, and small files."""

from pathlib import Path

import nibabel
import numpy as np
import torch
from monai.bundle import ConfigWorkflow

from common.bundle_files import bundle_config
from common.runtime.errors import InputError
from common.schedules import Clock

STAMP, ERANET = "stamp_left_atrium", "eranet_meniscus"
BUNDLES = [STAMP, ERANET]
SHARED = Path(__file__).parents[2] / "shared"
TOY = {
    "patch_size": 32,
    "batch_size": 2,
    "max_steps": 12,
    "network_def#widths": [4, 8, 8, 8, 8],
    "device": "cpu",
    "precision": "float32",
}
WIDER = {"network_def#widths": [12, 16, 16, 16, 16]}  # enough to learn the phantoms


def workflow(bundle, data, output, *overlays, **options):
    configs = [str(bundle_config(bundle, name)) for name in ("train.yaml", *overlays)]
    made = ConfigWorkflow(configs, **(TOY | {"dataset_dir": data, "output_dir": output} | options))
    made.initialize()
    return made


def train(bundle, data, output, *overlays, **options):
    workflow(bundle, data, output, *overlays, **options).run()
    return output


def refusal(call, *args, **kwargs):
    """The message of the `InputError` that the call ends in, under MONAI's wrapping."""
    try:
        call(*args, **kwargs)
    except Exception as error:
        cause = error
        while cause is not None and not isinstance(cause, InputError):
            cause = cause.__cause__
        if cause is None:
            raise
        return str(cause)
    raise AssertionError("the call was not refused")


def save(path, array, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(array, np.eye(4) if affine is None else affine), path)
    return path


def voxels(path):
    return np.asarray(nibabel.load(path).dataobj)


def box(shape=(20, 20, 20), value=1, start=5, stop=15):
    mask = np.zeros(shape, np.uint16)
    mask[start:stop, start:stop, start:stop] = value
    return mask


def noise(shape=(20, 20, 20), seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def clock(step=0, steps=100):
    return Clock(torch.tensor(float(step)), steps)


def same_weights(first, second):
    ours, theirs = (torch.load(run / "models/model.pt", weights_only=True) for run in (first, second))
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)
