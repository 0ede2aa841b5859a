"""What the tests of baselines and ablations share."""

from copy import deepcopy
from functools import cache

import numpy as np
import torch
from monai.bundle import ConfigParser
from monai.bundle.utils import merge_kv

from common.bundle_files import bundle_config
from common.methods import Batch
from common.phantoms.scanner import Phantom
from tests.helpers import STAMP

SMALLEST = {"patch_size": 16, "network_def#widths": [4, 4, 4], "validate#dataset#data": [], "train#handlers": []}
PLAN = {"_target_": "common.data.plan.Plan", "labels": {"meniscus": 1}, "spacing": [1, 1, 1], "patch_size": [16] * 3}


@cache
def config(bundle, name):
    return ConfigParser.load_config_file(bundle_config(bundle, f"{name}.yaml"))


def parsed(bundle, *overlays):
    parser = ConfigParser({})
    for name in ("train", *overlays):
        for key, value in deepcopy(config(bundle, name)).items():
            merge_kv(parser, key, value)
    parser["plan"], parser["structures"] = PLAN, PLAN["labels"]
    return parser


def started(bundle, name, dtype=torch.float32, **options):
    """An overlay's own method, on a small network for two structures. `options` replace its arguments."""
    parser, dims = parsed(bundle, f"methods/{name}"), 3 if bundle == STAMP else 2
    parser["plan"] = PLAN | {"labels": {"large": 1, "small": 2}, "patch_size": [16] * dims}
    parser["network_def::widths"], parser["network_def::in_channels"] = [8, 8], 1
    parser["stages::1::method"] |= options
    method = parser.get_parsed_content("stages::1::method")
    method.start(parser.get_parsed_content("network_def"), torch.device("cpu"), dtype)
    return method


def boxes(dims):
    """Two labelled and two unlabelled patches of 16 a side, with a large and a small box in noise."""
    label = torch.zeros(4, *[16] * dims, dtype=torch.int8)
    label[:, 2:10, 2:10], label[:, 12:14, 12:14] = 1, 2
    image = label[:, None] + 0.3 * torch.randn(4, 1, *[16] * dims)
    return Batch(image[:2], label[:2], image[2:])


def overlays_of(bundle):
    return sorted(path.stem for path in bundle_config(bundle, "methods").glob("*.yaml"))


def ball(seed, spacing=(2, 2, 2)):
    """A bright ellipsoid in noise: a phantom that the smallest network learns in seconds."""
    rng = np.random.default_rng(seed)
    points = np.moveaxis(np.indices((18, 18, 18)), 0, -1)
    label = np.linalg.norm((points - rng.uniform(7, 11, 3)) / rng.uniform(4.5, 7, 3), axis=-1) < 1
    image = label + rng.normal(1, 0.3, label.shape)
    return Phantom(image.astype(np.float32), label.astype(np.uint8), np.diag([*spacing, 1.0]))
