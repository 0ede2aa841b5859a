"""Scoring saved masks against untouched reference files."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.agreement import is_cropped
from ..data.grid import Volume, mask_onto
from ..data.masks import bounding_box
from ..data.partial import looks_partial
from ..data.reading import MOST_VOXELS
from ..intervals import limits_of_agreement, spread
from ..metrics import METRICS, SCORES, TOLERANCE_MM, score
from ..reports.batch import Batch
from ..reports.evaluation import write_evaluation_report
from ..reports.gallery import Gallery, Shown
from ..reports.pairs import Pairs
from ..reports.printing import write_figure
from ..reports.results import (
    each_mask,
    mask_folder,
    spare_other_file,
    write_summary_table,
)
from ..reports.scores import Scores, case_dice, of_partial_references
from ..reports.tables import number, text_table
from ..runtime.errors import InputError, as_flag, as_number, as_path, batch_failure, listing, note
from ..runtime.files import write_csv, write_json

FIRST_COLUMNS = ("case", "class", *METRICS)  # by which cases.csv is known, of any release
COLUMNS = ("case", "class", *SCORES, "trained_on")

Row = dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """
    Attributes:
        mean_dice: over the cases, and then over the structures. None if no mask or reference holds any structure.
            Cases that the model was trained on are left out, unless there are no others.
        cases: the rows of cases.csv, with NaN for what is undefined.
        summary: the content of summary.json.
        report: the path of report.html. Masks in memory have none, unless they are given an `output_dir`.
    """

    mean_dice: float | None
    cases: list[Row] = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    report: Path | None


class _Scored(NamedTuple):
    rows: list[Row]
    values: set[int]  # that the reference holds
    doubt: str | None  # that it is whole


def evaluate(
    masks: str | Path,
    truth: str | Path,
    output_dir: str | Path | None = None,
    labels: object = None,
    volume: object = None,
    partial: bool = False,
    tolerance: float = TOLERANCE_MM,
    figures: bool = False,
) -> Evaluation:
    """Score masks against references of the same name.

    Args:
        masks: one mask, or a folder of masks.
        truth: one reference, a folder of references, or a data set, whose test labels are taken.
        output_dir: where the tables and report.html go; by default beside the masks.
        labels: the structures to score, such as '{"left_atrium": 1}', or a preset.
        volume: which volume to take from references that hold several.
        partial: whatever is not drawn on a reference is unknown, and is not scored.
        tolerance: for surface Dice, the distance in mm within which two surfaces count as one.
        figures: also write the report's charts as PNG and PDF files.
    """
    tolerance, figures = as_number(tolerance, "tolerance", least=0), as_flag(figures, "figures")
    pairs, folder = Pairs(masks, truth, labels, volume, partial), mask_folder(masks)
    output = folder if output_dir is None else as_path(output_dir, "output_dir")
    spare_other_file(output / "cases.csv", ",".join(FIRST_COLUMNS), "evaluation")
    spare_other_file(output / "summary.json", '{\n  "cases":', "evaluation")
    batch, gallery = Batch.read(folder), Gallery()
    results, faults = _score_all(pairs, tolerance, batch, gallery)
    rows = [row for each in results.values() for row in each.rows]
    left_out = pairs.left_out({name: each.values for name, each in results.items()})
    doubts = {name: each.doubt for name, each in results.items() if each.doubt}
    scores, seen = _apart(rows, tolerance, pairs.of_training)
    summary = {**scores.summary, **left_out, "tolerance_mm": tolerance, "trained_on": seen and seen.summary}
    summary["references_that_look_partial"] = list(doubts)
    write_csv(output / "cases.csv", COLUMNS, rows)
    write_json(output / "summary.json", summary)
    groups = [scores] if seen is None or seen is scores else [scores, seen]
    table = write_summary_table(
        output, [row | {"trained_on": each.rows[0]["trained_on"]} for each in groups for row in each.table()]
    )
    settings = {"masks": as_path(masks, "masks"), "truth": as_path(truth, "truth"), "labels": pairs.structures}
    report = write_evaluation_report(
        output, scores, gallery, settings | {"volume": volume, "tolerance": tolerance}, left_out, seen, batch
    )
    if figures:
        _write_figures(output / "figures", scores)
    print(_tables(scores), *_notes(scores, seen, left_out, truth), sep="\n")
    for doubt in list(doubts.values())[:1]:
        note(doubt)
    print(f"Wrote cases.csv, {table.name}, summary.json{', figures' * figures} and {report.name} to {output}.")
    if faults:
        raise batch_failure(faults, "masks")
    return Evaluation(scores.summary["mean_dice"], rows, summary, report)


def _score_all(
    pairs: Pairs, tolerance: float, batch: Batch | None, gallery: Gallery
) -> tuple[dict[str, _Scored], list[InputError]]:
    def scored(name: str) -> _Scored:
        result, shown = _score(pairs, name, tolerance)
        if batch and "image" not in shown.scan:
            shown = shown._replace(scan=batch.scan_of(name))
        known = batch and batch.model.trained_on
        learnt = batch.model.was_trained_on(shown.scan | pairs.references[name]) if batch and known else None
        gallery.offer((bool(learnt), case_dice(result.rows)), shown)
        return result._replace(rows=[row | {"trained_on": learnt} for row in result.rows])

    return each_mask(scored, {name: f"The mask of {name}" for name in pairs.names})


def _apart(rows: list[Row], tolerance: float, of_training: bool) -> tuple[Scores, Scores | None]:
    """The scores that count, and those of the cases that the model was trained on. Without others, the two are one."""

    def scores_of(own: list[Row]) -> Scores:
        return Scores(own, summarise(own) | {"training_labels": of_training}, tolerance)

    learnt, others = [row for row in rows if row["trained_on"]], [row for row in rows if not row["trained_on"]]
    seen = scores_of(learnt) if learnt else None
    return seen if seen and not others else scores_of(others), seen


def _write_figures(folder: Path, scores: Scores) -> None:
    write_figure(folder, "dice", [scores.chart])
    for structure, chart in scores.agreement_charts.items():
        write_figure(folder, f"bland_altman.{structure}", [chart])


def _score(pairs: Pairs, name: str, tolerance: float) -> tuple[_Scored, Shown]:
    shown, values = pairs.shown(name)
    case, mask, reference, unknown = shown.scan, shown.mask, shown.reference, shown.unknown
    assert reference is not None
    if name in pairs.layered:  # segments may overlap; each is scored whole
        alone = ((pairs.read(name, each)[:2], {each: value}) for each, value in pairs.structures.items())
        rows = [score_case(name, *pair, labels, unknown, tolerance)[0] for pair, labels in alone]
    else:
        rows = score_case(name, mask, reference, pairs.structures, unknown, tolerance)
    doubt = looks_partial(case, reference) if unknown is None else None
    return _Scored(rows, values, doubt), shown


def score_case(
    name: str,
    prediction: Volume,
    truth: Volume,
    labels: Mapping[str, int],
    unknown: Volume | None = None,
    tolerance: float = TOLERANCE_MM,
) -> list[Row]:
    """A row for each structure, measured on the reference's grid, which is extended to hold all the prediction.

    With `unknown`, only what is drawn counts. The edge of a slice is no surface, so there are no distances or volumes.
    """
    grid = truth.grid
    if not grid.matches(prediction.grid) and prediction.array.any():
        grid = grid.covering(prediction.grid.cropped(bounding_box(prediction.array)))
        lost = (
            not is_cropped(truth)
            and not mask_onto(Volume(np.ones_like(prediction.array), prediction.affine), truth.grid).any()
        )
        if lost or math.prod(grid.shape) > MOST_VOXELS:
            raise InputError(
                f"The mask of {name} lies outside its reference. Check the two files' origin and orientation."
            )
    ours, theirs = mask_onto(prediction, grid), mask_onto(truth, grid)
    if unknown is not None:
        ours = ours * ~mask_onto(unknown, grid)
    spacing, kind = (grid.spacing, {}) if unknown is None else (None, {"partial": True})
    return [
        {"case": name, "class": structure, **score(ours == value, theirs == value, spacing, tolerance), **kind}
        for structure, value in labels.items()
    ]


def summarise(rows: Sequence[Row]) -> dict:
    """Means over the cases in which a metric is defined, with a count of those that have no distances."""
    classes: dict[str, dict] = {}
    for structure in dict.fromkeys(row["class"] for row in rows):
        own = [row for row in rows if row["class"] == structure]
        summaries = {key: limits_of_agreement if key.startswith("volume_error") else spread for key in SCORES}
        classes[structure] = {key: summary([row[key] for row in own]) for key, summary in summaries.items()} | {
            "missed": sum(math.isnan(row["precision"]) and not math.isnan(row["recall"]) for row in own),
            "spurious": sum(math.isnan(row["recall"]) and not math.isnan(row["precision"]) for row in own),
        }
    dice = [each["dice"]["mean"] for each in classes.values() if each["dice"]["mean"] is not None]
    summary = {"cases": len({row["case"] for row in rows}), "mean_dice": spread(dice)["mean"], "classes": classes}
    partial = list(dict.fromkeys(row["case"] for row in rows if "partial" in row))
    return summary | ({"partial_references": partial} if partial else {})


def _tables(scores: Scores) -> str:
    classes, shown = scores.summary["classes"], (*METRICS, "surface_dice")
    overlaps = [
        [name, *(number(own[key]["mean"], ".4f") for key in shown), own["missed"]] for name, own in classes.items()
    ]
    volumes = [
        [
            name,
            number(own["reference_volume_ml"]["mean"]),
            *(number(own["volume_error_ml"][key], "+.3f") for key in ("mean", "lower_limit", "upper_limit")),
            number(own["volume_error_percent"]["mean"], "+.1f"),
        ]
        for name, own in classes.items()
    ]
    titles = ["", "reference_ml", "bias_ml", "lower_limit_ml", "upper_limit_ml", "bias_percent"]
    lines = [text_table([["", *shown, "missed"], *overlaps])]
    if any(own["volume_ml"]["mean"] is not None for own in classes.values()):
        lines += ["", text_table([titles, *volumes]), ""]
        lines.append(
            f"Surface Dice has a tolerance of {scores.tolerance:g} mm. The limits of agreement are bias ± 1.96 SD."
        )
    return "\n".join(
        [*lines, f"Mean Dice over {scores.summary['cases']} cases: {number(scores.summary['mean_dice'], '.4f')}"]
    )


def _notes(scores: Scores, seen: Scores | None, left_out: Mapping[str, list], truth: object) -> list[str]:
    notes = [*scores.volume_biases, *of_partial_references(scores.summary)]
    if seen:
        notes.append(
            f"The model was trained on {len(seen.cases)} of these references, so their scores flatter it: "
            f"{listing(seen.cases)}."
        )
    if seen and seen is not scores:
        notes.append(f"They are left out above. Their own mean Dice is {number(seen.summary['mean_dice'], '.4f')}.")
    if scores.summary["training_labels"]:
        notes.append(f"{truth} has no test labels, so these are scores on its training labels.")
    return notes + [
        f"{kind.replace('_', ' ').capitalize()}: {listing(each)}." for kind, each in left_out.items() if each
    ]
