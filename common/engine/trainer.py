import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate, pairwise
from typing import Any

import torch
from ignite.engine import Events
from monai import engines
from monai.inferers import Inferer
from torch import Tensor, nn

from ..data.cases import NO_LABELLED_SCANS, case_name
from ..runtime.errors import InputError, as_count
from ..runtime.files import read_json
from ..runtime.threads import map_threads
from ..sampling.dataset import CachedScans
from ..sampling.volumes import Volumes
from .acceleration import Acceleration
from .events import StageEvents
from .run_folder import RunFolder
from .stage import Stage, Workspace
from .stage_run import SUMMARY, WEIGHTS, StageRun
from .weights import load_weights

READ_EVERY = 20  # steps


class Trainer(engines.Trainer):
    """Takes `network` through the stages, and carries on where an interrupted run stopped.

    Each stage trains copies of `network`, which is brought up to date after every epoch and stage.

    Args:
        max_epochs: an epoch is `epoch_length` steps. If it disagrees with `max_steps`, a caller such as MONAI Label
            has set it, and it decides the length of the run.
        validator: scores `network` after each stage. It chooses nothing: a run delivers its last weights.
        checkpoint_seconds: about the most work that a kill can lose.
    """

    def __init__(
        self,
        network: nn.Module,
        stages: Sequence[Stage],
        dataset: CachedScans,
        unlabeled_dataset: CachedScans,
        inferer: Inferer,
        folder: RunFolder,
        acceleration: Acceleration,
        max_steps: int,
        max_epochs: int,
        epoch_length: int,
        seed: int = 0,
        validator: engines.Evaluator | None = None,
        train_handlers: Sequence | None = None,
        checkpoint_seconds: float = 45,
    ) -> None:
        max_epochs, epoch_length = as_count(max_epochs, "max_epochs"), as_count(epoch_length, "epoch_length")
        self.steps = (
            int(max_steps) if count_epochs(max_steps, epoch_length) == max_epochs else max_epochs * epoch_length
        )
        self.network, self.stages, self.lengths = network, stages, share_steps(self.steps, stages)
        self.dataset, self.unlabeled_dataset, self.inferer = dataset, unlabeled_dataset, inferer
        self.folder, self.acceleration, self.seed = folder, acceleration, seed
        self.validator, self.checkpoint_seconds = validator, checkpoint_seconds
        super().__init__(
            acceleration.device,
            max_epochs,
            range(epoch_length),
            event_names=[StageEvents],
            decollate=False,
            handlers=train_handlers,
        )
        # After the handlers' own STARTED, which may load weights, and before their validation at an epoch's end.
        self.add_event_handler(Events.STARTED, self._take_up_run)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._after_step)

    def run(self) -> None:  # type: ignore[override]
        device = self.acceleration.device
        with self.folder.claimed(), torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            if self.folder.finished:
                self.fire_event(StageEvents.RUN_FINISHED)
                print(f"{self.folder.path} is already finished.")
                return
            if len(self._summaries()) < len(self.stages):
                self.workspace = self._load_scans()
                super().run()
            load_weights(self.network, self.folder.stage_dir(self.stages[-1].name) / WEIGHTS)
            hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
            self.folder.finish(self.network, {"device": hardware, "steps": self.steps, "stages": self._summaries()})
            self.fire_event(StageEvents.RUN_FINISHED)
        print(f"Finished. The trained bundle is {self.folder.install_into or self.folder.path}.")

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Tensor]:
        return self.current.advance()

    def _load_scans(self) -> Workspace:
        if not len(self.dataset):
            raise InputError(NO_LABELLED_SCANS)
        print(f"Preparing {len(self.dataset)} labelled and {len(self.unlabeled_dataset)} unlabelled scans.")
        labeled, unlabeled = (
            map_threads(dataset.__getitem__, range(len(dataset))) for dataset in (self.dataset, self.unlabeled_dataset)
        )
        images = Volumes.pack([scan["image"] for scan in labeled + unlabeled], self.acceleration.device)
        labels = Volumes.pack([scan["label"] for scan in labeled], self.acceleration.device)
        names = [case_name(case) for case in (*self.dataset.data, *self.unlabeled_dataset.data)]
        return Workspace(names, images, labels, self.inferer, self.folder)

    def _summaries(self) -> dict[str, dict]:
        """Of the stages that are complete."""
        paths = {stage.name: self.folder.stage_dir(stage.name) / SUMMARY for stage in self.stages}
        return {name: read_json(path) for name, path in paths.items() if path.exists()}

    def _take_up_run(self) -> None:
        self._start_next_stage()
        self.state.iteration = sum(self.lengths[: len(self._summaries())]) + self.current.done
        self.state.epoch = self.state.iteration // self.state.epoch_length

    def _start_next_stage(self) -> None:
        index = len(self._summaries())
        if index == len(self.stages):
            self.terminate()
            return
        if index:
            load_weights(self.network, self.folder.stage_dir(self.stages[index - 1].name) / WEIGHTS)
        self.current = StageRun(
            self.stages[index],
            self.lengths[index],
            self.network,
            index > 0,
            self.workspace,
            self.acceleration,
            self.seed,
            self.steps,
        )
        self.saved_at = time.monotonic()
        self.fire_event(StageEvents.STAGE_STARTED)

    def _after_step(self) -> None:
        current = self.current
        last = current.done == current.steps
        save_due = time.monotonic() - self.saved_at >= self.checkpoint_seconds
        if last or save_due or current.done % READ_EVERY == 0:
            self.state.metrics = current.read_outputs()
            self.fire_event(StageEvents.OUTPUTS_READ)
        if last or self.state.iteration % self.state.epoch_length == 0:
            self.network.load_state_dict(current.stage.method.product.state_dict())
        if last:
            self.state.scores = self._validate()
            current.complete(self.state.scores)
            self.fire_event(StageEvents.STAGE_COMPLETED)
            self._start_next_stage()
        elif save_due:
            current.save_checkpoint()
            self.saved_at = time.monotonic()

    def _validate(self) -> dict | None:
        if self.validator is None:
            return None
        self.validator.run()
        return getattr(self.validator.state, "scores", None)


def count_epochs(max_steps: int, epoch_length: int) -> int:
    return math.ceil(as_count(max_steps, "max_steps") / as_count(epoch_length, "epoch_length"))


def share_steps(steps: int, stages: Sequence[Stage]) -> list[int]:
    """Divide a run's steps by the stages' shares, giving each at least one."""
    if len({stage.name for stage in stages}) < len(stages) or not stages:
        raise InputError("A run needs at least one stage, and each a name of its own.")
    spare = as_count(steps, "max_steps", least=len(stages)) - len(stages)
    shares = list(accumulate(stage.share for stage in stages))
    ends = [0] + [round(spare * share / shares[-1]) for share in shares]
    return [1 + end - start for start, end in pairwise(ends)]
