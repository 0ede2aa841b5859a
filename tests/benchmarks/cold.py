"""Whole runs on real data, from the command and with empty caches, and the tests that need a GPU."""

import os
from pathlib import Path

from common.runtime.files import read_json

from .bench import Unavailable, beside
from .measuring import command, fewlabel

GPU_TESTS = sorted(Path(__file__).parents[1].glob("engine/test_*cuda.py"))


def cold_training(bench, bundle):
    if not bench.data:
        raise Unavailable("needs --data")
    folder = bench.scratch()
    cold = os.environ | {f"{tool}_CACHE_DIR": str(folder / tool) for tool in ("TORCHINDUCTOR", "TRITON")}
    options = {"bundle": bundle, "output_dir": folder / "run", "labeled": bench.labeled, "device": bench.device}
    options |= {"max_steps": 8} if bench.toy else {"minutes": bench.minutes}
    given = (f"--{key}={value}" for key, value in options.items() if value is not None)
    ours = command("-m", "common", "train", bench.data, *given, env=cold)
    fewlabel("predict", folder / "run", bench.data, "--output_dir", folder / "masks", "--device", bench.device)
    fewlabel("evaluate", folder / "masks", bench.data)
    ours["dice"] = read_json(folder / "masks/summary.json")["mean_dice"]
    return beside(ours, None, f"with {bench.labeled or 'all'} labels and empty caches, to test Dice {ours['dice']:.4f}")


def gpu_tests(bench):
    if not bench.gpu:
        raise Unavailable("needs a GPU")
    return beside(command("-m", "pytest", "--numprocesses=4", *GPU_TESTS), None, "all pass")
