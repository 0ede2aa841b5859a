import csv

import pytest

from common.reports.comparison import DISTANCES, FORMAT_VERSION, RECORD, write_comparison
from common.runtime.files import write_json
from tests.helpers import STAMP

BASE = [0.6, 0.7, 0.8, 0.9]


def begin(folder, score_on="test", folds=1):
    settings = {"bundle": STAMP, "overlays": [], "score_on": score_on, "folds": folds}
    write_json(folder / RECORD, {"format_version": FORMAT_VERSION, "settings": settings})


def finish(folder, method, seed, dice, patients="abcd", fold=0, count=2):
    scores = [
        {"case": f"{patient}{index * (patients.count(patient) > 1)}", "patient": patient, "class": "atrium"}
        | {"dice": value, "jaccard": value, "recall": value, "precision": value or None}
        | dict.fromkeys(DISTANCES, 2.0 if value else None)
        for index, (patient, value) in enumerate(zip(patients, dice, strict=True))
    ]
    facts = {"method": method, "count": count, "fold": fold, "seed": seed, "labeled": count, "unlabeled": 5}
    spent = {"device": "CPU", "jobs": 1, "seconds": 90}
    write_json(folder / f"scores/{method}-{count}-{fold}-{seed}.json", facts | spent | {"scores": scores})


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([0.02, 0.021, 0.022], ": the unlabelled scans helped."),
        ([-0.02, -0.021, -0.022], "did not help; they made it worse"),
        ([-0.001, 0, 0.001], "did not help, or by under half a point"),
        ([0.05, 0.001, 0.03], "cannot tell whether"),  # every patient gains, but that may be the seeds' luck
        ([0.05], "cannot tell from one seed"),
    ],
)
def test_the_verdict_is_in_plain_words(tmp_path, gains, verdict):
    begin(tmp_path)
    for seed, gain in enumerate(gains):
        finish(tmp_path, "labels_only", seed, BASE)
        finish(tmp_path, "default", seed, [dice + gain for dice in BASE])
    write_comparison(tmp_path)
    assert verdict in (tmp_path / "table.md").read_text()


def test_a_patient_counts_once_and_a_miss_has_no_distance(tmp_path):
    begin(tmp_path)
    finish(tmp_path, "labels_only", 0, [0.5, 0.5, 0.5, 0], patients="aaab")
    finish(tmp_path, "default", 0, [0.5, 0.5, 0.5, 0.4], patients="aaab")
    finish(tmp_path, "default", 1, [0.5, 0.5, 0.5, 0.8], patients="aaab")  # without a partner
    write_comparison(tmp_path)
    theirs, ours = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert (theirs["missed"], theirs["hd95_mm"], theirs["gain"], theirs["minutes"]) == ("1", "2.0", "", "1.5")
    assert [float(ours[key]) for key in ("dice", "dice_sd", "gain")] == pytest.approx([0.525, 0.1 / 2**0.5, 0.2])


def test_a_seed_counts_once_all_its_folds_are_in(tmp_path):
    begin(tmp_path, "folds", folds=2)
    for seed, fold, patients in ((0, 0, "ab"), (0, 1, "cd"), (1, 0, "ab")):
        finish(tmp_path, "default", seed, [0.5, 0.5], patients, fold)
    (row,) = write_comparison(tmp_path)
    assert (row["seeds"], row["scans"]) == (1, 4)


def test_hidden_scans_are_those_that_no_run_saw(tmp_path):
    begin(tmp_path, "hidden")
    finish(tmp_path, "default", 0, BASE, count=1)
    finish(tmp_path, "default", 0, BASE[2:], "cd", count=3)
    assert [row["dice"] for row in write_comparison(tmp_path)] == pytest.approx([0.85, 0.85])
    assert "not test scores" in (tmp_path / "table.md").read_text()
