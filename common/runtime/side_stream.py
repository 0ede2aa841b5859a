from contextlib import AbstractContextManager, nullcontext

import torch

from . import ranks


class SideStream:
    """Lets a GPU do one block of a step beside the code that follows it. Many of a step's kernels fill only part of it.

    Tensors that cross between the two must stay referenced until `join`. On a CPU the block simply runs first, as it
    does under torchrun, where every rank must reduce its gradients in one order.
    """

    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" and not ranks.launched() else None

    def fork(self) -> AbstractContextManager:
        if self.stream is None:
            return nullcontext()
        self.stream.wait_stream(torch.cuda.current_stream())
        return torch.cuda.stream(self.stream)

    def join(self) -> None:
        if self.stream is not None:
            torch.cuda.current_stream().wait_stream(self.stream)
