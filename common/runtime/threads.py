"""Work on several files at once. Decompression and array arithmetic release the interpreter lock."""

import ast
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import wraps
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8  # each holds a whole scan


def thread_count() -> int:
    return min(MOST_THREADS, os.cpu_count() or 1)


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result, None, None]:
    """The results in order, with at most `threads` more under way. `items` is read in the caller's thread."""
    with ThreadPoolExecutor(threads) as pool:
        under_way: deque[Future[Result]] = deque()
        for item in items:
            under_way.append(pool.submit(function, item))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()


def one_at_a_time(function: Callable[..., Result]) -> Callable[..., Result]:
    lock = threading.RLock()

    @wraps(function)
    def locked(*args: Any, **options: Any) -> Result:
        with lock:
            return function(*args, **options)

    return locked


# These Pythons raise a SystemError now and then if two threads parse at once (CPython's issue 106905).
# NumPy parses the header of every array that it reads, and MONAI every expression of a config.
if sys.version_info < (3, 11, 8):
    ast.parse = one_at_a_time(ast.parse)
