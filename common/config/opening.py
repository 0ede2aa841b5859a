"""Opening a bundle's configs from a program that goes on afterwards."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml
from monai.bundle import ConfigParser, ConfigWorkflow

from ..runtime.errors import InputError, attempt, plain_input_errors


@contextmanager
def library_call() -> Iterator[None]:
    """Raise a user's fault as a plain `InputError`, and put back the import path and PyTorch's random state."""
    path, gpus = [*sys.path], range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    try:
        with plain_input_errors(), torch.random.fork_rng(gpus):
            yield
    finally:
        sys.path[:] = path


@plain_input_errors()
def open_workflow(configs: Sequence[str | Path], **options: Any) -> ConfigWorkflow:
    """Initialise a workflow, and leave the program's logging alone."""
    for path in configs:
        if Path(path).is_file() and Path(path).name != "train.yaml":  # a recipe's own is sound, and slow to read twice
            read_overlay(Path(path))
    logger = logging.getLogger(ConfigWorkflow.__module__)
    level = logger.level
    logger.setLevel(logging.ERROR)  # or it warns of just that
    try:
        workflow = ConfigWorkflow([str(path) for path in configs], **{"logging_file": False, **options})
    finally:
        logger.setLevel(level)
    workflow.initialize()
    return workflow


def read_overlay(path: Path) -> dict[str, Any]:
    """MONAI's own errors do not name the file."""
    content = attempt(ConfigParser.load_config_file, path, f"Reading {path}")
    if not isinstance(content, dict):
        raise content if isinstance(content, InputError) else InputError(f"{path} holds no settings.")
    return content


def find_config(folder: Path, name: str) -> Path | None:
    """A bundle's config: the YAML source if there is one, else a run's JSON."""
    return next(filter(Path.is_file, (folder / f"{name}.yaml", folder / f"{name}.json")), None)


def read_config(folder: Path, name: str) -> dict[str, Any]:
    if path := find_config(folder, name):
        # MONAI's own loader is pure Python, and takes ten times as long.
        return (
            yaml.load(path.read_bytes(), yaml.CSafeLoader)
            if path.suffix == ".yaml"
            else ConfigParser.load_config_file(path)
        )
    raise InputError(f"{folder} has no {name}.yaml or {name}.json. Give the bundle's own config first, then overlays.")
