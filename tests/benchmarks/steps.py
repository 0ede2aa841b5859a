"""Training: preparing the scans, each stage's step, ten times the scans, and loss curves."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
import torch._dynamo  # or the first optimiser would, and add two seconds to preparing the scans
from ignite.engine import Events
from monai.bundle import ConfigParser

from common.bundle_files import bundle_config
from common.engine.events import StageEvents
from common.engine.trainer import LEAST_TIMED_STEPS

from .baseline import preprocessing, training
from .bench import beside
from .measuring import now
from .scans import ATRIUM, ERANET, KNEE, STAMP

AS_THE_BASELINE = {
    "network_def": {
        "_target_": "common.networks.VNet",
        "out_channels": "$@plan.classes",
        "folded": False,
        "dropout": 0.0,
    },
    "method": ConfigParser.load_config_file(bundle_config(STAMP, "methods/algorithm_1.yaml"))["method"],
    "student_loss": "@labeled_loss",
}
# How to reach a stage at once. U3 needs pseudo labels, so U1 takes one step and the selector accepts everything.
ONLY = {
    "pretrain": {"stages": ["@pretrain"]},
    "meta_train": {"stages": ["@meta_train"]},
    "u1": {"stages": ["@u1"]},
    "u3": {"stages": ["@u1", "@u3"], "u1#share": 1e-9, "select#selector#threshold": 0},
}
BASELINES = {
    "pretrain": training.supervised_patches,
    "meta_train": training.stamp,
    "u1": training.mean_teacher,
    "u3": training.supervised_slices,
}
GPU_STEPS, CPU_CURVE_STEPS, CURVE_POINTS = 54, 59, 6
CPU_CURVE_SIZES = {
    STAMP: {"patch_size": 48, "network_def#widths": [16, 32, 32, 32, 32]},
    ERANET: {"patch_size": 64, "batch_size": 4},
}
LEAST_TOLERANCE = 0.03


class _Enough(Exception):
    """Ends a run early."""


def _stop():
    raise _Enough


def trace(bench, scans, stage, steps=None, **options):
    """The first steps of one stage of a real run, with all that the trainer does between them."""
    part = bench.workflow(scans, **scans.step_size | ONLY[stage] | options).part
    trainer, pace, losses = part("train#trainer"), bench.pace(steps), []

    @trainer.on(Events.ITERATION_COMPLETED)
    def note_step():
        if trainer.current.stage.name == stage and trainer.current.done:
            losses.append(trainer.state.output["loss"].clone())  # a captured step overwrites its outputs
            if pace.enough():
                _stop()

    with suppress(_Enough):
        trainer.run()
    batch = f"{part('batch_size')} of {'x'.join(map(str, part('plan').patch_size))}"
    return {"seconds": pace.seconds, "steps": pace.timed, "batch": batch, "losses": torch.stack(losses).tolist()}


def traced(bench, scans, stage, **options):
    bench.written(scans)
    return bench.measure(trace, scans, stage, GPU_STEPS if bench.gpu else None, **options)


def step(bench, scans, stage, what, **options):
    return beside(traced(bench, scans, stage, **options), bench.measure(BASELINES[stage], scans), what)


def prepare(bench, scans, cache):
    """From reading the config to the first step: checking, planning, preprocessing and loading."""
    began = now(bench.device)
    short = LEAST_TIMED_STEPS - 1  # a longer run would first take some steps, to time them
    workflow = bench.workflow(scans, cache_dir=bench.folder / f"{scans.name}_cache", compile=False, max_steps=short)
    trainer = workflow.part("train#trainer")
    trainer.add_event_handler(StageEvents.STAGE_STARTED, _stop)
    with suppress(_Enough):
        trainer.run()
    return {"seconds": now(bench.device) - began, "cache": cache}


def preparation(bench, scans, cache):
    bench.written(scans)
    for state in dict.fromkeys(("empty", cache)):  # the first pass fills the cache
        figures = [bench.measure(side, scans, state) for side in (prepare, preprocessing.prepare)]
    return beside(*figures, f"{scans.labeled + scans.unlabeled} scans of {scans}, from the config to the first step")


def _tenfold(scans):
    return replace(scans, name=f"many_{scans.name}", labeled=10 * scans.labeled, unlabeled=10 * scans.unlabeled)


def tenfold_step(bench, **options):
    figures = traced(bench, _tenfold(KNEE), "u1", **options), traced(bench, KNEE, "u1")
    streamed = ", streamed" if options else ""
    return beside(*figures, f"a U1 step with ten times the scans{streamed}; the baseline is ours with a tenth of them")


def tenfold_preparation(bench):
    sizes = _tenfold(ATRIUM), ATRIUM
    for scans in sizes:
        bench.written(scans)
    many, few = (bench.measure(prepare, scans, "empty") for scans in sizes)
    linear = few | {"seconds": 10 * few["seconds"]}
    return beside(many, linear, "preparing ten times the scans; the baseline is ten times our own for a tenth of them")


def curves(bench, scans, stage):
    """Each speed-up that the device uses must stay as near to eager float32 as other random patches do."""
    eager = {"precision": "float32", "compile": False, "graphs": False}
    variants = {"eager float32": eager, "other patches": eager | {"train#trainer#seed": 1}}
    if bench.gpu:
        variants |= {"captured": eager | {"graphs": True}, "compiled, captured, bfloat16": {}}
    else:
        variants |= {"bfloat16": {"precision": "bfloat16"}}
    steps = GPU_STEPS if bench.gpu else CURVE_POINTS if bench.toy else CPU_CURVE_STEPS
    size = {} if bench.gpu else CPU_CURVE_SIZES[scans.bundle]
    traces = {name: bench.measure(trace, scans, stage, steps, **size | options) for name, options in variants.items()}
    means = {name: _smoothed(each["losses"][: steps + bench.pace().warmup]) for name, each in traces.items()}
    reference = means["eager float32"]
    gaps = {name: float(np.abs(curve / reference - 1).mean()) for name, curve in list(means.items())[1:]}
    tolerance = max(LEAST_TOLERANCE, 2 * gaps["other patches"])
    what = "mean gap to the eager float32 loss: " + "; ".join(f"{name} {gap:.1%}" for name, gap in gaps.items())
    entry = beside(list(traces.values())[-1], traces["eager float32"], what)
    entry |= {"curves": {name: curve.round(4).tolist() for name, curve in means.items()}, "gaps": gaps}
    if strays := [name for name, gap in gaps.items() if not gap <= tolerance]:
        entry["error"] = f"further than {tolerance:.1%} from the eager float32 loss: {'; '.join(strays)}"
    return entry


def _smoothed(losses):
    return np.array([part.mean() for part in np.array_split(losses, CURVE_POINTS)])
