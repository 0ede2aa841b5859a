"""How long a run will take on this machine, from a short trial of each stage."""

import statistics
import time
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import nn

from ..frozen import freeze
from ..runtime import ranks
from .acceleration import WARMUP_STEPS, Acceleration
from .stage import Labeller, Stage, share_steps
from .stage_run import StageRun
from .workspace import Workspace

MOST_STEPS = 10**8
TRIAL_SCANS = 2
LABELLING_COST = 1.2  # of a pass with its clean-up and its file, against the network's part alone
LABELLING_SHARE, LEAST_UNDRAWN = 0.2, 8  # of a run's minutes, unless that would leave it fewer scans
SCORING_COST = 4  # of a scan that is read, segmented and scored, against the same


@dataclass(frozen=True)
class Pace:
    """In seconds, for each stage.

    Attributes:
        steps: of one step.
        labelling: of each of the `undrawn` scans, before its steps.
        scoring: after its steps.
    """

    stages: Sequence[Stage]
    steps: Sequence[float]
    labelling: Sequence[float]
    scoring: float
    undrawn: int

    @property
    def besides(self) -> list[float]:
        return [self.undrawn * labelling + self.scoring for labelling in self.labelling]

    def within(self, seconds: float) -> "Pace":
        """With no more scans than can be labelled in a share of that time, so that most of it goes to learning."""
        if self.undrawn * sum(self.labelling) <= LABELLING_SHARE * seconds:
            return self
        affordable = int(LABELLING_SHARE * seconds / sum(self.labelling))
        return replace(self, undrawn=min(self.undrawn, max(LEAST_UNDRAWN, affordable)))

    def seconds(self, lengths: Sequence[int]) -> float:
        """Of stages that have this many steps to go. Those with none are over."""
        parts = zip(lengths, self.steps, self.besides, strict=True)
        return sum(length * step + besides for length, step, besides in parts if length)

    def steps_in(self, seconds: float) -> int:
        counts = range(len(self.stages), MOST_STEPS)
        fitting = bisect_right(counts, seconds, key=lambda steps: self.seconds(share_steps(steps, self.stages)))
        return counts[max(0, fitting - 1)]

    def steps_for(self, minutes: float, seconds_spent: float) -> int:
        """However long the scans take to prepare and to label, the steps get a third of the time."""
        return self.steps_in(max(60 * minutes - seconds_spent, sum(self.besides) + 20 * minutes))


def measure_pace(
    stages: Sequence[Stage],
    labellers: Mapping[str, Sequence[Labeller]],
    network: nn.Module,
    workspace: Workspace,
    acceleration: Acceleration,
    scored: int,
    run_steps: int,
    trial_seconds: float,
) -> Pace:
    """The trials train copies, and every step seeds itself, so the run's result is the same without them."""
    few = replace(workspace, **{key: getattr(workspace, key)[:TRIAL_SCANS] for key in ("cases", "images", "labels")})
    one_pass, trials = _time_pass(network, workspace), {}
    steps, labelling = [], []
    for stage in stages:
        if (parts := (stage.method, stage.labeled, stage.unlabeled)) not in trials:
            trial = StageRun(Stage("trial", 1, *parts), MOST_STEPS, 0, network, False, few, acceleration, 0, run_steps)
            trials[parts] = _time_step(trial, WARMUP_STEPS + 1 if acceleration.graphs else 1, trial_seconds)
        passes = sum(each.passes for each in labellers[stage.name]) + bool(
            stage.unlabeled and stage.unlabeled.foreground
        )
        steps.append(trials[parts])
        labelling.append(one_pass * LABELLING_COST * passes / ranks.count())
    return Pace(stages, *ranks.gather((steps, labelling, one_pass * SCORING_COST * scored))[0], len(workspace.undrawn))


def _time_step(trial: StageRun, warmup: int, seconds: float) -> float:
    """All ranks take the same steps. A GPU is waited for only now and then, as in the run."""

    def timed(steps: int) -> float:
        began = time.perf_counter()
        outputs = [trial.advance() for _ in range(steps)]
        outputs[-1]["loss"].item()
        return ranks.gather(time.perf_counter() - began)[0]

    timed(warmup)
    first = timed(1)
    steps = int(seconds / first)
    pace = timed(steps) / steps if steps else first
    trial.release()
    return pace


@torch.no_grad()
def _time_pass(network: nn.Module, workspace: Workspace) -> float:
    """Of the network over a scan of the usual size."""
    if not workspace.images:
        return 0
    usual = statistics.median_low(
        (torch.Size(image.shape).numel(), scan) for scan, image in enumerate(workspace.images)
    )
    image = workspace.images[usual[1]].read().to(workspace.device)
    network, seconds = freeze(network, workspace.device), [0.0]
    while len(seconds) < 3 and seconds[-1] < 1:  # a quick pass is timed again, since the first also chooses its kernels
        began = time.perf_counter()
        workspace.inferer(image.reshape(1, -1, *image.shape[-3:]), network).flatten()[0].item()
        seconds.append(time.perf_counter() - began)
    return seconds[-1]


def in_words(seconds: float) -> str:
    if seconds < 45:
        return "under a minute"
    number, unit = (round(seconds / 60), "minute") if seconds < 90 * 60 else (round(seconds / 3600, 1), "hour")
    return f"about {number:,g} {unit}{'s' * (number != 1)}"
