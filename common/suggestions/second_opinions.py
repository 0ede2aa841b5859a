"""How far a model disagrees with itself about a scan."""

from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config.opening import library_call
from ..data.cases import Case
from ..data.grid import Grid
from ..engine.weights import load_weights
from ..frozen import freeze
from ..inference.model import Model
from ..runtime.devices import number_format
from ..sampling.dataset import apply_transforms
from ..transforms.loading import current_grid, scan_grid
from ..transforms.scan_grid import likeliest_class

VIEWS = ((3, 0.7), (-5, 1.4))  # a shift in voxels, odd so that the networks' strides fall elsewhere, and a contrast


class Opinions(NamedTuple):
    """
    Attributes:
        maps: of classes, on the `working` grid. The last is the model's plain one.
        axes: of the working grid, whose slices the network learns from.
    """

    maps: list[Tensor]
    working: Grid
    scan: Grid
    axes: range


class SecondOpinions:
    """A model's own masks of shifted views of other contrast and, if its run still has them, the previous stage's."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @library_call()
    @torch.no_grad()
    def of(self, case: Case) -> Opinions:
        predictor = self.model.predictor
        device = predictor.state.device
        scan = apply_transforms(predictor.preprocessing, self.model.with_volume(case))["image"]
        image = scan.as_tensor()[None].to(device)
        axes = tuple(range(-len(predictor.inferer.patch_size), 0))

        def classes(network: nn.Module, shift: int = 0, contrast: float = 1) -> Tensor:
            view = (image * contrast).roll((shift,) * len(axes), axes)
            logits = predictor.inferer(view, network)[0]
            return likeliest_class(logits, tuple(image.shape[2:])).roll((-shift,) * len(axes), axes).to(device)

        views = [classes(predictor.frozen, *view) for view in VIEWS]
        maps = [*map(classes, self._earlier), *views, classes(predictor.frozen)]
        return Opinions(maps, current_grid(scan), scan_grid(scan), range(3 if len(axes) == 3 else 1))

    @cached_property
    def _earlier(self) -> list[nn.Module]:
        run, predictor = self.model.runs[0], self.model.predictor
        device, paths = predictor.state.device, map(run.weights_of, run.stages[-2:-1])
        networks = [load_weights(deepcopy(predictor.network), path) for path in paths if path.is_file()]
        return [freeze(each, device, number_format(predictor.inferer.precision, device)) for each in networks]
