"""Ignite evaluators that segment whole scans: one writes the masks, the other scores them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events
from monai.data import Dataset
from monai.engines import Evaluator
from monai.inferers import Inferer
from monai.transforms import Compose
from torch import nn

from ..data.cases import Case, case_name, folders_of
from ..data.grid import Volume
from ..data.reading import read_mask
from ..data.writing import mask_suffix, write_mask
from ..runtime.devices import as_device, place
from ..runtime.errors import InputError, as_flag, as_path
from ..runtime.files import read_json, write_json
from ..sampling.dataset import apply_transforms
from .batch_review import BatchReview, describe_model
from .doubt import measure_doubt
from .evaluation import LABELS_FILE, Row, score_case, summarise


class ScanEvaluator(Evaluator):
    """Takes each case of `dataset` from its file to a mask on its own grid."""

    def __init__(
        self,
        device: str | torch.device,
        dataset: Dataset,
        network: nn.Module,
        inferer: Inferer,
        postprocessing: Compose,
        labels: Mapping[str, int],
        val_handlers: Sequence | None = None,
    ) -> None:
        super().__init__(as_device(device), dataset.data, val_handlers=val_handlers, decollate=False)
        self.preprocessing, self.network, self.inferer = dataset.transform, network, inferer
        self.postprocessing, self.labels = postprocessing, labels

    def segment(self, case: Case) -> Volume:
        return self._mask(self._infer(case))

    def _infer(self, case: Case) -> dict:
        """The preprocessed scan as `image`, and its logits as `pred`."""
        data = apply_transforms(self.preprocessing, case)
        network = place(self.network, self.state.device).eval()
        with torch.no_grad():
            data["pred"] = self.inferer(data["image"].as_tensor()[None].to(self.state.device), network)[0]
        return data

    def _mask(self, data: dict) -> Volume:
        mask = apply_transforms(self.postprocessing, data)["pred"]
        return Volume(mask.as_tensor()[0].numpy(), mask.affine.numpy())


class Predictor(ScanEvaluator):
    """Writes a mask for each scan, and a report. A bad scan does not stop the others, but fails the run at its end."""

    def __init__(
        self, output_dir: str | Path, overwrite: bool = False, mask_format: str = "nifti", **parts: Any
    ) -> None:
        super().__init__(**parts)
        self.suffix = mask_suffix(mask_format, list(self.data_loader))
        self.output_dir, self.overwrite = as_path(output_dir, "output_dir"), as_flag(overwrite, "overwrite")
        self.model = describe_model(self.labels)

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        if self.output_dir.resolve() in {folder.resolve() for folder in folders_of(self.data_loader)}:
            raise InputError(f"{self.output_dir} holds the scans or their labels. Choose another --output_dir.")
        names = self.output_dir / LABELS_FILE
        if names.exists() and read_json(names) != self.labels and not self.overwrite:
            raise InputError(f"{names} exists and differs. Choose another --output_dir, or pass --overwrite.")
        write_json(names, self.labels)
        self.faults: list[str] = []
        self.review = BatchReview(self.output_dir, self.model)
        super().run(global_epoch)
        print(f"Wrote {self.state.epoch_length - len(self.faults)} masks to {self.output_dir}.")
        self.review.write(self.faults)
        if self.faults:
            raise InputError("\n  ".join([f"{len(self.faults)} of the scans failed:", *self.faults]))

    def _iteration(self, engine: Any, case: Any) -> dict:
        path = self.output_dir / f"{case_name(case)}{self.suffix}"
        try:
            data = self._infer(case)
            doubt, mask = measure_doubt(data["pred"], data["image"]), self._mask(data)
            write_mask(path, mask, Path(case["image"]), self.overwrite, self.labels, case.get("volume"))
            self.review.add(case, path, mask, doubt)
        except InputError as error:
            self.faults.append(str(error))
        return {"mask": path}


class Validator(ScanEvaluator):
    """Scores the network as `fewlabel evaluate` would score its masks. The summary is `state.scores`."""

    def __init__(self, training: Sequence[Case] = (), **parts: Any) -> None:
        super().__init__(**parts)
        seen = {case["image"] for case in training}
        self.scored_on = "training" if any(case["image"] in seen for case in self.data_loader) else "validation"
        self.add_event_handler(Events.EPOCH_COMPLETED, self._summarise)

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        self.rows: list[Row] = []
        if self.state.epoch_length:
            super().run(global_epoch)

    def assess(self, case: Case) -> dict:
        mask, reference = self.segment(case), read_mask(case, self.labels)
        rows = score_case(case_name(case), mask, reference, self.labels)
        return {"case": case, "mask": mask, "reference": reference, "scores": rows}

    def _iteration(self, engine: Any, case: Any) -> dict:
        assessed = self.assess(case)
        self.rows += assessed["scores"]
        return assessed

    def _summarise(self) -> None:
        self.state.scores = {"scored_on": self.scored_on} | summarise(self.rows)
        if self.state.scores["mean_dice"] is not None:
            self.state.metrics = {f"{self.scored_on}_dice": self.state.scores["mean_dice"]}
