"""Dice against wall time: a panel for each data set, and a line for each tool."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from .recipes import DATA_SETS, OURS, TITLES

STYLES = (("#0072B2", "o"), ("#D55E00", "s"), ("#999999", "D"), ("#009E73", "^"))  # told apart without colour too


def draw(points, file):
    data_sets = [name for name in DATA_SETS if any(point["data_set"] == name for point in points)]
    figure = Figure(figsize=(5 * len(data_sets), 4.2), layout="constrained")
    (panels,) = figure.subplots(1, len(data_sets), sharey=True, squeeze=False)
    lines = {}
    for panel, name in zip(panels, data_sets, strict=True):
        lines |= _panel(panel, [point for point in points if point["data_set"] == name])
        panel.set_title(f"{name}, {DATA_SETS[name]['labeled']} labelled scans")
    panels[0].set_ylabel("Mean Dice on the test scans")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=2 * len(data_sets), frameon=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=130)


def _panel(panel, points):
    lines = {}
    for (tool, title), (colour, marker) in zip(TITLES.items(), STYLES, strict=True):
        if curve := sorted((point["seconds"] / 60, point["dice"]) for point in points if point["tool"] == tool):
            width = 2.5 if tool == OURS else 1.5
            (lines[title],) = panel.plot(*zip(*curve, strict=True), color=colour, marker=marker, linewidth=width)
    budgets = sorted({point["minutes"] for point in points})
    panel.set_xscale("log")
    panel.set_xticks(budgets, [f"{minutes:g}" for minutes in budgets])
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlabel("Minutes from the command to a trained model")
    panel.grid(color="0.9")
    panel.spines[["top", "right"]].set_visible(False)
    return lines
