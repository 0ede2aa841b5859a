"""Decoding a file once, though a run's check, plan and preprocessing all read it, or a prediction and its report."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from .cases import Case, case_digest
from .remembered import forget, remember

MOST_BYTES = 2**30  # further files are decoded each time

_lock = threading.Lock()
_kept: dict[tuple[str, ...], np.ndarray] | None = None


@contextmanager
def first_use(cache_dir: Path | None = None) -> Iterator[None]:
    """Keep voxels and findings until the end of a `last_use`, unless this block fails."""
    global _kept
    _kept = {}
    remember(cache_dir)
    try:
        yield
    except BaseException:
        _drop()
        raise


@contextmanager
def last_use() -> Iterator[None]:
    try:
        yield
    finally:
        _drop()


def decoded(case: Case, role: str, decode: Callable[[], np.ndarray]) -> np.ndarray:
    """The voxels of the case's image or label. They are known by path and content, so they cannot be stale."""
    if (kept := _kept) is None:
        return decode()
    key = str(case[role]), role, case_digest({key: case[key] for key in (role, "volume") if key in case})
    if key in kept:
        return kept[key].copy("K")
    voxels = decode()
    with _lock:
        if voxels.nbytes + sum(each.nbytes for each in kept.values()) <= MOST_BYTES:
            kept[key] = voxels.copy("K")
    return voxels


def _drop() -> None:
    global _kept
    _kept = None
    forget()
