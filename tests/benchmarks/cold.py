"""Whole runs on real data, from the command and with empty caches, and the tests that need a GPU."""

import os
from pathlib import Path

from common.runtime.files import read_json

from .bench import Unavailable, beside
from .measuring import command, fewlabel

GPU_TESTS = sorted(Path(__file__).parents[1].glob("engine/test_*cuda.py"))


def train_cold(data, folder, device, *options):
    """Time `fewlabel train`, and then leave the test scans' masks in the folder's `masks`."""
    cold = os.environ | {f"{tool}_CACHE_DIR": str(folder / tool) for tool in ("TORCHINDUCTOR", "TRITON")}
    run, on_device = folder / "run", ("--device", device)
    figures = command("-m", "common", "train", data, "--output_dir", run, *on_device, *options, env=cold)
    fewlabel("predict", run, data, "--output_dir", folder / "masks", *on_device)
    return figures


def mean_dice(masks, data):
    fewlabel("evaluate", masks, data)
    return read_json(masks / "summary.json")["mean_dice"]


def cold_training(bench, bundle):
    if not bench.data:
        raise Unavailable("needs --data")
    folder, options = bench.scratch(), {"bundle": bundle, "labeled": bench.labeled}
    options |= {"max_steps": 8} if bench.toy else {"minutes": bench.minutes}
    given = (f"--{key}={value}" for key, value in options.items() if value is not None)
    ours = train_cold(bench.data, folder, bench.device, *given) | {"dice": mean_dice(folder / "masks", bench.data)}
    return beside(ours, None, f"with {bench.labeled or 'all'} labels and empty caches, to test Dice {ours['dice']:.4f}")


def gpu_tests(bench):
    if not bench.gpu:
        raise Unavailable("needs a GPU")
    return beside(command("-m", "pytest", "--numprocesses=4", *GPU_TESTS), None, "all pass")
