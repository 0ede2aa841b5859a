"""Clocks and memory gauges."""

import gc
import io
import json
import logging
import multiprocessing
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout

import torch

BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
# A child's peak counts its parent's memory, so a small process stands between the benchmark and the command.
_STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
print([time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss])
sys.exit(code)
"""


def now(device):
    """The time, once the device has done all that it was given."""
    if torch.device(device).type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


class Pace:
    """The mean time of a step: after `warmup` steps, over at least `steps` steps and `seconds` seconds."""

    def __init__(self, device, warmup, steps, seconds):
        self.device, self.warmup, self.steps, self.least_seconds = device, warmup, steps, seconds
        self.timed = -warmup

    def enough(self):
        """Call it after each step. It waits for the device only at the two ends."""
        self.timed += 1
        if self.timed == 0:
            self.began = now(self.device)
        if self.timed < self.steps or time.perf_counter() - self.began < self.least_seconds:
            return False
        self.seconds = (now(self.device) - self.began) / self.timed
        return True


def in_own_process(function, *args, **options):
    """The function's figures, and the peak resident memory of a process that did nothing else."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}.entries"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_with_resident_memory, function, *args, **options).result()


def on_gpu(device, function, *args, **options):
    """The function's figures, and the most that PyTorch reserved on the GPU meanwhile."""
    gc.collect()
    with torch.cuda.device(device):
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        return _quietly(function, *args, **options) | {"peak_mb": torch.cuda.max_memory_reserved() / 1e6}


def command(*arguments, env=None):
    """Time `python ARGUMENTS`, start-up included."""
    line = [sys.executable, *map(str, arguments)]
    done = subprocess.run([sys.executable, "-c", _STOPWATCH, *line], capture_output=True, text=True, env=env)
    if done.returncode:
        raise RuntimeError(f"{' '.join(line)} failed:\n{done.stderr[-2000:]}")
    seconds, peak = json.loads(done.stdout)
    return {"seconds": seconds, "peak_mb": peak * BYTES_PER_RSS_UNIT / 1e6}


def fewlabel(*arguments):
    return command("-m", "common", *arguments)


def _with_resident_memory(function, *args, **options):
    multiprocessing.set_start_method("fork", force=True)  # or each of a loader's workers would import MONAI anew
    figures = _quietly(function, *args, **options)
    return figures | {"peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_RSS_UNIT / 1e6}


def _quietly(function, *args, **options):
    logging.disable(logging.WARNING)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return function(*args, **options)
