"""ERANet's Algorithm 1: select stable pseudo labels, train on them, relabel the rest, and train again."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import Compose
from torch import Tensor, nn
from tqdm import tqdm

from ..engine.stage import Stage, Workspace
from ..engine.stage_run import WEIGHTS, snapshot_path
from ..engine.weights import load_weights
from ..runtime.files import atomic, write_csv
from ..sampling import Pool
from ..sampling.dataset import apply_transforms
from ..sampling.sites import mix_sites
from ..sampling.volumes import Volumes
from .cst import CstSelector


class PseudoLabel(NamedTuple):
    """A scan's classes on the working grid and, for each slice, its reliability and whether to train on it."""

    classes: Tensor
    reliability: Tensor
    usable: Tensor


@dataclass
class Labelling:
    """A stage that labels the unlabelled scans with the weights of the stage `source`. It resumes scan by scan.

    Attributes:
        cleanup: dictionary transforms for the class map under the key `pred`.
    """

    name: str
    source: Stage
    cleanup: Compose
    spacing: Sequence[float]

    def run(self, workspace: Workspace, network: nn.Module) -> dict[int, PseudoLabel]:
        folder = workspace.folder.stage_dir(self.name)
        paths = {scan: folder / f"{workspace.names[scan]}.npz" for scan in workspace.unlabeled}
        if waiting := [scan for scan, path in paths.items() if not path.exists()]:
            label = self.labeller(workspace, network)
            for scan in tqdm(waiting, desc=self.name, unit="scan", mininterval=2):
                with atomic(paths[scan]) as file:
                    np.savez_compressed(file, **{key: part.numpy() for key, part in label(scan)._asdict().items()})
        return {scan: _read(path) for scan, path in paths.items()}

    def labeller(self, workspace: Workspace, network: nn.Module) -> Callable[[int], PseudoLabel]:
        trained = load_weights(deepcopy(network), workspace.folder.stage_dir(self.source.name) / WEIGHTS)

        def label(scan: int) -> PseudoLabel:
            classes = self.cleaned(workspace.predict(trained, scan))
            return PseudoLabel(classes, torch.ones(len(classes)), torch.ones(len(classes), dtype=torch.bool))

        return label

    def cleaned(self, classes: Tensor) -> Tensor:
        volume = MetaTensor(classes[None].cpu(), affine=torch.tensor([*self.spacing, 1.0]).diag())
        return apply_transforms(self.cleanup, {"pred": volume})["pred"].as_tensor()[0]


@dataclass
class Select(Labelling):
    """Pseudo labels from the last snapshot of `source`, usable on the slices where its snapshots agree."""

    selector: CstSelector

    def run(self, workspace: Workspace, network: nn.Module) -> dict[int, PseudoLabel]:
        labels = super().run(workspace, network)
        columns = ("case", "slice", "reliability", "reliable", "empty")
        rows = [
            dict(zip(columns, (workspace.names[scan], index, *values), strict=True))
            for scan, (classes, reliability, usable) in labels.items()
            for index, values in enumerate(
                zip(reliability.tolist(), usable.tolist(), (classes.amax((1, 2)) == 0).tolist(), strict=True)
            )
        ]
        write_csv(workspace.folder.stage_dir(self.name) / "reliability.csv", columns, rows)
        return labels

    def labeller(self, workspace: Workspace, network: nn.Module) -> Callable[[int], PseudoLabel]:
        folder = workspace.folder.stage_dir(self.source.name)
        numbers = range(1, self.source.snapshots + 1)
        snapshots = [load_weights(deepcopy(network), snapshot_path(folder, number)) for number in numbers]

        def label(scan: int) -> PseudoLabel:
            predictions = [self.cleaned(workspace.predict(snapshot, scan)) for snapshot in snapshots]
            reliability = self.selector.reliability(predictions)
            return PseudoLabel(predictions[-1], reliability, self.selector.select(reliability))

        return label


@dataclass
class Relabel(Labelling):
    """Keeps the usable slices of `earlier`, and has `source` label the others."""

    earlier: Labelling

    def labeller(self, workspace: Workspace, network: nn.Module) -> Callable[[int], PseudoLabel]:
        earlier = self.earlier.run(workspace, network)
        trained = load_weights(deepcopy(network), workspace.folder.stage_dir(self.source.name) / WEIGHTS)

        def label(scan: int) -> PseudoLabel:
            kept, reliability, usable = earlier[scan]
            classes = torch.where(usable[:, None, None], kept, self.cleaned(workspace.predict(trained, scan)))
            return PseudoLabel(classes, reliability, torch.ones_like(usable))

        return label


@dataclass(kw_only=True)
class SelfTraining(Stage):
    """A stage whose labelled patches also come from pseudo-labelled slices.

    Attributes:
        labeled_share: of the patches that come from truly labelled scans; by default, their share of the slices.
    """

    pseudo_labels: Labelling
    labeled_share: float | None = None

    def labeled_pool(self, workspace: Workspace, previous: nn.Module | None) -> Pool:
        assert previous is not None, "self-training needs an earlier stage"
        pseudo = self.pseudo_labels.run(workspace, previous)
        usable_slices = sum(int(label.usable.sum()) for label in pseudo.values())
        if not usable_slices:
            return super().labeled_pool(workspace, previous)
        classes = {scan: label.classes for scan, label in pseudo.items()}
        sites = workspace.sites(pseudo, classes, self.labeled, {scan: label.usable for scan, label in pseudo.items()})
        true_slices = sum(len(workspace.scans[scan]) for scan in workspace.labeled)
        share = true_slices / (true_slices + usable_slices) if self.labeled_share is None else self.labeled_share
        labels = Volumes.pack([*workspace.labels.unpack(), *classes.values()], workspace.device)
        return Pool(
            workspace.images, labels, mix_sites([(workspace.labeled_sites(self.labeled), share), (sites, 1 - share)])
        )


def _read(path: Path) -> PseudoLabel:
    with np.load(path) as arrays:
        return PseudoLabel(*(torch.from_numpy(arrays[key]) for key in PseudoLabel._fields))
