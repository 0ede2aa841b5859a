import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from ignite.engine import Events
from monai import engines
from monai.inferers import Inferer
from torch import Tensor, nn

from ..data.cases import NO_LABELLED_SCANS
from ..data.decoded import last_use
from ..run import SUMMARY
from ..runtime import ranks
from ..runtime.devices import device_name, memory_for_scans
from ..runtime.errors import InputError, as_count
from ..runtime.files import read_json
from ..sampling.dataset import CachedScans
from ..synthesis.generated import Generated
from .acceleration import Acceleration
from .events import StageEvents
from .pace import Pace, in_words, measure_pace
from .run_folder import RunFolder
from .stage import Labeller, Stage, labellers_before, share_steps
from .stage_run import StageRun
from .weights import load_weights
from .workspace import Workspace, prepare_workspace

READ_EVERY = 20  # steps
LEAST_TIMED_STEPS = 100  # in a shorter run, the trial would be much of the wait
LONG_WAIT = 20 * 60  # seconds


class Trainer(engines.Trainer):
    """Takes `network` through the stages, and carries on where an interrupted run stopped.

    Each stage trains copies of `network`, which is brought up to date after every epoch and stage. Under
    torchrun every rank steps, and rank 0 alone has the handlers, validates, writes results and fires `RUN_FINISHED`.

    Args:
        stages: in order, with the labellers that work between them.
        max_steps: the run's length, unless its `folder` has minutes.
        max_epochs: for callers such as MONAI Label. It overrules `max_steps`, unless that takes as many epochs.
        validator: scores `network` after each stage. It chooses nothing: a run delivers its last weights.
        checkpoint_seconds: about the most work that a kill can lose.
        pool_gb: the most memory that scans take on the device; by default a share of its memory.
        started: `network` is trained already, so the first stage may use what it finds.
        generated: makes labelled patches that fill in for labelled scans.
        all_unlabeled: leave no unlabelled scan out, however few the minutes.
    """

    def __init__(
        self,
        network: nn.Module,
        stages: Sequence[Stage | Labeller],
        dataset: CachedScans,
        unlabeled_dataset: CachedScans,
        inferer: Inferer,
        folder: RunFolder,
        acceleration: Acceleration,
        max_steps: int,
        epoch_length: int,
        max_epochs: int | None = None,
        seed: int = 0,
        validator: engines.Evaluator | None = None,
        train_handlers: Sequence | None = None,
        checkpoint_seconds: float = 45,
        pool_gb: float | None = None,
        started: bool = False,
        generated: Generated | None = None,
        all_unlabeled: bool = False,
    ) -> None:
        if max_epochs is not None and as_count(max_epochs, "max_epochs") != count_epochs(max_steps, epoch_length):
            max_steps = max_epochs * epoch_length
        if earlier_steps := folder.earlier_steps:
            max_steps, folder = earlier_steps, folder.with_steps(earlier_steps)
        self.stages = [stage for stage in stages if isinstance(stage, Stage) and stage.share]
        self.labellers, self.lengths = labellers_before(stages), share_steps(max_steps, self.stages)
        self.network, self.started, self.generated = network, started, generated
        self.all_unlabeled = all_unlabeled
        self.pace: Pace | None = None
        self.dataset, self.unlabeled_dataset, self.inferer = dataset, unlabeled_dataset, inferer
        self.folder, self.acceleration, self.seed = folder, acceleration, seed
        self.validator, self.checkpoint_seconds = validator, checkpoint_seconds
        self.budget = memory_for_scans(acceleration.device, pool_gb)
        super().__init__(
            acceleration.device,
            count_epochs(max_steps, epoch_length),
            range(int(epoch_length)),
            event_names=[StageEvents],
            decollate=False,
            handlers=train_handlers if ranks.is_first() else None,
        )
        # After the handlers' own STARTED, which may load weights, and before their validation at an epoch's end.
        self.add_event_handler(Events.STARTED, self._take_up_run)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._after_step)

    @property
    def steps(self) -> int:
        return sum(self.lengths)

    @property
    def seconds_left(self) -> float | None:
        """Of the whole run, going by how the present stage keeps to its trial."""
        if self.pace is None:
            return None
        index, current = self.stage_index, self.current
        now = (current.steps - current.done) * (pace := current.seconds_a_step or self.pace.steps[index])
        return now + self.pace.seconds([0] * (index + 1) + self.lengths[index + 1 :]) * pace / self.pace.steps[index]

    def run(self) -> None:  # type: ignore[override]
        device = self.acceleration.device
        with self.folder.claimed(), torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            finished, complete = ranks.gather((self.folder.run.is_finished, len(self._summaries())))[0]
            if not finished and complete < len(self.stages):
                ranks.say(self._opening())
                self.workspace = self._load_scans()
                self._settle_length()
                super().run()
                if self.stage_index < len(self.stages):
                    self._end_early()
            with ranks.together():
                if ranks.is_first():
                    self._finish()

    def _opening(self) -> str:
        spacing, patch = (
            " x ".join(f"{size:.4g}" for size in self.folder.settings[key]) for key in ("spacing", "patch_size")
        )
        return (
            f"Device: {device_name(self.acceleration.device, in_full=True)}. "
            f"Spacing: {spacing} mm. Patch: {patch} voxels.\n"
            f"The run {'began' if self.folder.run.is_begun else 'starts'} from {self.folder.origin}."
        )

    def _settle_length(self) -> None:
        """Turn minutes into steps, and say how long the whole run will take."""
        minutes, begun = self.folder.minutes, ranks.gather(self.folder.run.is_begun)[0]
        if most := ranks.gather(self.folder.earlier_undrawn)[0]:
            self.workspace.keep_undrawn(most)
        if minutes is None and self.steps < LEAST_TIMED_STEPS:
            return ranks.say(f"The run takes {self.steps} steps.")
        self.acceleration.fit_to(minutes)
        scored = (self.validator.state.epoch_length or 0) if self.validator else 0
        trial = min(3.0, minutes / 2) if minutes and not begun else 0.3
        parts = self.stages, self.labellers, self.network, self.workspace, self.acceleration
        self.pace = measure_pace(*parts, scored, self.steps, trial)
        spent = ranks.gather(time.monotonic() - self.folder.began)[0]
        if minutes and not begun:
            self._fit_to(self.pace, minutes, spent)
        seconds = self.pace.seconds(self.lengths)
        left = "It carries on where it stopped" if begun else f"That is {in_words(spent + seconds)} in all"
        ranks.say(f"The run takes {self.steps:,} steps. {left}.")
        if minutes is None and seconds > LONG_WAIT and self.acceleration.device.type == "cpu" and not begun:
            ranks.say("To shorten it, press Ctrl+C, and add cpu.yaml and --minutes 10, as `fewlabel train` does.")

    def _fit_to(self, pace: Pace, minutes: float, spent: float) -> None:
        self.pace = pace if self.all_unlabeled else pace.within(60 * minutes)
        if (most := self.pace.undrawn) < (present := len(self.workspace.undrawn)):
            ranks.say(
                f"There is time to learn from {most} of the {present} unlabelled scans. More --minutes take more."
            )
            self.workspace.keep_undrawn(most)
            unlabeled = sum(scan in self.workspace.unlabeled for scan in self.workspace.undrawn)
            self.folder = self.folder.with_undrawn(most, unlabeled)
        steps = self.pace.steps_for(minutes, spent)
        self.lengths, self.folder = share_steps(steps, self.stages), self.folder.with_steps(steps)
        self.state.max_epochs = count_epochs(steps, self.state.epoch_length)
        with ranks.together():
            if ranks.is_first():
                self.folder.lay_out()

    def _end_early(self) -> None:
        """A handler has called `terminate`. The run ends with the weights that it has."""
        self.stages = self.stages[: self.stage_index + bool(self.current.done)] or self.stages[:1]
        self.lengths = [*self.lengths[: self.stage_index], self.current.done]
        if not self.steps:
            raise InputError("The run was ended before its first step.")
        if self.current.done:
            self.current.steps = self.current.done
            self._after_step()

    def _finish(self) -> None:
        if self.folder.run.is_finished:
            print(f"{self.folder.path} is already finished.")
            self.fire_event(StageEvents.RUN_FINISHED)
            return
        load_weights(self.network, self.folder.run.weights_of(self.stages[-1].name))
        hardware = device_name(self.acceleration.device)
        metrics = {"device": hardware, "processes": ranks.count(), "steps": self.steps, "stages": self._summaries()}
        self.folder.finish(self.network, metrics)
        print(f"Finished. The trained bundle is {self.folder.install_into or self.folder.path}.")
        self.fire_event(StageEvents.RUN_FINISHED)

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Tensor]:
        return self.current.advance()

    @last_use()
    def _load_scans(self) -> Workspace:
        if not len(self.dataset) and not self.generated:
            raise InputError(NO_LABELLED_SCANS)
        if not len(self.dataset) + len(self.unlabeled_dataset) and any(stage.unlabeled for stage in self.stages):
            raise InputError("There are no scans to train on. Pass --dataset_dir DATA.")
        scans = self.dataset, self.unlabeled_dataset
        return prepare_workspace(
            *scans, self.inferer, self.folder, self.acceleration.device, self.budget, self.generated
        )

    def _summaries(self) -> dict[str, dict]:
        """Of the stages that are complete."""
        paths = {stage.name: self.folder.stage_dir(stage.name) / SUMMARY for stage in self.stages}
        return {name: read_json(path) for name, path in paths.items() if path.exists()}

    def _take_up_run(self) -> None:
        if ranks.count() > 1:  # a handler may have loaded weights into rank 0's network
            weights = {name: value.cpu() for name, value in self.network.state_dict().items()}
            self.network.load_state_dict(ranks.gather(weights if ranks.is_first() else {})[0])
        index = ranks.gather(len(self._summaries()))[0]
        self._start_stage(index)
        self.state.iteration = sum(self.lengths[:index]) + self.current.done
        self.state.epoch = self.state.iteration // self.state.epoch_length

    def _start_stage(self, index: int) -> None:
        self.stage_index = index
        if index == len(self.stages):
            self.terminate()
            return
        if index:
            load_weights(self.network, self.folder.run.weights_of(self.stages[index - 1].name))
        vars(self).pop("current", None)  # the last stage's pools make room for the next one's
        began = time.perf_counter()
        for labeller in self.labellers[self.stages[index].name]:
            labeller.run(self.workspace, self.network)
        labelling = time.perf_counter() - began
        self.current = StageRun(
            self.stages[index],
            self.lengths[index],
            sum(self.lengths[:index]),
            self.network,
            index > 0 or self.started,
            self.workspace,
            self.acceleration,
            self.seed,
            self.steps,
        )
        self.current.began -= labelling
        self.saved_at = time.monotonic()
        self.fire_event(StageEvents.STAGE_STARTED)

    def _after_step(self) -> None:
        last = self.current.done == self.current.steps
        read_due = last or self.current.done % READ_EVERY == 0
        save_due = time.monotonic() - self.saved_at >= self.checkpoint_seconds
        if ranks.count() > 1:  # clocks differ, so rank 0's decides, and only when the ranks wait for each other anyway
            save_due = read_due and ranks.gather(save_due)[0]
        if read_due or save_due:
            self.state.metrics = self.current.read_outputs()
            self.fire_event(StageEvents.OUTPUTS_READ)
        if last or self.state.iteration % self.state.epoch_length == 0:
            self.network.load_state_dict(self.current.stage.method.product.state_dict())
        if last:
            self.current.release()
            with ranks.together():
                if ranks.is_first():
                    self.state.scores = self._validate()
                    self.current.complete(self.state.scores)
            self.fire_event(StageEvents.STAGE_COMPLETED)
            self._start_stage(self.stage_index + 1)
        elif save_due:
            with ranks.together():
                if ranks.is_first():
                    self.current.save_checkpoint()
            self.saved_at = time.monotonic()

    def _validate(self) -> dict | None:
        if self.validator is None:
            return None
        self.validator.run()
        return getattr(self.validator.state, "scores", None)


def count_epochs(max_steps: int, epoch_length: int) -> int:
    return math.ceil(as_count(max_steps, "max_steps") / as_count(epoch_length, "epoch_length"))
