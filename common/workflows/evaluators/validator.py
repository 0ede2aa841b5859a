from collections.abc import Sequence
from typing import Any

from ignite.engine import Events

from ...data.cases import Case, case_name
from ...data.grid import Volume
from ...data.partial import read_unknown
from ...data.reading import read_mask
from ...runtime.errors import InputError
from ..evaluation import Row, score_case, summarise
from .scans import Scan, ScanEvaluator


class Validator(ScanEvaluator):
    """Scores the network as `fewlabel evaluate` would score its masks. The summary is `state.scores`."""

    def __init__(self, training: Sequence[Case] = (), **parts: Any) -> None:
        super().__init__(**parts)
        seen = {case["image"] for case in training}
        self.scored_on = "training" if any(case["image"] in seen for case in self.data_loader) else "validation"
        self.add_event_handler(Events.EPOCH_COMPLETED, self._summarise)

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        self.rows: list[Row] = []
        super().run(global_epoch)

    def assess(self, case: Case) -> dict:
        return self._score(case, self.segment(case))

    def _finish(self, scan: Scan) -> dict:
        return self._score(scan.case, self._mask(scan))

    def _score(self, case: Case, mask: Volume) -> dict:
        reference, unknown = read_mask(case, self.labels), read_unknown(case, mask.grid, self.labels)
        rows = score_case(case_name(case), mask, reference, self.labels, unknown)
        return {"case": case, "mask": mask, "reference": reference, "unknown": unknown, "scores": rows}

    def _iteration(self, engine: Any, case: Any) -> dict:
        if isinstance(assessed := next(self.results), InputError):
            raise assessed
        self.rows += assessed["scores"]
        return assessed

    def _summarise(self) -> None:
        self.state.scores = {"scored_on": self.scored_on} | summarise(self.rows)
        if self.state.scores["mean_dice"] is not None:
            self.state.metrics = {f"{self.scored_on}_dice": self.state.scores["mean_dice"]}
