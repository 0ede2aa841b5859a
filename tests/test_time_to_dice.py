"""The schedule that other tools get in the benchmark of Dice against time."""

import pytest

from tests.benchmarks.time_to_dice.schedule import shares_done


def run(began, deadline, step_seconds):
    now, shares = [began], []
    for share in shares_done(deadline, lambda: now[0]):
        shares.append(share)
        now[0] += step_seconds
    return shares, now[0]


def test_the_schedule_spans_what_preparation_left_and_ends_in_time():
    shares, ended = run(began=20, deadline=60, step_seconds=9)
    assert shares == pytest.approx([0, 9 / 40, 18 / 40, 27 / 40])
    assert ended == 56


@pytest.mark.parametrize("began", [0, 60, 70])
def test_a_budget_too_short_for_a_step_still_gets_one(began):
    assert run(began, deadline=60, step_seconds=100) == ([0], began + 100)
