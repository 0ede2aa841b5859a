"""What the tests of baselines and ablations share."""

import numpy as np

from common.bundle_files import bundle_config
from common.phantoms.scanner import Phantom

SMALLEST = {"patch_size": 16, "network_def#widths": [4, 4, 4], "validate#dataset#data": [], "train#handlers": []}


def overlays_of(bundle):
    return sorted(path.stem for path in bundle_config(bundle, "methods").glob("*.yaml"))


def ball(seed, spacing=(2, 2, 2)):
    """A bright ellipsoid in noise: a phantom that the smallest network learns in seconds."""
    rng = np.random.default_rng(seed)
    points = np.moveaxis(np.indices((18, 18, 18)), 0, -1)
    label = np.linalg.norm((points - rng.uniform(7, 11, 3)) / rng.uniform(4.5, 7, 3), axis=-1) < 1
    image = label + rng.normal(1, 0.3, label.shape)
    return Phantom(image.astype(np.float32), label.astype(np.uint8), np.diag([*spacing, 1.0]))
