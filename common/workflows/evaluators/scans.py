"""The way from a scan's file to its mask."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from functools import partial, reduce
from typing import NamedTuple

import torch
from monai.data import Dataset
from monai.engines import Evaluator
from monai.inferers import Inferer
from monai.transforms import Compose
from torch import nn

from ...data.cases import Case
from ...data.grid import Volume
from ...data.reading import read_grid
from ...frozen import freeze
from ...inference.doubt import Doubt, measure_doubt
from ...inference.ensemble import Opinion
from ...runtime.devices import as_device, number_format
from ...runtime.errors import InputError, attempt
from ...runtime.threads import map_ahead, thread_count
from ...sampling.dataset import apply_transforms
from ...transforms.loading import current_grid

MOST_VOXELS_AHEAD = 2**28  # of the scans that are read before their turn, going by the first one's size


class Scan(NamedTuple):
    """A case on its way to a mask: its data dictionary, and the postprocessing that it has still to go through."""

    case: Case
    data: dict
    waiting: Sequence[Callable]
    doubt: Doubt = Doubt(0, 0)
    opinion: Opinion | None = None  # kept where probabilities are wanted


class ScanEvaluator(Evaluator):
    """Takes each case of `dataset` from its file to a mask on its own grid.

    While the network works on one scan, threads read the next few and finish the last few.
    """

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
        return self._mask(self._infer(self._read(case), self._frozen()))

    def opinion(self, data: dict, network: nn.Module) -> Opinion:
        """Of a preprocessed scan."""
        logits = self.inferer(data["image"].as_tensor()[None].to(self.state.device), network)[0]
        return Opinion(logits, current_grid(data["image"]), getattr(self.inferer, "pairs", ()))

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        with closing(self._segment_all()) as self.results:
            if self.state.epoch_length:
                super().run(global_epoch)

    def _segment_all(self) -> Generator[dict | InputError, None, None]:
        """It starts with the first iteration, so that handlers may load weights before."""
        cases = list(self.data_loader)
        threads, infer = self._threads(cases[0]), partial(self._infer, network=self._frozen())
        with closing(map_ahead(lambda case: attempt(self._read, case, case["image"]), cases, threads)) as read:
            # The network stays in this thread, because cuDNN keeps its choice of kernels for each thread apart.
            inferred = (
                (attempt(infer, scan, case["image"]), case["image"]) for case, scan in zip(cases, read, strict=True)
            )
            yield from map_ahead(lambda scan: attempt(self._finish, *scan), inferred, threads)

    def _frozen(self) -> nn.Module:
        device = self.state.device
        return freeze(self.network, device, number_format(getattr(self.inferer, "precision", "float32"), device))

    def _threads(self, first: Case) -> int:
        """For reading, and as many again for finishing. On a CPU the network needs the cores too."""
        grid = attempt(read_grid, first, first["image"])
        fitting = 1 if isinstance(grid, InputError) else MOST_VOXELS_AHEAD // math.prod(grid.shape)
        return max(1, min(fitting, thread_count() // (2 if self.state.device.type == "cpu" else 1)))

    def _read(self, case: Case) -> Scan:
        return Scan(case, apply_transforms(self.preprocessing, case), self.postprocessing.flatten().transforms)

    @torch.no_grad()
    def _infer(self, scan: Scan, network: nn.Module, keep_opinion: bool = False) -> Scan:
        """Also applies the transforms that take logits, so that only one scan's are held at a time."""
        opinion, waiting = self._consult(scan, network), list(scan.waiting)
        data, doubt = scan.data | {"pred": opinion.logits}, measure_doubt(opinion.logits, scan.data["image"])
        while waiting and data["pred"].is_floating_point():
            data = waiting.pop(0)(data)
        kept = opinion if keep_opinion or self._wants_probabilities(scan.case) else None
        return Scan(scan.case, data, waiting, doubt, kept)

    def _consult(self, scan: Scan, network: nn.Module) -> Opinion:
        return self.opinion(scan.data, network)

    def _wants_probabilities(self, case: Case) -> bool:
        return False

    def _mask(self, scan: Scan) -> Volume:
        scan.data.update(reduce(lambda data, transform: transform(data), scan.waiting, scan.data))
        mask = scan.data["pred"]
        return Volume(mask.as_tensor()[0].cpu().numpy(), mask.affine.numpy())

    def _finish(self, scan: Scan) -> dict:
        """What becomes of a scan once the network is done with it. Several threads call it at once."""
        raise NotImplementedError
