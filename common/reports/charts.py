"""The geometry of small charts, which the templates draw as SVG.

Their text is thus escaped like any other, and shows in the browser's fonts. No plotting library has to be loaded.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..data.labels import structure_colours

WIDTH, FULL_WIDTH, HEIGHT = 400, 900, 150  # of the area between the axes
MOST_POINTS = 60  # of a curve
BINS = 20
PALETTE = ("#2f7ed8", "#f28e2b", "#35a66f", "#e4569b", "#8b7cf6", "#d4ad14", "#2fb5c8", "#b08968")

Numbers = Sequence[float] | np.ndarray


class Axis(NamedTuple):
    low: float
    high: float
    length: int  # in pixels
    step: float  # between ticks

    @classmethod
    def spanning(cls, low: float, high: float, length: int, whole: bool = False) -> "Axis":
        """With four to eight ticks at round numbers."""
        high = high if high > low else low + 1
        power = 10 ** math.floor(math.log10((high - low) / 6))
        step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6)
        return cls(low, high, length, max(step, 1) if whole else step)

    def place(self, values: Numbers | float) -> np.ndarray:
        return ((np.asarray(values) - self.low) / (self.high - self.low) * self.length).round(1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        numbers = range(math.ceil(self.low / self.step), math.floor(self.high / self.step + 1e-9) + 1)
        return [(float(self.place(number * self.step)), f"{number * self.step:,g}") for number in numbers]


class Series(NamedTuple):
    name: str
    colour: str
    path: str  # SVG, with y upward


@dataclass
class Chart:
    x: Axis
    y: Axis
    filled: bool = False
    series: list[Series] = field(default_factory=list)

    def add(self, name: str, points: Sequence[Sequence[tuple[float, float]]], colour: str | None = None) -> None:
        """One series, as one or more runs of connected points."""
        runs = ("M" + " ".join(f"{self.x.place(x):g},{self.y.place(y):g}" for x, y in run) for run in points)
        self.series.append(Series(name, colour or PALETTE[len(self.series) % len(PALETTE)], "".join(runs)))


def curves(steps: Numbers, series: Mapping[str, Numbers]) -> Chart:
    """Long series are averaged over runs of neighbouring steps."""
    xs, *ys = (_averaged(values) for values in (steps, *series.values()))
    chart = Chart(
        Axis.spanning(0, max(steps), WIDTH, whole=True), Axis.spanning(min(0, np.min(ys)), max(0, np.max(ys)), HEIGHT)
    )
    for name, values in zip(series, ys, strict=True):
        points = list(zip(xs, values, strict=True))
        chart.add(name, [points + points[-1:]])  # twice, so that a lone point shows
    return chart


def histogram(
    series: Mapping[str, Numbers], colours: Mapping[str, str] | None = None, width: int = FULL_WIDTH
) -> Chart:
    """Stacked counts of values from 0 to 1."""
    edges = np.arange(BINS + 1) / BINS
    counts = np.array([np.histogram(values, edges)[0] for values in series.values()])
    tops = counts.cumsum(0)
    chart = Chart(Axis.spanning(0, 1, width), Axis.spanning(0, tops.max(), HEIGHT, whole=True), filled=True)
    for name, lows, highs in zip(series, tops - counts, tops, strict=True):
        bars = zip(edges[:-1] + 0.003, edges[1:] - 0.003, lows, highs, strict=True)
        corners = [[(a, low), (b, low), (b, high), (a, high)] for a, b, low, high in bars if high > low]
        chart.add(name, corners, colours[name] if colours else None)
    return chart


def css_colours(structures: Iterable[str]) -> dict[str, str]:
    return {name: "#" + bytes(colour).hex() for name, colour in structure_colours(structures).items()}


def _averaged(values: Numbers) -> np.ndarray:
    return np.array([part.mean() for part in np.array_split(np.asarray(values, float), min(MOST_POINTS, len(values)))])
