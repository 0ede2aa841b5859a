"""One run of a comparison: train, predict, score, and keep the scores."""

import gc
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ..config.recipes import Recipe
from ..data.cases import Case
from ..data.grid import Volume, mask_onto
from ..data.layouts import LABELS_FILE, find_scans
from ..data.partial import read_unknown
from ..data.reading import read_mask
from ..run import METRICS
from ..runtime.files import read_json, write_json
from ..runtime.threads import map_threads
from ..workflows.evaluation import Row, score_case
from ..workflows.prediction import predict

DISTANCES = ("hd95", "assd", "asd")


@dataclass(frozen=True)
class Cell:
    """
    Attributes:
        training, scored: manifests of the scans.
        facts: what the table needs to know of this run besides its scores.
    """

    name: str
    recipe: Recipe
    training: Path
    scored: Path
    folder: Path
    facts: dict

    @property
    def result(self) -> Path:
        return self.folder / "scores" / f"{self.name}.json"

    def complete(self) -> None:
        try:
            self._complete()
        finally:
            gc.collect()  # a trainer and its handlers refer to each other, and hold all scans on the device
            torch.cuda.empty_cache()

    def _complete(self) -> None:
        run, masks = self.folder / "runs" / self.name, self.folder / "masks" / self.name
        chosen = {"dataset_dir": self.training, "output_dir": run, "seed": self.facts["seed"], "labeled": None}
        if self.recipe.options.get("minutes"):  # or each method would have time for other scans
            chosen["train#trainer#all_unlabeled"] = True
        # A run would otherwise spend time on scoring a few of its training scans.
        self.recipe.workflow(**chosen, **{"validation": 0, "validate#dataset#data": []}).run()
        predict(run, self.scored, masks, device=self.recipe.options.get("device"), overwrite=True)
        labels, metrics = read_json(masks / LABELS_FILE), read_json(run / METRICS)
        scores = map_threads(lambda case: _score(case, masks, labels), find_scans(self.scored))
        spent = {"device": metrics["device"], "seconds": sum(stage["seconds"] for stage in metrics["stages"].values())}
        write_json(self.result, self.facts | spent | {"scores": [row for rows in scores for row in rows]})


def _score(case: Case, masks: Path, labels: dict[str, int]) -> list[Row]:
    """The rows of `fewlabel evaluate`, with the patient, and with distances in the scan's voxels too."""
    name = case["name"]
    mask, truth = read_mask({"label": str(masks / f"{name}.nii.gz")}, labels), read_mask(case, labels)
    unknown = read_unknown(case, mask.grid, labels)
    rows = in_voxels = score_case(name, mask, truth, labels, unknown)
    voxel = float(mask.grid.spacing[0])
    if unknown is None and not np.allclose(mask.grid.spacing, voxel):
        arrays = mask.array, mask_onto(truth, mask.grid, case["label"])
        ours, theirs = (Volume(array, np.eye(4)) for array in arrays)
        in_voxels, voxel = score_case(name, ours, theirs, labels), 1.0
    for row, other in zip(rows, in_voxels, strict=True):
        row |= {"patient": case["patient"]} | {f"{key}_voxels": other[f"{key}_mm"] / voxel for key in DISTANCES}
    return [{key: None if value != value else value for key, value in row.items()} for row in rows]  # JSON has no NaN
