"""A run's scans, as its stages see them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from monai.inferers import Inferer
from torch import Tensor, nn
from tqdm import tqdm

from ..data.cases import Case, case_name
from ..data.labels import UNKNOWN
from ..frozen import freeze
from ..runtime import ranks
from ..runtime.errors import InputError, attempt, batch_failure
from ..runtime.files import write_arrays
from ..runtime.threads import map_ahead, thread_count
from ..sampling.dataset import CachedScans, Stored
from ..sampling.pools import Annotations, Source
from ..sampling.sites import evenly
from ..sampling.volumes import Volumes
from ..synthesis.generated import Generated
from ..transforms.scan_grid import likeliest_class
from .run_folder import RunFolder


@dataclass
class Workspace:
    """What stages work with. Scans are numbered with the labelled ones first.

    Attributes:
        budget: the bytes that scans may take on the device. A collection that needs more is streamed.
        generated: makes labelled patches that fill in for labelled scans.
    """

    cases: list[Case]
    images: list[Stored]
    labels: list[Stored]
    inferer: Inferer
    folder: RunFolder
    device: torch.device
    budget: int
    generated: Generated | None = None

    @cached_property
    def names(self) -> list[str]:
        return [case_name(case) for case in self.cases]

    @property
    def labeled(self) -> range:
        return range(len(self.labels))

    @property
    def unlabeled(self) -> range:
        return range(len(self.labels), len(self.images))

    @cached_property
    def undrawn(self) -> list[int]:
        """The scans with voxels that no label speaks of: the partly labelled, then the unlabelled."""
        return [*(scan for scan in self.labeled if self.labels[scan].read().max() == UNKNOWN), *self.unlabeled]

    def keep_undrawn(self, most: int) -> None:
        """The partly labelled scans come first, and the others are spread evenly over the collection."""
        partly = [scan for scan in self.undrawn if scan in self.labeled][:most]
        self.undrawn = partly + evenly(torch.tensor(self.unlabeled), most - len(partly)).tolist()

    @property
    def generated_share(self) -> float:
        """Of the truly labelled patches. All generated scans together count as much as one labelled scan."""
        return 1 / (1 + len(self.labels)) if self.generated else 0

    @cached_property
    def size(self) -> int:
        """The bytes of every image and of its label, its pseudo label, or both."""
        maps = [*self.labels, *(self.images[scan] for scan in self.undrawn)]
        images = sum(2 * image.channels * math.prod(image.shape) for image in self.images)
        return images + sum(math.prod(each.shape) for each in maps)

    @cached_property
    def resident(self) -> Volumes | None:
        """All the images on the device, if they fit."""
        if self.size > self.budget:
            return None
        channels = self.images[0].channels if self.images else 1
        volumes = Volumes.empty([image.shape for image in self.images], torch.float16, self.device, channels)
        for volume, image in zip(volumes.unpack(), self.images, strict=True):
            volume.copy_(image.read())
        return volumes

    def source(
        self, scans: Sequence[int], annotations: Callable[[int], Annotations] | None = None, share: float = 1.0
    ) -> Source:
        """Scans without class maps, or with those that `annotations` reads, on the working grid."""
        images = {scan: self.images[scan] for scan in scans}
        if annotations is None:
            return Source(images, {}, lambda scan: Annotations(), share)
        return Source(images, {scan: image.shape for scan, image in images.items()}, annotations, share)

    def labeled_source(self, share: float = 1.0) -> Source:
        images = {scan: self.images[scan] for scan in self.labeled}
        shapes = {scan: self.labels[scan].shape for scan in self.labeled}
        return Source(images, shapes, lambda scan: Annotations(self.labels[scan].read()), share)

    def predict(
        self,
        title: str,
        networks: Sequence[nn.Module],
        paths: Mapping[int, Path],
        conclude: Callable[[int, list[Tensor]], Mapping[str, Tensor]],
        decide: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        """Write to each scan's path, unless it exists, what `conclude` makes of the networks' class maps.

        `decide` takes logits to a class map; by default each voxel gets its likeliest class.
        The ranks share the scans out. On each, threads conclude and write while the device takes the next scans.
        """
        volumes = None if self.resident is None else self.resident.unpack()
        networks = [freeze(network, self.device) for network in networks]

        @torch.no_grad()
        def classify(scan: int) -> tuple[int, list[Tensor]]:
            image = self.images[scan].read().to(self.device) if volumes is None else volumes[scan]
            shape = self.images[scan].shape
            logits = (self.inferer(image.reshape(1, -1, *shape), network)[0] for network in networks)
            maps = [decide(each) if decide else likeliest_class(each, shape) for each in logits]
            return scan, [classes.cpu() for classes in maps]

        def write(classified: tuple[int, list[Tensor]]) -> None:
            scan, maps = classified
            write_arrays(paths[scan], {name: array.numpy() for name, array in conclude(scan, maps).items()})

        with ranks.together():
            waiting = [scan for scan in ranks.share(list(paths)) if not paths[scan].exists()]
            written, shown = map_ahead(write, map(classify, waiting), thread_count()), waiting and ranks.is_first()
            list(tqdm(written, title, len(waiting), unit="scan", mininterval=2, disable=not shown))


def prepare_workspace(
    labeled: CachedScans,
    unlabeled: CachedScans,
    inferer: Inferer,
    folder: RunFolder,
    device: torch.device,
    budget: int,
    generated: Generated | None,
) -> Workspace:
    """The ranks share the work of filling the cache, and fail together if a scan is bad."""
    ranks.say(f"Preparing {len(labeled)} labelled and {len(unlabeled)} unlabelled scans.")
    entries = [(part, index) for part in (labeled, unlabeled) for index in range(len(part))]
    results = ranks.map_shared(lambda each: attempt(each[0].store, each[1], each[0].data[each[1]]["image"]), entries)
    stored = [result for result in results if not isinstance(result, InputError)]
    if faults := [result for result in results if isinstance(result, InputError)]:
        raise batch_failure(faults)
    images, labels = [scan["image"] for scan in stored], [scan["label"] for scan in stored[: len(labeled)]]
    with ranks.together():
        if unseen := [image.path for image in images if not image.path.exists()]:
            raise InputError(f"Rank {ranks.rank()} does not share {unseen[0].parent}. Use a shared file system.")
    cases, budget = [*labeled.data, *unlabeled.data], min(ranks.gather(budget))
    workspace = Workspace(cases, images, labels, inferer, folder, device, budget, generated)
    if workspace.resident is None:
        ranks.say(f"Streaming {workspace.size / 1e9:.3g} GB of scans through a pool of {budget / 1e9:.3g} GB.")
    return workspace
