"""Compilation and CUDA graphs. They live here, outside the networks and methods."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from ..runtime.devices import as_device, number_format
from ..runtime.errors import as_flag
from ..runtime.process import keep_freed_memory
from ..sampling import Pool
from .compilation import can_compile, compile_parts, many_shapes

Step = Callable[[], dict[str, Tensor]]

WARMUP_STEPS = 3
STEPS_WORTH_COMPILING, MINUTES_WORTH_COMPILING = 2000, 2


class Acceleration:
    """How a step is run.

    Args:
        precision: `auto`, `bfloat16`, `float16` or `float32`.
        compile: by default, on a GPU that has Triton, for runs long enough to repay it.
        graphs: on a GPU, replay the whole step, sampling included, as one CUDA graph.
    """

    def __init__(
        self, device: str | torch.device, precision: str = "auto", compile: bool | None = None, graphs: bool = True
    ) -> None:
        self.device = as_device(device)
        self.dtype = number_format(precision, self.device)
        self.compile = None if compile is None else as_flag(compile, "compile")
        self.graphs = graphs and self.device.type == "cuda"

    def fit_to(self, minutes: float | None) -> None:
        """A run of so many minutes must know whether it compiles before it can count its steps."""
        if minutes is not None and self.compile is None:
            self.compile = self._gains_from_compiling and minutes >= MINUTES_WORTH_COMPILING

    @property
    def _gains_from_compiling(self) -> bool:
        return self.device.type == "cuda" and find_spec("triton") is not None

    def prepare(self, step: Step, parts: Iterable[nn.Module], pools: Sequence[Pool], run_steps: int) -> Step:
        """Compile the step's parts, and capture the whole."""
        if self.device.type == "cpu":
            keep_freed_memory()
        worthwhile = self._gains_from_compiling and run_steps >= STEPS_WORTH_COMPILING
        if compiled := (worthwhile if self.compile is None else self.compile) and can_compile(self.device):
            compile_parts(parts, pools)

        def tuned_step() -> dict[str, Tensor]:
            # Only here are shapes fixed; inference would search for the best kernels anew for every scan.
            before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
            try:
                with many_shapes() if compiled else nullcontext():
                    return {name: value.detach() for name, value in step().items()}
            finally:
                torch.backends.cudnn.benchmark = before

        return CapturedStep(tuned_step) if self.graphs else tuned_step


class CapturedStep:
    """Runs a step eagerly a few times, which creates optimiser state and compiles, then replays it as a CUDA graph."""

    def __init__(self, step: Step) -> None:
        self.step, self.calls = step, 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self) -> dict[str, Tensor]:
        self.calls += 1
        if self.calls <= WARMUP_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                outputs = self.step()
            torch.cuda.current_stream().wait_stream(self.stream)
            return outputs
        if self.calls == WARMUP_STEPS + 1:
            # The threads that stream scans, and NCCL's own, go on using the device meanwhile.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.outputs = self.step()
        self.graph.replay()
        return self.outputs
