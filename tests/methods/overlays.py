"""What the tests of baselines and ablations share."""

from common.bundle_files import bundle_config

SMALLEST = {"patch_size": 16, "network_def#widths": [4, 4, 4], "validate#dataset#data": [], "train#handlers": []}


def overlays_of(bundle):
    return sorted(path.stem for path in bundle_config(bundle, "methods").glob("*.yaml"))
