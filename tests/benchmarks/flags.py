"""How well prediction's flags find the masks with a low Dice.

python -m tests.benchmarks.flags MASKS...    # folders that `fewlabel predict` and `fewlabel evaluate` have written to
"""

import csv
from collections import Counter, defaultdict
from pathlib import Path

import fire
import numpy as np
from scipy import stats


def read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def joined(folder):
    """Each case's Dice, flags and instability."""
    dice = defaultdict(list)
    for row in read(folder / "cases.csv"):
        dice[row["case"]].append(float(row["dice"] or "nan"))
    rows = [row for row in read(folder / "flags.csv") if row["case"] in dice]
    return [(np.nanmean(dice[row["case"]]), row["flags"], float(row["instability"])) for row in rows]


def main(*folders, low=(0.85, 0.8)):
    batches = [joined(Path(folder)) for folder in folders]
    for folder, batch in zip(folders, batches, strict=True):
        dice, _, instability = zip(*batch, strict=True)
        correlation = stats.spearmanr(dice, instability).statistic
        print(f"{folder}: mean Dice {np.mean(dice):.3f}, its rank correlation with instability {correlation:.2f}")
    dice, flags, _ = map(np.array, zip(*(case for batch in batches for case in batch), strict=True))
    flagged, kinds = flags != "", Counter(kind for each in flags if each for kind in each.split("; "))
    print(f"Flagged {flagged.sum()} of {len(dice)} masks: {dict(kinds)}.")
    print(f"Mean Dice {dice[flagged].mean():.3f} with a flag, and {dice[~flagged].mean():.3f} without.")
    print(f"The lowest Dice without a flag is {dice[~flagged].min():.3f}.")
    for limit in low:
        print(f"Of the {np.sum(dice < limit)} with Dice under {limit}, {np.sum(flagged[dice < limit])} are flagged.")


if __name__ == "__main__":
    fire.Fire(main)
