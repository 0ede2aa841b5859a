"""Laying out a training run: where it goes, what identifies it, and the configs that make it a bundle."""

import hashlib
import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..bundle_files import CODE, IS_COPY, bundle_taking, code_files
from ..config.keys import ALLOW_IDLE, CASE_LISTS, CONFIG_SYNTAX, INCIDENTAL, MULTI_GPU, OF_THIS_MACHINE
from ..config.opening import find_config
from ..config.references import model_keys
from ..config.running import running_config
from ..data.cases import Case, case_digest
from ..data.channels import CT, UNNAMED
from ..data.formats.opened import ALL
from ..data.plan import Plan
from ..description import own_words, run_page
from ..engine.run_folder import RunFolder
from ..run import LOGGING, METHOD_PAGE, MODEL_CARD, Run
from ..runtime.errors import InputError, as_path
from ..runtime.files import file_digest
from ..runtime.ranks import map_shared
from .further_training import starting_weights, successor_metadata

MOST_MINUTES = 10**5


def plan_run(
    bundle_root: object,
    output_dir: object,
    plan: Plan,
    labeled: Sequence[Case],
    unlabeled: Sequence[Case],
    in_channels: int = 1,
    pretrained: object = False,
    start: Run | None = None,
    generated_knees: int = 0,
    generated_chests: int = 0,
    minutes: object = None,
) -> RunFolder:
    """Without `output_dir` the run works in the bundle's `runs`, and its result becomes the bundle's model."""
    running = running_config()
    if running is None:
        raise InputError("Train with `python -m monai.bundle run` or `monai.bundle.ConfigWorkflow`.")
    bundle, minutes = Run(as_path(bundle_root, "bundle_root")), _as_minutes(minutes)
    config = json.loads(json.dumps(running.values, default=str))
    metadata = config.pop("_meta_", {})
    config |= {"labels": plan.labels, "spacing": plan.spacing, "patch_size": plan.patch_size}
    config |= ({"start": start.name} if start else {}) | ({"minutes": None} if minutes else {})

    settings = _settings(config) | {"labelled scans": _digest(labeled), "unlabelled scans": _digest(unlabeled)}
    weights = start.weights if start else starting_weights(pretrained)
    of_this_bundle = weights and weights.resolve() == bundle.weights.resolve()
    theirs = start.metadata if start else deepcopy(metadata) if of_this_bundle else {}
    metadata["training_scans"] = {"labeled": len(labeled), "unlabeled": len(unlabeled)}
    if generated := max(generated_knees, generated_chests, theirs.get("training_scans", {}).get("generated", 0)):
        metadata["training_scans"]["generated"] = generated
    if weights:
        settings["starting weights"] = file_digest(weights)
    if start or "pretrained" in config:
        metadata = successor_metadata(metadata, weights, theirs)
    inference = running.declared("inference")
    metadata |= own_words(bundle_taking(len(plan.patch_size)), plan, inference["plan"]["labels"])
    configs = {
        "train": _training_config(config, running.declared("train")),
        "inference": _inference_config(config, inference, plan),
        "evaluate": running.declared("evaluate"),
        "metadata": _metadata(metadata, plan, in_channels),
    }
    if find_config(running.folder, MULTI_GPU):
        configs[MULTI_GPU] = running.declared(MULTI_GPU)
    files = {f"configs/{name}.json": json.dumps(content, indent=2).encode() for name, content in configs.items()}
    files |= {MODEL_CARD: run_page(metadata).encode()} | _inherited_files(running.folder.parent)

    origin = _origin(config, start, weights, Run(running.folder.resolve().parent))
    path = _path_inside(bundle, settings, minutes) if output_dir is None else as_path(output_dir, "output_dir")
    return RunFolder(
        path, settings, files, bundle.folder if output_dir is None else None, origin, minutes, running.began
    )


def known_cache_dir() -> Path | None:
    """The run's cache, as far as the options tell. Without `output_dir`, its place depends on the plan."""
    if (running := running_config()) is None:
        return None
    if "@run_folder" not in str(running.values["cache_dir"]):
        return as_path(running.built("cache_dir"), "cache_dir")
    output_dir = running.built("output_dir")
    return None if output_dir is None else RunFolder(as_path(output_dir, "output_dir"), {}, {}).cache_dir


def _origin(config: dict[str, Any], start: Run | None, weights: Path | None, own: Run) -> str:
    """Where the first weights come from, in words."""
    if start or weights:
        return f"the weights of {start.name}" if start else str(weights)
    if "CheckpointLoader" in str(config["train"].get("handlers")):  # as MONAI Label adds one
        return "the weights that a handler loads"
    if "start" in config and own.weights.is_file():
        return f"random weights. To train on from this model's, pass --start {own.name}"
    return "random weights"


def _as_minutes(minutes: object) -> float | None:
    if minutes is None:
        return None
    if isinstance(minutes, bool) or not isinstance(minutes, int | float) or not 0 < minutes <= MOST_MINUTES:
        raise InputError(f"minutes must be a number above 0, and up to {MOST_MINUTES:,}; not {minutes!r}.")
    return minutes


def _path_inside(bundle: Run, settings: dict[str, Any], minutes: float | None) -> Path:
    """The bundle's present weights are in the name, so that training once more is a new run."""
    earlier = bundle.weights.exists() and bundle.weights.stat().st_mtime_ns
    identity = json.dumps([settings, earlier, *filter(None, [minutes])], sort_keys=True)
    return bundle.folder / "runs" / hashlib.sha256(identity.encode()).hexdigest()[:12]


def _inherited_files(bundle: Path) -> dict[str, bytes]:
    files = {name: (bundle / name).read_bytes() for name in (LOGGING, "LICENSE") if (bundle / name).is_file()}
    files[METHOD_PAGE] = f"# The recipe\n\n{Run(bundle).method_text}".encode()
    if IS_COPY:  # the run's configs name this copy, which is installed nowhere
        files |= {f"{CODE.name}/{name}": content for name, content in code_files(bundle / CODE.name).items()}
    return files


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    settings = deepcopy({key: value for key, value in config.items() if key not in INCIDENTAL})
    for section, dataset in CASE_LISTS:
        settings[section][dataset].pop("data")  # scans are known by their content, not their paths
    settings["train"]["trainer"].pop("checkpoint_seconds", None)
    return settings


def _digest(cases: Sequence[Case]) -> str:
    return hashlib.sha256("".join(map_shared(case_digest, cases)).encode()).hexdigest()


def _training_config(config: dict[str, Any], declared: dict[str, Any]) -> dict[str, Any]:
    """The recipe as it ran, without this machine's paths and device."""
    portable = deepcopy(config) | {key: declared[key] for key in OF_THIS_MACHINE}
    portable.pop(ALLOW_IDLE, None)
    for section, dataset in CASE_LISTS:
        portable[section][dataset]["data"] = declared[section][dataset]["data"]
    return portable


def _inference_config(config: dict[str, Any], declared: dict[str, Any], plan: Plan) -> dict[str, Any]:
    trained = {key: config[key] for key in sorted(model_keys(config))}
    volume = ALL if plan.channels > 1 and config.get("volume") is None else config.get("volume")
    return declared | trained | {"volume": volume} | {"plan": declared["plan"] | asdict(plan)}


def _metadata(metadata: dict[str, Any], plan: Plan, in_channels: int) -> dict[str, Any]:
    if "network_data_format" in metadata:
        tensors = metadata["network_data_format"]
        image, prediction = tensors["inputs"]["image"], tensors["outputs"]["pred"]
        image["spatial_shape"] = prediction["spatial_shape"] = plan.patch_size
        image["num_channels"], prediction["num_channels"] = in_channels, plan.classes
        image["channel_def"] = {
            str(index): plan.modalities[index * plan.channels // in_channels] for index in range(in_channels)
        }
        if plan.modalities != [UNNAMED]:
            image["modality"] = CT if set(plan.modalities) == {CT} else "n/a" if CT in plan.modalities else "MR"
            metadata["image_classes"] = f"{', '.join(plan.modalities)}, each normalised as in configs/inference.json"
        # A space in front keeps a name from being resolved, and is dropped wherever names are read.
        names = ["background", *(f" {name}" if name.startswith(tuple(CONFIG_SYNTAX)) else name for name in plan.labels)]
        prediction["channel_def"] = {str(index): name for index, name in enumerate(names)}
    return metadata
