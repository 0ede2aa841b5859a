from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import nn
from tqdm import tqdm

from ...data.cases import Case, case_name, folders_of
from ...data.decoded import first_use, last_use
from ...data.formats.nifti import encode_nifti
from ...data.grid import Volume
from ...data.laterality import Laterality, with_side
from ...data.layouts import LABELS_FILE, PROBABILITIES
from ...data.layouts.files import LABEL_FOLDERS
from ...data.writing import mask_suffix, write_mask
from ...inference.batch_review import BatchReview, describe_model
from ...inference.ensemble import Opinion, averaged_logits, class_order
from ...inference.probabilities import LEVELS, probability_levels
from ...reports.gallery import MOST_PICTURES
from ...reports.scores import counted
from ...runtime import ranks
from ...runtime.errors import InputError, as_flag, as_path, batch_failure
from ...runtime.files import read_json, write_bytes, write_json
from ...runtime.process import keep_freed_memory
from ...transforms.compartments import LATERALITY
from .scans import Scan, ScanEvaluator


class Predictor(ScanEvaluator):
    """Writes a mask for each scan, and a report. A bad scan does not stop the others, but fails the run at its end.

    Under torchrun each rank segments a share of the scans, the first reports on them all, and all fail together.
    """

    def __init__(
        self,
        output_dir: str | Path,
        overwrite: bool = False,
        mask_format: str = "nifti",
        side: str | None = None,
        probabilities: bool = False,
        **parts: Any,
    ) -> None:
        super().__init__(**parts)
        self.cases, self.probabilities = (
            self.on_side(list(self.data_loader), side),
            as_flag(probabilities, "probabilities"),
        )
        self.others: list[tuple[Predictor, list[int]]] = []
        self.suffix = mask_suffix(mask_format, self.cases)
        self.output_dir, self.overwrite = as_path(output_dir, "output_dir"), as_flag(overwrite, "overwrite")
        self.model = describe_model(self.labels)

    def join(self, others: Sequence["Predictor"]) -> None:
        """Become an ensemble. The masks keep this model's values and clean-up."""
        self.others = [(other, class_order(self.labels, other.labels)) for other in others]
        self.model = self.model.joined_by([other.model for other in others])

    def on_side(self, cases: Sequence[Case], side: object) -> list[Case]:
        cases = with_side(cases, side)
        if side is not None and not any(
            getattr(each, "pairs", ()) for each in self.postprocessing.flatten().transforms
        ):
            raise InputError("--side would have no effect: this model has no lateral and medial structures of a knee.")
        return cases

    def segment(self, case: Case) -> Volume:
        return self._mask(self._infer(self._read(case), self.frozen))

    def probability_levels(self, case: Case) -> Volume:
        scan = self._infer(self._read(case), self.frozen, keep_opinion=True)
        assert scan.opinion is not None
        return probability_levels(scan.opinion, self._mask(scan), self.labels)

    @cached_property
    def frozen(self) -> nn.Module:
        """For callers that ask for one scan at a time. Unlike a validator's, these weights do not change."""
        return self._frozen()

    def _consult(self, scan: Scan, network: nn.Module) -> Opinion:
        own = self.opinion(scan.data, network)
        theirs = ((other.opinion(other._read(scan.case).data, other.frozen), order) for other, order in self.others)
        return own._replace(logits=averaged_logits(own, theirs)) if self.others else own

    def _wants_probabilities(self, case: Case) -> bool:
        """Those of an earlier mask must not stay beside a new one."""
        return self.probabilities or self._probabilities_path(case).exists()

    def _has_results(self, case: Case) -> bool:
        lacking = self.probabilities and not self._probabilities_path(case).exists()
        return not self.overwrite and not lacking and self.review.is_done(case, self._path(case))

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        # The report draws every scan of a small batch.
        with last_use(), first_use() if len(self.cases) <= MOST_PICTURES else nullcontext():
            self._predict_all(global_epoch)

    def _predict_all(self, global_epoch: int) -> None:
        if len(set(ranks.gather((self.output_dir, *map(case_name, self.cases))))) > 1:
            raise InputError("The ranks were given different scans or output folders. Give all the same command.")
        with ranks.together():
            if ranks.is_first():
                self._claim_folder()
        if self.state.device.type == "cpu":
            keep_freed_memory()
        self.faults: list[str] = []
        self.review = BatchReview(self.output_dir, self.model)
        waiting = [case for case in self.cases if not self._has_results(case)]
        self.data_loader = ranks.share(ranks.gather(waiting)[0])
        self.state.epoch_length = len(self.data_loader)
        quiet = None if ranks.is_first() else True  # None shows the bar in a terminal alone
        with tqdm(total=self.state.epoch_length, unit="scan", delay=2, leave=False, disable=quiet) as self.bar:
            try:
                super().run(global_epoch)
            except KeyboardInterrupt:
                if ranks.is_first():
                    self.review.write(self.faults)  # so that the next call skips these
                raise
        shares = ranks.gather((self.faults, self.review.entries))
        self.faults = [fault for faults, _ in shares for fault in faults]
        self.review.entries = {name: entry for _, entries in shares for name, entry in entries.items()}
        with ranks.together():
            if ranks.is_first():
                done = len(self.cases) - len(waiting)
                skipped = f" {done} more were there already; --overwrite makes them anew." if done else ""
                print(f"Wrote {counted(len(waiting) - len(self.faults), 'mask')} to {self.output_dir}.{skipped}")
                self.review.write(self.faults)
        if self.faults:
            raise batch_failure(self.faults)

    def _claim_folder(self) -> None:
        folders = {folder.resolve() for folder in folders_of(self.cases)}
        roots = folders | {
            each.parent for folder in folders for each in (folder, *folder.parents) if each.name.startswith("images")
        }
        of_labels = {root / name for root in roots for name in (*LABEL_FOLDERS, "labels/final")}
        if self.output_dir.resolve() in folders | of_labels:
            raise InputError(
                f"{self.output_dir} is where the scans or their labels are kept, and masks there would pass for them. "
                "Choose another --output_dir."
            )
        names = self.output_dir / LABELS_FILE
        if names.exists() and read_json(names) != self.labels and not self.overwrite:
            raise InputError(f"{names} exists and differs. Choose another --output_dir, or pass --overwrite.")
        write_json(names, self.labels)

    def _path(self, case: Case) -> Path:
        return self.output_dir / f"{case_name(case)}{self.suffix}"

    def _probabilities_path(self, case: Case) -> Path:
        return self.output_dir / PROBABILITIES / f"{case_name(case)}.nii.gz"

    def _finish(self, scan: Scan) -> dict:
        case, mask, path = scan.case, self._mask(scan), self._path(scan.case)
        write_mask(path, mask, Path(case["image"]), self.overwrite, self.labels, case.get("volume"))
        if scan.opinion is not None:
            levels = probability_levels(scan.opinion, mask, self.labels)
            write_bytes(self._probabilities_path(case), encode_nifti(levels, Path(case["image"]), 1 / LEVELS))
        self.review.add(case, path, mask, scan.doubt, scan.data.get(LATERALITY, Laterality()), scan.data["image"])
        return {"mask": path}

    def _iteration(self, engine: Any, case: Any) -> dict:
        if isinstance(result := next(self.results), InputError):
            self.faults.append(str(result))
        self.bar.update()
        return {"mask": self._path(case)}
