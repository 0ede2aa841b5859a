"""Finding a structure in a scan that shows far more than the labelled ones did, and then outlining it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from monai.data import MetaTensor
from monai.utils import convert_to_tensor
from torch import Tensor

from .data.components import Component, is_cut_off, likeliest_components, shifted, widened
from .data.plan import Plan
from .inferers import SURE, WholeScanInferer
from .transforms.each_channel import NormaliseEachChanneld
from .transforms.likeliest_component import lead_of

WIDE = 2  # times the voxels of the widest labelled scan
CANDIDATES = 3
MARGIN = 0.1  # of a component's side, so that a window shows where it ends
GROWTH, MOST_GROWTHS = 0.5, 4  # the margin while a component runs out of its window, and how often


class Look(NamedTuple):
    window: tuple[slice, ...]
    logits: Tensor
    found: Component | None

    @property
    def score(self) -> float:
        return self.found.score if self.found else 0

    def or_else(self, earlier: "Look") -> "Look":
        return self if self.found else earlier


class SearchingInferer(WholeScanInferer):
    """A network that learnt on cropped scans outlines other organs in whole ones, and its own less well.

    So in a wide scan, one pass only proposes places. Each is then cropped and scaled as the labelled scans were, and
    the one with the likeliest component is outlined. All else is background. Other scans get the one pass, as do all
    scans if the `plan` has its structures in several pieces.

    Args:
        normalisation: the preprocessing's, to repeat on a crop. CT keeps its scale.
    """

    def __init__(self, plan: Plan, normalisation: Callable[[dict], dict], **options: Any) -> None:
        super().__init__(plan.patch_size, **options)
        self.normalise = None if plan.ct_windows else NormaliseEachChanneld("image", normalisation)
        self.field = np.rint(np.divide(plan.labeled_field_mm, plan.spacing)).tolist() if plan.labeled_field_mm else []
        self.searches = bool(self.field) and (plan.joined or len(plan.one_piece) == len(plan.labels) == 1)
        self.structures, self.sizes = plan.classes_of(plan.labels), plan.voxels_of(plan.labels)

    def __call__(self, inputs: Tensor, network: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        inputs = convert_to_tensor(inputs, track_meta=False)
        logits = super().__call__(inputs, network)
        if not self.searches or math.prod(inputs.shape[2:]) <= WIDE * math.prod(self.field):
            return logits
        return torch.stack([self._search(scan, first, network) for scan, first in zip(inputs, logits, strict=True)])

    def _search(self, scan: Tensor, first: Tensor, network: Callable[..., Tensor]) -> Tensor:
        candidates = likeliest_components(lead_of(first, self.structures), self.sizes, CANDIDATES)
        if not candidates:
            return first
        # A candidate may have run into its neighbours, so its own size is not believed yet.
        looks = [self._look(scan, _middle(each), network) for each in candidates]
        best = max(looks, key=lambda look: look.score)
        if best.found:
            best = self._look(scan, shifted(best.found.box, best.window), network).or_else(best)
        for _ in range(MOST_GROWTHS):
            if best.found and is_cut_off(box := shifted(best.found.box, best.window), best.window, scan.shape[1:]):
                best = self._look(scan, box, network, GROWTH).or_else(best)
        logits = torch.zeros_like(first)
        logits[0] = SURE
        logits[:, *best.window] = best.logits.to(logits)
        return logits

    def _look(
        self, scan: Tensor, box: tuple[slice, ...], network: Callable[..., Tensor], margin: float = MARGIN
    ) -> Look:
        window = widened(box, scan.shape[1:], margin, self.field)
        crop = scan[:, *window].float()
        if self.normalise:
            crop = self.normalise({"image": MetaTensor(crop.cpu())})["image"].as_tensor().to(scan.device)
        logits = super().__call__(crop[None], network)[0]
        found = likeliest_components(lead_of(logits, self.structures), self.sizes)
        return Look(window, logits, found[0] if found else None)


def _middle(component: Component) -> tuple[slice, ...]:
    middle = np.argwhere(component.inside).mean(0).astype(int).tolist()
    return shifted([slice(index, index + 1) for index in middle], component.box)
