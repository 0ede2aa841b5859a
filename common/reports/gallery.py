"""The few cases of a report that get pictures."""

import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..data.cases import Case
from ..data.grid import Volume
from ..runtime.threads import map_threads
from .planes import Picture, draw_case

MOST_PICTURES = 5


class Shown(NamedTuple):
    name: str
    scan: Case
    mask: Volume
    reference: Volume | None = None


class Gallery:
    """Keeps the masks of the cases that rank lowest, however many are offered, from any thread."""

    def __init__(self) -> None:
        self._ranked: list[tuple[tuple, Shown]] = []
        self._lock = threading.Lock()

    def offer(self, rank: tuple, shown: Shown) -> None:
        with self._lock:
            ranked = [*self._ranked, ((*rank, shown.name), shown)]
            self._ranked = sorted(ranked, key=lambda each: each[0])[:MOST_PICTURES]

    @property
    def kept(self) -> list[Shown]:
        return [shown for _, shown in self._ranked]


def draw(cases: Iterable[Shown], labels: Mapping[str, int]) -> list[Picture]:
    return map_threads(lambda each: draw_case(each.name, each.scan, labels, each.mask, each.reference), cases)
