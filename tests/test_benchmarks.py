"""That the benchmarks run and reckon rightly. No figure is asserted."""

import json

import numpy as np
import pytest
import torch

from common.workflows.evaluation import evaluate
from common.workflows.prediction import predict
from tests.benchmarks import __main__ as benchmarks
from tests.benchmarks.baseline import prediction as baseline
from tests.benchmarks.bench import Bench
from tests.helpers import BUNDLES


def test_a_failing_entry_stops_no_other_and_fails_the_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(benchmarks.ENTRIES, "stamp_step", lambda bench: 1 / 0)
    monkeypatch.setattr(
        Bench, "measure", lambda bench, function, *args, **options: function(bench, *args, **options) | {"peak_mb": 1}
    )
    output = tmp_path / "bench.json"
    options = ["--toy", "--device", "cpu", "--output", str(output)]
    assert benchmarks.main(["stamp_step", "equal_dice", "eranet_step", *options]) == 1
    failed, skipped, timed = json.loads(output.read_text())
    assert "ZeroDivisionError" in failed["error"] and "--run" in skipped["skipped"]
    assert timed["name"] == "eranet_step" and timed["seconds"] > 0 and timed["baseline_seconds"] > 0
    assert f"{timed['baseline_seconds'] / timed['seconds']:.2f}x" in (printed := capsys.readouterr().out)
    table = (tmp_path / "bench.txt").read_text().splitlines()
    assert len(table) == 2 + 3 and set(table) <= set(printed.splitlines())


@pytest.mark.parametrize("bundle", BUNDLES)
def test_the_baselines_masks_are_about_as_good_as_ours(runs, datasets, tmp_path, bundle):
    baseline.own_network(Bench("cpu", tmp_path), runs[bundle], datasets[bundle], tmp_path / "theirs")
    predict(runs[bundle], datasets[bundle], tmp_path / "ours")
    ours, theirs = (evaluate(tmp_path / side, datasets[bundle]).mean_dice for side in ("ours", "theirs"))
    assert theirs > ours - 0.05 > 0.15


def test_windows_that_were_not_run_count_at_the_median_of_those_that_were(monkeypatch):
    clock = iter(np.cumsum([0, 9, 0, 2, 0, 2]))  # a slow first call, then two of two seconds
    monkeypatch.setattr(baseline, "now", lambda device: next(clock))
    rationed = baseline.Rationed(torch.neg, "cpu", seconds=3)
    for _ in range(10):
        rationed(torch.ones(1))
    assert rationed.complete({"seconds": 13 + 1}) == {"seconds": 10 * 2 + 1, "share_timed": 0.3}
