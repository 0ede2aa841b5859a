"""`fewlabel train`: choosing a bundle, a size and a length for the data and the machine."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import torch
from monai.bundle import ConfigParser

from ..bundle_files import ERANET, SIZES, STAMP, bundle_config
from ..config.opening import library_call, read_overlay
from ..config.recipes import Recipe, base_recipe
from ..data.cases import Case
from ..data.decoded import last_use
from ..data.grid import THICKEST
from ..data.labels import as_labels
from ..data.layouts import find_collection
from ..data.reading import read_grid, segment_labels
from ..data.structure_names import is_meniscus
from ..inference.model import Model
from ..run import RECORD, Run
from ..runtime.claims import is_marked
from ..runtime.devices import as_device, best_device, number_format
from ..runtime.errors import InputError, as_items, as_path, attempt
from ..workflows.start import find_start

IN_PLACE_OF_CPU = {*SIZES, "none"} - {"quick"}  # quick.yaml changes cpu.yaml, and needs it first
MINUTES_ON_A_CPU = 10
QUICK_CORE_MINUTES = 8  # in float32, about 500 steps of STAMP's cpu.yaml
BFLOAT16_GAIN = 4


@library_call()
@last_use()
def train(
    data: str | Path,
    output_dir: str | Path = "run",
    minutes: float | None = None,
    start: str | Path | None = None,
    bundle: str | None = None,
    overlays: str | list | None = None,
    **options: Any,
) -> Model:
    """Train a model on a few labelled scans and many unlabelled ones, at a size that suits this machine.

    If it is interrupted, repeat the command.

    Args:
        data: a data set's folder or manifest. With --start knee or atrium, a folder of scans without labels will do.
        output_dir: where the run goes.
        minutes: the time to spend. By default 10 on a CPU, and the recipe's full length on a GPU.
        start: a model to train on from, which may be the starter knee or atrium, a run, or a bundle or its zip.
        bundle: stamp or eranet. By default that of --start, else ERANet for menisci and for thick slices, else STAMP.
        overlays: such as no_era or mine.yaml. On a CPU they follow cpu, unless one is paper, demo or none.
        options: any option of training, such as --labeled 8 or --max_steps 3000.
    """
    source, run, model = as_path(data, "DATA"), as_path(output_dir, "output_dir"), find_start(start)
    if minutes is not None and "max_steps" in options:
        raise InputError("--minutes and --max_steps both set the run's length. Give one of them.")
    on_cpu = as_device(options.get("device") or best_device()).type == "cpu"
    names = list(map(str, as_items(overlays, "overlays"))) if overlays else []
    size = ["cpu"] if on_cpu and not IN_PLACE_OF_CPU & {Path(name).stem for name in names} else []

    knees, thick = (False, False) if model else _survey(source, options)
    suited = model.recipe if model else ERANET if knees or thick else STAMP
    reason = "from a model" if model else "for menisci" if knees else "for thick slices" if thick else "for 3D scans"
    recipe = base_recipe(bundle or suited.name, size, options | ({"start": model.name} if model else {}))
    with (asked := recipe.with_overlays(names)).naming_faults():
        quick = size and not model and _is_short(minutes, Run(run), asked)
    recipe = recipe.with_overlays(["quick", *names]) if quick else asked
    chosen: dict[str, Any] = {"dataset_dir": source, "output_dir": run}
    if model and (volume := model.config("inference").get("volume")) is not None:
        chosen["volume"] = volume
    if recipe.bundle == ERANET.name and thick and not knees:
        chosen["slice_axis"] = THICKEST
    if recipe.bundle == STAMP.name and bundle is None:  # no one has said that a mask without a name is an atrium
        chosen["structures#sole_structure"] = None
    with recipe.naming_faults():
        if minutes is not None or (on_cpu and not recipe.sets_length):
            chosen["minutes"] = MINUTES_ON_A_CPU if minutes is None else minutes
        workflow = replace(recipe, options=chosen | dict(recipe.options)).workflow()
    reason = f" {reason}" if recipe.bundle == suited.name else ""
    method = next(each.method for each in (STAMP, ERANET) if each.name == recipe.bundle)
    print(f"Training {method}{reason}. If it is interrupted, the same command carries on.", flush=True)
    workflow.run()
    print(f"Next: fewlabel predict {shlex.quote(str(output_dir))} SCANS --output_dir MASKS")
    return Model(run, options.get("device"))


def _is_short(minutes: object, run: Run, recipe: Recipe) -> bool:
    """For this kind of machine, or for the one that began the run."""
    if run.is_begun and is_marked(run.folder, RECORD):
        quick, settings = read_overlay(bundle_config(recipe.bundle, "quick.yaml")), ConfigParser(run.record["settings"])
        return any(settings.get(key) == quick[key] for key in quick.keys() - recipe.given)
    gain = BFLOAT16_GAIN if number_format("auto", torch.device("cpu")) == torch.bfloat16 else 1
    return isinstance(minutes, int | float) and minutes * torch.get_num_threads() * gain < QUICK_CORE_MINUTES


def _survey(source: Path, options: Mapping[str, Any]) -> tuple[bool, bool]:
    """Whether the data set is of menisci, and whether most of its scans have thick slices."""
    if options.get("generated_knees") or options.get("menisci"):
        return True, False
    if options.get("generated_chests"):
        return False, False
    collection = find_collection(source, options.get("volume"))
    labeled: list[Case] = [case for case in collection.train if "label" in case]
    names = options.get("labels") or collection.labels or segment_labels(labeled)
    # The run's own check names those that cannot be read.
    grids = [attempt(read_grid, case, case["image"]) for case in labeled]
    thick = [grid.has_thick_slices for grid in grids if not isinstance(grid, InputError)]
    return bool(names) and any(map(is_meniscus, as_labels(names))), bool(thick) and median(thick) > 0.5
