"""Minutes become steps. A made-up pace stands in for the machine's, so that no test depends on its speed."""

import json

import pytest
from ignite.engine import Events

from common.engine import pace
from common.engine.events import StageEvents
from common.engine.pace import Pace, in_words
from tests.helpers import BUNDLES, ERANET, STAMP, refusal, same_weights, train, workflow


@pytest.fixture
def step_takes(monkeypatch):
    """The trials still run, since they must leave no trace."""
    trial = pace._time_step
    monkeypatch.setattr(pace, "_time_pass", lambda *_: 0)
    return lambda seconds: monkeypatch.setattr(pace, "_time_step", lambda run, *_: (trial(run, 1, 0), seconds)[1])


def test_the_steps_fill_the_time_that_labelling_and_scoring_leave(datasets, tmp_path):
    stages = workflow(STAMP, datasets[STAMP], tmp_path, "cpu.yaml").trainer.stages  # one step in four pretrains
    timed = Pace(stages, [0.1, 0.5], [0, 0.1], 5, 100)
    assert timed.steps_in(820) == pytest.approx(2000, abs=3) and timed.steps_in(1) == 2
    assert [timed.within(seconds).undrawn for seconds in (1, 20.1, 600)] == [8, 40, 100]
    assert list(map(in_words, (20, 70, 600, 9000))) == [
        "under a minute",
        "about 1 minute",
        "about 10 minutes",
        "about 2.5 hours",
    ]


@pytest.mark.parametrize("bundle", BUNDLES)
def test_minutes_are_stored_as_steps_so_that_a_run_resumes_and_repeats_exactly(datasets, tmp_path, step_takes, bundle):
    arguments, options = (bundle, datasets[bundle], tmp_path / "timed"), {"train#trainer#checkpoint_seconds": 0}
    step_takes(29_000)
    trainer = workflow(*arguments, minutes=10_000, **options).trainer
    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=9), lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trainer.run()
    step_takes(1)
    assert "differs in minutes" in refusal(train, *arguments, minutes=5)
    assert "differs in max_steps" in refusal(train, *arguments)
    run = train(*arguments, minutes=10_000)
    config = json.loads((run / "configs/train.json").read_text())
    assert (config["minutes"], config["max_steps"], json.loads((run / "metrics.json").read_text())["steps"]) == (
        None,
        20,
        20,
    )
    assert same_weights(run, train(bundle, datasets[bundle], tmp_path / "counted", max_steps=20))


def test_a_short_run_labels_only_the_scans_it_has_time_for_and_keeps_to_them_when_it_resumes(
    datasets, tmp_path, step_takes, monkeypatch, capsys
):
    arguments = ERANET, datasets[ERANET], tmp_path
    step_takes(10_000)
    monkeypatch.setattr(pace, "_time_pass", lambda *_: 14_000)
    monkeypatch.setattr(pace, "LEAST_UNDRAWN", 1)
    trainer = workflow(*arguments, minutes=10_000).trainer
    trainer.add_event_handler(StageEvents.STAGE_COMPLETED, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trainer.run()
    assert "time to learn from 1 of the" in capsys.readouterr().out
    monkeypatch.setattr(pace, "_time_pass", lambda *_: 0)
    run = train(*arguments, minutes=10_000)
    assert len(list(run.glob("stages/relabel/*.npz"))) == 1 < len(trainer.unlabeled_dataset)
    assert json.loads((run / "configs/metadata.json").read_text())["training_scans"]["unlabeled"] == 1


def test_a_long_run_on_a_cpu_says_so_and_how_to_shorten_it_before_its_first_step(
    datasets, tmp_path, step_takes, capsys
):
    step_takes(1.8)
    trainer = workflow(STAMP, datasets[STAMP], tmp_path, max_steps=8000).trainer
    trainer.add_event_handler(Events.ITERATION_STARTED, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trainer.run()
    said = capsys.readouterr().out
    assert all(
        words in said
        for words in ("Device: CPU", "Patch: 32 x 32 x 32", "random weights", "about 4 hours", "--minutes 10")
    )
    assert trainer.seconds_left == pytest.approx(4 * 3600)


@pytest.mark.parametrize("minutes", [0, -1, "ten", True, float("nan")])
def test_minutes_that_are_no_time_are_refused(datasets, tmp_path, minutes):
    assert "minutes must be" in refusal(train, STAMP, datasets[STAMP], tmp_path, minutes=minutes)
