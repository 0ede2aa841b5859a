"""Laying out a training run: where it goes, what identifies it, and the configs that make it a bundle."""

import hashlib
import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..bundle_files import CODE, IS_COPY, MODEL, code_files
from ..data.cases import Case, case_digest
from ..data.plan import Plan
from ..engine.run_folder import RunFolder
from ..runtime.errors import InputError, as_path
from ..runtime.files import file_digest
from ..runtime.ranks import map_shared
from .config import ALLOW_IDLE, CONFIG_SYNTAX, find_config, model_keys, read_config, running_workflow
from .further_training import starting_weights, successor_metadata
from .start import Start

OF_THIS_MACHINE = ("bundle_root", "dataset_dir", "output_dir", "cache_dir", "device")
OF_THIS_HARDWARE = ("compile", "graphs", "pool_gb")
# A run may be continued after these have changed.
INCIDENTAL = (*OF_THIS_MACHINE, *OF_THIS_HARDWARE, "val_interval", "trust_labels", "pretrained", "start", ALLOW_IDLE)
MULTI_GPU = "multi_gpu_train"
MODEL_CARD, METHOD_PAGE = "docs/README.md", "docs/method.md"
CASE_LISTS = (("train", "dataset"), ("train", "unlabeled_dataset"), ("validate", "dataset"))


def plan_run(
    bundle_root: object,
    output_dir: object,
    plan: Plan,
    labeled: Sequence[Case],
    unlabeled: Sequence[Case],
    in_channels: int = 1,
    pretrained: object = False,
    start: Start | None = None,
    generated_knees: int = 0,
) -> RunFolder:
    """Without `output_dir` the run works in the bundle's `runs`, and its result becomes the bundle's model."""
    workflow = running_workflow()
    if workflow is None:
        raise InputError("Train with `python -m monai.bundle run` or `monai.bundle.ConfigWorkflow`.")
    root, source = as_path(bundle_root, "bundle_root"), workflow.config_root_path
    config = json.loads(json.dumps(workflow.parser.get(), default=str))
    metadata = config.pop("_meta_", {})
    config |= {"labels": plan.labels, "spacing": plan.spacing, "patch_size": plan.patch_size}
    config |= {"start": start.name} if start else {}

    settings = _settings(config) | {"labelled scans": _digest(labeled), "unlabelled scans": _digest(unlabeled)}
    weights = start.weights if start else starting_weights(pretrained)
    of_this_bundle = weights and weights.resolve() == (root / MODEL).resolve()
    theirs = start.metadata if start else deepcopy(metadata) if of_this_bundle else {}
    metadata["training_scans"] = {"labeled": len(labeled), "unlabeled": len(unlabeled)}
    if generated := max(generated_knees, theirs.get("training_scans", {}).get("generated", 0)):
        metadata["training_scans"]["generated"] = generated
    if weights:
        settings["starting weights"] = file_digest(weights)
    if start or "pretrained" in config:
        metadata = successor_metadata(metadata, weights, theirs)
    configs = {
        "train": _training_config(config, read_config(source, "train")),
        "inference": _inference_config(config, read_config(source, "inference"), plan),
        "evaluate": read_config(source, "evaluate"),
        "metadata": _metadata(metadata, plan, in_channels),
    }
    if find_config(source, MULTI_GPU):
        configs[MULTI_GPU] = read_config(source, MULTI_GPU)
    files = {f"configs/{name}.json": json.dumps(content, indent=2).encode() for name, content in configs.items()}
    files |= _inherited_files(source.parent)
    if output_dir is not None:
        return RunFolder(as_path(output_dir, "output_dir"), settings, files)
    earlier = root / MODEL  # in the name, so that training once more is a new run
    identity = json.dumps([settings, earlier.exists() and earlier.stat().st_mtime_ns], sort_keys=True)
    return RunFolder(root / "runs" / hashlib.sha256(identity.encode()).hexdigest()[:12], settings, files, root)


def find_method_page(bundle: Path) -> Path:
    """A packaged bundle's README describes its weights, and holds for no other model."""
    return bundle / METHOD_PAGE if (bundle / METHOD_PAGE).is_file() else bundle / MODEL_CARD


def _inherited_files(bundle: Path) -> dict[str, bytes]:
    paths = {name: bundle / name for name in ("configs/logging.conf", "LICENSE")} | {
        MODEL_CARD: find_method_page(bundle)
    }
    files = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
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
    return declared | trained | {"volume": config.get("volume")} | {"plan": declared["plan"] | asdict(plan)}


def _metadata(metadata: dict[str, Any], plan: Plan, in_channels: int) -> dict[str, Any]:
    if "network_data_format" in metadata:
        tensors = metadata["network_data_format"]
        image, prediction = tensors["inputs"]["image"], tensors["outputs"]["pred"]
        image["spatial_shape"] = prediction["spatial_shape"] = plan.patch_size
        image["num_channels"], prediction["num_channels"] = in_channels, plan.classes
        image["channel_def"] = {str(index): "image" for index in range(in_channels)}
        # A space in front keeps a name from being resolved, and is dropped wherever names are read.
        names = ["background", *(f" {name}" if name.startswith(tuple(CONFIG_SYNTAX)) else name for name in plan.labels)]
        prediction["channel_def"] = {str(index): name for index, name in enumerate(names)}
    return metadata
