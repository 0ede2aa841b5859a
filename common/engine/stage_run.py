"""One stage while it runs: its step, its checkpoint and what it leaves behind."""

import math
import statistics
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..methods import Batch
from ..networks.untrained import untrained
from ..run import CHECKPOINT, FORMAT_VERSION, HISTORY, SUMMARY, WEIGHTS
from ..runtime import ranks
from ..runtime.averaging import averaged
from ..runtime.errors import InputError
from ..runtime.files import write_csv, write_json
from ..runtime.seeds import seed_from
from ..sampling.pools import PoolSpec, resident_pool
from ..sampling.streaming import Stream, open_streams
from ..schedules import Clock
from .acceleration import Acceleration
from .stage import Stage
from .weights import load, save, save_weights
from .workspace import Workspace

MOST_READINGS = 500


def snapshot_path(stage_dir: Path, number: int) -> Path:
    return stage_dir / f"snapshot_{number}.pt"


class Counts(NamedTuple):
    """Of a step's labelled patches."""

    scanned: int
    generated: int


def _divide_batch(stage: Stage, labeled: PoolSpec, workspace: Workspace) -> Counts:
    size = stage.labeled.batch_size
    if not workspace.generated:
        return Counts(size, 0)
    scanned = max(1, round(size * sum(source.share for source in labeled.sources))) if labeled.sources else 0
    return Counts(scanned, size - scanned)


class StageRun:
    """Starts a stage from `network`, or from its checkpoint if it has one."""

    def __init__(
        self,
        stage: Stage,
        steps: int,
        steps_before: int,
        network: nn.Module,
        trained: bool,
        workspace: Workspace,
        acceleration: Acceleration,
        seed: int,
        run_steps: int,
    ) -> None:
        self.began = time.perf_counter()
        self.stage, self.steps, self.seed, self.device = stage, steps, seed, workspace.device
        self.folder = workspace.folder.stage_dir(stage.name)
        specs = stage.pool_specs(workspace, network if trained else None)
        self.generated, self.counts = workspace.generated, _divide_batch(stage, specs[0], workspace)
        if not specs[0].sources:
            del specs[0]
        self.streams: list[Stream] = []
        if workspace.resident is None:
            self.streams = open_streams(specs, workspace.budget, steps, self.device, seed, stage.name)
            self.pools = [stream.pool for stream in self.streams]
        else:
            self.pools = [resident_pool(workspace.resident, spec) for spec in specs]
        if self.generated and self.counts.generated:
            self.generated_pool = self.generated.pool(self.device)
        if stage.fresh:
            seed_from(self.device, seed, stage.name)
            network = untrained(network)
        stage.method.start(network, self.device, acceleration.dtype)
        self.done = 0
        self.history: list[dict[str, float]] = []
        if (self.folder / CHECKPOINT).exists():
            checkpoint = load(self.folder / CHECKPOINT)
            stage.method.load_state_dict(checkpoint["method"])
            self.done, self.began = checkpoint["step"], self.began - checkpoint["seconds"]
            self.history = checkpoint.get("history", [])
        self._refill()
        self.clock = Clock(torch.zeros((), device=self.device), steps)
        if not stage.fresh:
            self.clock = replace(self.clock, before=steps_before, after=run_steps - steps_before - steps)
        parts = [stage.labeled, *([stage.unlabeled] if stage.unlabeled else []), *stage.method.children()]
        self.accelerated_step = acceleration.prepare(self.step, parts, self.pools, run_steps)
        self.readings: list[tuple[int, float]] = []

    def step(self) -> dict[str, Tensor]:
        """Sample, augment and learn. This is all that a CUDA graph captures."""
        parts = [self.stage.labeled(self.pools[0], self.counts.scanned)] if self.counts.scanned else []
        if self.generated and self.counts.generated:
            parts.append(self.generated(self.generated_pool, self.counts.generated))
        image, label = parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
        unlabeled, found = self.stage.unlabeled(self.pools[-1]) if self.stage.unlabeled else (None, None)
        return self.stage.method.step(Batch(image, label, unlabeled, found), self.clock)

    def advance(self) -> dict[str, Tensor]:
        self._refill()
        seed_from(self.device, self.seed, self.stage.name, self.done, rank=ranks.rank())
        self.clock.step.fill_(self.done)
        self.outputs = self.accelerated_step()
        self.done += 1
        for number in range(1, self.stage.snapshots + 1):
            if self.done == math.ceil(self.steps * number / self.stage.snapshots) and ranks.is_first():
                save_weights(snapshot_path(self.folder, number), self.stage.method.product)
        return self.outputs

    def _refill(self) -> None:
        for stream in self.streams:
            stream.advance(self.done)

    def read_outputs(self) -> dict[str, float]:
        """The last step's scalars, averaged over the ranks. This waits for the device, so not every step does it."""
        (means,) = averaged([torch.stack([value.double().reshape(()) for value in self.outputs.values()])])
        values = dict(zip(self.outputs, means.tolist(), strict=True))
        self.readings.append((self.done, time.perf_counter()))
        if broken := [name for name, value in values.items() if not math.isfinite(value)]:
            raise InputError(
                f"Training diverged: {broken[0]} is not finite at step {self.done} of {self.stage.name}. "
                "Try a lower --learning_rate, in a new --output_dir."
            )
        self.history.append({"step": self.done, **values})
        return values

    def save_checkpoint(self) -> None:
        state = {
            "step": self.done,
            "seconds": time.perf_counter() - self.began,
            "method": self.stage.method.state_dict(),
            "history": self.history,
        }
        save(self.folder / CHECKPOINT, {"format_version": FORMAT_VERSION, **state})

    @property
    def seconds_a_step(self) -> float | None:
        """The median between the last readings, once there are two."""
        paces = [
            (then[1] - first[1]) / (then[0] - first[0]) for first, then in pairwise(self.readings[-MOST_READINGS:])
        ]
        return statistics.median(paces) if paces else None

    def release(self) -> None:
        """Drop the CUDA graph, which NCCL would wait for at exit, and the cycle through it that keeps the pools."""
        del self.accelerated_step

    def complete(self, scores: dict | None) -> None:
        save_weights(self.folder / WEIGHTS, self.stage.method.product)
        summary = {
            "steps": self.steps,
            "seconds": round(time.perf_counter() - self.began, 1),
            "ms_per_step": round(1000 * pace, 2) if (pace := self.seconds_a_step) else None,
            "scores": scores,
        }
        write_csv(self.folder / HISTORY, list(self.history[-1]), self.history)
        write_json(self.folder / SUMMARY, summary)
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
