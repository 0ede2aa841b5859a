"""Saving and loading tensors. Everything loads with `weights_only=True`."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..runtime.errors import InputError, as_path
from ..runtime.files import write_bytes


def save(path: Path, content: object) -> None:
    buffer = io.BytesIO()  # written straight to a full disk, PyTorch would not name the cause
    torch.save(content, buffer)
    write_bytes(path, buffer.getbuffer())


def load(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:  # PyTorch writes checksums, but does not compare them
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: it is damaged, or not a file of weights.") from error


def save_weights(path: Path, network: nn.Module) -> None:
    """Save one network's bare state dict, as MONAI's tools expect."""
    save(path, {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()})


def load_weights(network: nn.Module, path: str | Path) -> nn.Module:
    path = as_path(path, "weights")
    if not path.is_file():
        raise InputError(f"There are no weights at {path}. Train first, or use the configs of a finished run.")
    try:
        network.load_state_dict(load(path))
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{path} does not fit this network. Use the configs of the run that made it.") from error
    return network
