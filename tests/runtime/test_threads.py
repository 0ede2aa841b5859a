import gc
import sys
import threading

import numpy as np
import pytest
from monai.bundle import ConfigParser

from common.runtime.files import read_array, write_arrays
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


@pytest.mark.parametrize("interrupted", ["array", "config"])
def test_a_thread_may_read_an_array_while_another_is_parsing(interrupted, tmp_path):
    write_arrays(tmp_path / "a.npz", {"a": np.arange(3)})
    parsers = {
        "array": lambda: read_array(tmp_path / "a.npz", "a").tolist(),
        "config": lambda: ConfigParser({"a": "$[0, 1, 2]"}).get_parsed_content("a"),
    }
    results = []
    other = threading.Thread(target=lambda: results.append(parsers["array"]()))

    def give_way(*_):  # as a finaliser can, when garbage is collected in the middle of a parse
        if (
            sys._getframe(1).f_code.co_name == "parse"
            and sys._getframe(1).f_globals["__name__"] == "ast"
            and not other.ident
        ):
            other.start()
            other.join(0.2)

    thresholds = gc.get_threshold()
    gc.callbacks.append(give_way)
    gc.set_threshold(1, 10**6, 10**6)
    try:
        results.append(parsers[interrupted]())
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(give_way)
    other.join()
    assert results == [[0, 1, 2]] * 2
