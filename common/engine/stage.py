"""A stage is a share of a run's steps, spent on one method."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
from monai.inferers import Inferer
from torch import Tensor, nn

from ..methods import Method
from ..runtime.devices import place
from ..sampling import Pool, Sampler
from ..sampling.sites import Sites, find_sites
from ..sampling.volumes import Volumes
from ..transforms.scan_grid import likeliest_class
from .run_folder import RunFolder


@dataclass
class Workspace:
    """What stages work with. Scans are numbered with the labelled ones first."""

    names: list[str]
    images: Volumes
    labels: Volumes
    inferer: Inferer
    folder: RunFolder

    @property
    def device(self) -> torch.device:
        return self.images.values.device

    @property
    def labeled(self) -> range:
        return range(len(self.labels.starts))

    @property
    def unlabeled(self) -> range:
        return range(len(self.labeled), len(self.names))

    @cached_property
    def scans(self) -> list[Tensor]:
        return self.images.unpack()

    def predict(self, network: nn.Module, scan: int) -> Tensor:
        """A scan's classes on the working grid."""
        image = self.scans[scan]
        with torch.no_grad():
            logits = self.inferer(image[None, None], place(network, self.device).eval())
        return likeliest_class(logits[0], tuple(image.shape))

    def sites(
        self,
        scans: Iterable[int],
        labels: Mapping[int, Tensor],
        sampler: Sampler,
        allowed: Mapping[int, Tensor] | None = None,
    ) -> Sites:
        depths = {scan: len(self.scans[scan]) for scan in scans}
        return find_sites(depths, labels, sampler.foreground, self.device, allowed)

    def labeled_sites(self, sampler: Sampler) -> Sites:
        return self.sites(self.labeled, dict(enumerate(self.labels.unpack())), sampler)


@dataclass
class Stage:
    """
    Attributes:
        share: of the run's steps, relative to the other stages' shares.
        labeled: samples the labelled patches of a step.
        unlabeled: samples the unlabelled ones, from the labelled scans if there are no others. Its `foreground`
            patches are cut where the network of the previous stage finds a structure.
        fresh: start from new random weights, not from the previous stage's.
        snapshots: how many times to keep the weights, evenly spaced and ending with the last step.
    """

    name: str
    share: float
    method: Method
    labeled: Sampler
    unlabeled: Sampler | None = None
    fresh: bool = False
    snapshots: int = 0

    def labeled_pool(self, workspace: Workspace, previous: nn.Module | None) -> Pool:
        return Pool(workspace.images, workspace.labels, workspace.labeled_sites(self.labeled))

    def unlabeled_pool(self, workspace: Workspace, previous: nn.Module | None) -> Pool | None:
        if self.unlabeled is None:
            return None
        scans, found = workspace.unlabeled or workspace.labeled, {}
        if previous is not None and self.unlabeled.foreground:
            found = {scan: workspace.predict(previous, scan) for scan in scans}
        return Pool(workspace.images, None, workspace.sites(scans, found, self.unlabeled))
