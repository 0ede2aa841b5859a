import threading

import pytest

from common.runtime.threads import map_ahead


def test_map_ahead_keeps_the_order_and_reads_only_so_far_ahead():
    taken = []
    results = map_ahead(lambda item: -item, (taken.append(item) or item for item in range(20)), 3)
    for index, result in enumerate(results):
        assert result == -index
        assert len(taken) == min(20, index + 4)


def test_map_ahead_works_on_several_items_at_once():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(map_ahead(lambda _: meeting.wait(), range(3), 3)) == [0, 1, 2]


def test_an_error_comes_in_its_turn():
    results = map_ahead(lambda item: 1 / item, [1, 0, 2], 2)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)
