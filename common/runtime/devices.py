"""Which device and number format to compute with."""

import re
from contextlib import AbstractContextManager

import psutil
import torch
from torch import Tensor, nn

from . import ranks
from .errors import InputError

SCANS_SHARE = 0.25  # of a device's memory; the rest is for networks, activations and whole-scan prediction
MOST_HOST_BYTES = 4 * 10**9  # a container may be allowed far less than its machine has


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def device_name(device: torch.device, in_full: bool = False) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}" if in_full else "CPU"


def as_device(name: str | torch.device) -> torch.device:
    """Under torchrun, `cuda` is the rank's own GPU."""
    kind, _, index = str(name).partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (index or "0").isdigit():
        raise InputError(f"device must be cpu, cuda or cuda:N, not {name!r}.")
    if ranks.local_count() > 1:
        return _usable(_gpu_of_rank(index))
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name} is not available here. Leave --device out to use the best one present.")
    return _usable(torch.device("cuda", int(index) if index else torch.cuda.current_device()))


def _usable(device: torch.device) -> torch.device:
    """Judged by the card's generation, since running a kernel would take memory on it."""
    built = torch.cuda.get_arch_list() if torch.version.cuda else []
    if built and not _has_kernels(torch.cuda.get_device_capability(device), built):
        raise InputError(
            f"This build of PyTorch has no kernels for the {torch.cuda.get_device_name(device)}. "
            "Install one that has, or pass --device cpu."
        )
    return device


def _has_kernels(capability: tuple[int, int], builds: list[str]) -> bool:
    """A binary (sm) serves later cards of its generation, and source (compute) all later cards."""
    for build in builds:
        major, minor = divmod(int(re.sub(r"\D", "", build)), 10)
        if (major, minor) <= capability and (major == capability[0] or build.startswith("compute")):
            return True
    return False


def has_onednn() -> bool:
    """Without it, as on a Mac, a convolution unrolls its whole input, and bfloat16 is emulated."""
    return torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def _gpu_of_rank(index: str) -> torch.device:
    if ranks.local_count() > (present := torch.cuda.device_count()):
        raise InputError(f"{ranks.local_count()} processes need a GPU each, and this machine has {present}.")
    if index and int(index) != ranks.local_rank():
        raise InputError("Each process needs its own GPU. Leave --device out, and choose with CUDA_VISIBLE_DEVICES.")
    return torch.device("cuda", ranks.local_rank())


def memory_for_scans(device: torch.device, gigabytes: float | None = None) -> int:
    """In bytes. The default follows the device's whole memory, not what is free, so a resumed run gets the same."""
    if gigabytes is not None:
        if isinstance(gigabytes, bool) or not isinstance(gigabytes, int | float) or not 0 < gigabytes < 1e6:
            raise InputError(f"pool_gb must be a positive number of gigabytes, not {gigabytes!r}.")
        return int(gigabytes * 1e9)
    if device.type == "cuda":
        return int(SCANS_SHARE * torch.cuda.get_device_properties(device).total_memory)
    return min(MOST_HOST_BYTES, int(SCANS_SHARE * psutil.virtual_memory().total / ranks.local_count()))


def number_format(precision: str, device: torch.device) -> torch.dtype:
    """`auto` means the 16-bit format that the hardware has, if any: emulated, one is slower than float32."""
    if precision not in ("auto", "bfloat16", "float16", "float32"):
        raise InputError(f"precision must be auto, bfloat16, float16 or float32, not {precision!r}.")
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if generation >= 8 else torch.float16 if generation == 7 else torch.float32
    return torch.bfloat16 if has_onednn() and torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager:
    # A CUDA graph cannot hold autocast's cache of cast weights.
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False)


def channels_last(tensor: Tensor) -> Tensor:
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.contiguous(memory_format=formats[tensor.ndim]) if tensor.ndim in formats else tensor


def place(network: nn.Module, device: torch.device) -> nn.Module:
    """Move a network to the device, with its kernels in channels-last order."""
    for parameter in network.to(device).parameters():
        parameter.data = channels_last(parameter.data)
    return network
