"""A comparison's table as a picture: each row's Dice, and beside it the paired gain with its interval."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

INK, AHEAD, BEHIND, RULE = "#444444", "#0072b2", "#d55e00", "#cccccc"


def plot_comparison(rows: Sequence[Mapping[str, Any]], against: str) -> bytes:
    figure = Figure(figsize=(10, 1.3 + 0.3 * len(rows)), layout="constrained")
    dice, gains = figure.subplots(1, 2, sharey=True)
    gains.axvline(0, color=INK, linewidth=0.8)
    for place, row in enumerate(rows):
        clear = row["gain_seeds"] > 1 and (row["gain_low"] > 0 or row["gain_high"] < 0)
        colour = (AHEAD if row["gain"] > 0 else BEHIND) if clear else INK
        for axes, keys, ink in (
            (dice, ("dice", "dice_least", "dice_most"), INK),
            (gains, ("gain", "gain_low", "gain_high"), colour),
        ):
            middle, *ends = (100 * row[key] for key in keys)
            axes.plot(ends, [place, place], color=ink, marker="|")
            axes.plot(middle, place, "o", color=ink)
            if place and row["labeled"] != rows[place - 1]["labeled"]:
                axes.axhline(place - 0.5, color=RULE, linewidth=0.8)
    dice.set_yticks(range(len(rows)), [f"{row['method']}, {row['labeled']} labelled" for row in rows])
    dice.set_ylim(len(rows) - 0.5, -0.5)
    dice.set_xlabel("Dice (%): mean and range of the seeds")
    gains.set_xlabel(f"Dice points gained over {against}, with 95% interval")
    for axes in (dice, gains):
        axes.grid(axis="x", color=RULE, linewidth=0.4)
        axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
