"""Where patches may be cut, as a table that the device can draw from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..data.labels import UNKNOWN

SITES_PER_STRUCTURE = 256
ANYWHERE = 0.5  # as the place within a slice of a site that stands for the whole slice


class Sites(NamedTuple):
    """One row a site: its scan, its place in that scan, whether that place is on a structure, and its chance."""

    scan: Tensor
    place: Tensor
    on_structure: Tensor
    cumulative_chance: Tensor

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        chances = self.cumulative_chance
        rows = torch.searchsorted(chances[:-1], torch.rand(count, device=chances.device, dtype=chances.dtype))
        return self.scan[rows], self.place[rows], self.on_structure[rows]


def find_sites(
    depths: Mapping[int, int],
    labels: Mapping[int, Tensor],
    foreground: float,
    device: torch.device,
    allowed: Mapping[int, Tensor] | None = None,
) -> Sites:
    """A site on every slice, and sites on each structure that together have the chance `foreground`.

    Args:
        depths: for each scan to sample, its number of working slices along the first axis.
        labels: true or predicted class maps, for those scans that have one.
        allowed: which slices may be sampled, for those scans where not all may.
    """
    places = {
        scan: find_places(depth, labels.get(scan), (allowed or {}).get(scan), device) for scan, depth in depths.items()
    }
    return weigh_sites(places, foreground)


def weigh_sites(places_by_scan: Mapping[int, list[Tensor]], foreground: float) -> Sites:
    """From each scan's `find_places`."""
    groups: dict[bool, list[tuple[Tensor, Tensor]]] = {False: [], True: []}
    for scan, found in places_by_scan.items():
        for on_structure, places in zip(groups, found, strict=True):
            if len(places):
                groups[on_structure].append((torch.full((len(places),), scan, device=places.device), places))
    shares = {False: 1 - foreground, True: foreground} if groups[True] else {False: 1.0}
    return mix_sites([(_equally_likely(groups[kind], kind), share) for kind, share in shares.items()])


def find_places(depth: int, label: Tensor | None, allowed: Tensor | None, device: torch.device) -> list[Tensor]:
    """One scan's sites: the middle of each allowed slice, and places on structures in those slices.

    A partial label has places on its known background for the first kind: most of its slices have nothing to teach.
    """
    slices = torch.full((depth, 3), ANYWHERE, device=device)
    slices[:, 0] = (torch.arange(depth, device=device) + 0.5) / depth
    if label is not None and (label := label.to(device)).max() == UNKNOWN:
        slices = _centres(evenly((label == 0).nonzero(), depth), label)
    found = [slices, slices[:0] if label is None else _structure_places(label)]
    if allowed is None:
        return found
    return [places[allowed.to(device)[(places[:, 0] * depth).long()]] for places in found]


def evenly(rows: Tensor, most: int) -> Tensor:
    count = min(len(rows), most)
    return rows[torch.arange(count, device=rows.device) * len(rows) // max(count, 1)]


def mix_sites(parts: Sequence[tuple[Sites, float]]) -> Sites:
    """Join tables, each with its share of the draws."""
    chances, before, total = [], 0.0, sum(share for _, share in parts)
    for sites, share in parts:
        chances.append((before + share * sites.cumulative_chance) / total)
        before += share
    scan, place, on_structure, _ = (torch.cat(column) for column in zip(*(sites for sites, _ in parts), strict=True))
    return Sites(scan, place, on_structure, torch.cat(chances))


def _equally_likely(rows: list[tuple[Tensor, Tensor]], on_structure: bool) -> Sites:
    scan, place = (torch.cat(column) for column in zip(*rows, strict=True))
    chances = torch.arange(1, len(scan) + 1, device=scan.device, dtype=torch.float64) / len(scan)
    return Sites(scan, place, torch.full_like(scan, on_structure, dtype=torch.bool), chances)


def _structure_places(label: Tensor) -> Tensor:
    """Evenly spread voxels of each class, so that a small structure is visited as often as a large one."""
    signed = label.byte().view(torch.int8)
    rows = (signed.amax(2) > 0).nonzero()  # `nonzero` is slow on a CPU, and few rows hold a structure
    row, column = (signed[rows.unbind(1)] > 0).nonzero().unbind(1)
    voxels = torch.column_stack([rows[row], column])
    classes = label[voxels.unbind(1)]
    chosen = [voxels[:0], *(evenly(voxels[classes == index], SITES_PER_STRUCTURE) for index in classes.unique())]
    return _centres(torch.cat(chosen), label)


def _centres(voxels: Tensor, label: Tensor) -> Tensor:
    return (voxels + 0.5) / torch.tensor(label.shape, device=label.device)
