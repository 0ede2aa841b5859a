"""Averaging tensors across the ranks of a torchrun job."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from typing import Any

import torch
from torch import Tensor, distributed

from . import ranks

ALIGNMENT = 8  # elements; fused kernels read aligned tensors faster
LONGEST_GPU_WAIT = timedelta(minutes=30)  # NCCL may not notice a dead machine before this


def averaged(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The mean over the ranks of tensors of one type, each in its own memory layout.

    It takes one all-reduce, which a CUDA graph can capture once it has run eagerly.
    """
    if not ranks.launched() or not tensors:
        return tensors
    sizes = [tensor.numel() + -tensor.numel() % ALIGNMENT for tensor in tensors]
    flat = tensors[0].new_zeros(sum(sizes))
    means = [
        part.as_strided(tensor.shape, torch.empty_like(tensor, device="meta").stride())
        for part, tensor in zip(flat.split(sizes), tensors, strict=True)
    ]
    torch._foreach_copy_(means, list(tensors))
    distributed.all_reduce(flat, group=_group(flat.device.type))
    flat.div_(ranks.count())
    return means


@cache
def _group(device_type: str) -> Any:
    ranks.join()
    return distributed.new_group(backend="nccl", timeout=LONGEST_GPU_WAIT) if device_type == "cuda" else None
