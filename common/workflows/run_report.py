"""The handler that gives a finished run its report."""

from collections.abc import Sequence

from ignite.engine import Events

from ..data.cases import Case, case_name
from ..engine.events import StageEvents
from ..engine.trainer import Trainer
from ..engine.weights import load_weights
from ..reports.batch import digests_of
from ..reports.gallery import Gallery, Shown, draw
from ..reports.page import page_path
from ..reports.scores import Scores, case_dice
from ..reports.training import FinishedRun, training_verdict, write_training_report
from ..run import HISTORY, METRICS, TRAINED_ON
from ..runtime.files import read_json, write_json
from .evaluation import Row, summarise
from .evaluators import Validator

MOST_EXAMPLES = 3
EXAMPLE_VOXELS = 2**23  # once this many are segmented, more examples would show in the run's time


class RunReport:
    """Writes report.html when a run finishes, or when a finished run's command is repeated and it is missing.

    It keeps the masks of the validator's last pass, so that the scored scans need not be segmented again.
    """

    def __init__(self) -> None:
        self._forget()

    def attach(self, trainer: Trainer) -> None:
        trainer.add_event_handler(StageEvents.RUN_FINISHED, self._finish)
        if isinstance(validator := trainer.validator, Validator):
            validator.add_event_handler(Events.EPOCH_STARTED, self._forget)
            validator.add_event_handler(Events.ITERATION_COMPLETED, lambda engine: self._keep(engine.state.output))

    def _forget(self) -> None:
        self.rows: list[Row] = []
        self.gallery = Gallery()

    def _keep(self, assessed: dict) -> None:
        case, rows = assessed["case"], assessed["scores"]
        self.rows += rows
        shown = Shown(case_name(case), case, assessed["mask"], assessed["reference"], unknown=assessed["unknown"])
        self.gallery.offer((case_dice(rows),), shown)

    def _finish(self, trainer: Trainer) -> None:
        path = page_path(trainer.folder.path, "training")
        if not path.exists():
            write_json(
                trainer.folder.path / TRAINED_ON,
                sorted(each for case in trainer.dataset.data for each in digests_of(case)),
            )
            write_training_report(run := self._describe(trainer))
            verdict = training_verdict(run)
            print(f"{verdict.headline}.", *verdict.details, sep="\n  ")
        self._forget()
        print(f"The report is {path}")

    def _describe(self, trainer: Trainer) -> FinishedRun:
        folder, validator = trainer.folder, trainer.validator
        metrics, unlabeled = read_json(folder.path / METRICS), trainer.unlabeled_dataset.data
        labels, scores, examples = folder.settings["labels"], None, []
        assert isinstance(labels, dict)
        scans = {"labelled": len(trainer.dataset), "unlabelled": len(unlabeled)}
        if folder.earlier_undrawn:
            scans["unlabelled"] = folder.run.metadata["training_scans"]["unlabeled"]
        if isinstance(validator, Validator):
            if not self.rows:  # the last stage ended in an earlier process, or there is nothing to score
                load_weights(trainer.network, folder.run.weights)
                for case in validator.data_loader:
                    self._keep(validator.assess(case))
            if self.rows:
                scores = Scores(self.rows, summarise(self.rows) | {"scored_on": validator.scored_on})
                scans["held out"] = len(scores.cases) if validator.scored_on == "validation" else 0
            examples = _examples(validator, unlabeled)
        histories = {stage: folder.stage_dir(stage) / HISTORY for stage in metrics["stages"]}
        pictures = draw(self.gallery.kept, labels), draw(examples, labels)
        return FinishedRun(folder.path, folder.settings, metrics, histories, labels, scans, scores, *pictures)


def _examples(validator: Validator, unlabeled: Sequence[Case]) -> list[Shown]:
    """A few unlabelled scans from across the list, with the model's masks."""
    examples: list[Shown] = []
    for case in unlabeled[:: max(1, len(unlabeled) // MOST_EXAMPLES)][:MOST_EXAMPLES]:
        if sum(each.mask.array.size for each in examples) < EXAMPLE_VOXELS:
            examples.append(Shown(case_name(case), case, validator.segment(case)))
    return examples
