"""The processes of one torchrun job. A process started in any other way is rank 0 of 1, and waits for no one."""

import atexit
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from .errors import InputError
from .threads import map_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

LONGEST_WAIT = timedelta(days=1)  # for a rank that is still at work; one that has died is noticed at once


def launched() -> bool:
    """Whether torchrun started this process. Clusters set `RANK` and `WORLD_SIZE` for unrelated commands too."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def rank() -> int:
    return _from_torchrun("RANK", 0)


def count() -> int:
    return _from_torchrun("WORLD_SIZE", 1)


def local_rank() -> int:
    return _from_torchrun("LOCAL_RANK", 0)


def local_count() -> int:
    """How many ranks share this machine."""
    return _from_torchrun("LOCAL_WORLD_SIZE", 1)


def is_first() -> bool:
    return rank() == 0


def share(items: Sequence[Item]) -> Sequence[Item]:
    """This rank's part of a list that all ranks have. It may be empty."""
    return items[rank() :: count()]


def join() -> None:
    """Connect the ranks' hosts, unless they are connected already."""
    from torch import distributed

    if launched() and not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=LONGEST_WAIT)
        atexit.register(_leave)


def gather(value: Item) -> list[Item]:
    """Every rank's small `value`, in rank order. All ranks must call it, and each waits for the others."""
    if not launched():
        return [value]
    from torch import distributed

    join()
    values: list[Any] = [None] * count()
    distributed.all_gather_object(values, value)
    return values


@contextmanager
def together() -> Iterator[None]:
    """Wait for all ranks to end a block in which none calls `gather`. One rank's `InputError` is raised on all."""
    try:
        yield
    except InputError as error:
        gather(str(error))
        raise
    if faults := [fault for fault in gather(None) if fault]:
        raise InputError(faults[0])


def map_shared(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """As `map_threads`, but each rank does a share of the work, and all get all the results."""
    if len(set(gather(len(items)))) > 1:
        raise InputError("The ranks were given different scans. Give all the same command and the same data.")
    with together():
        own = map_threads(function, share(items))
    parts = gather(own)
    return [parts[index % len(parts)][index // len(parts)] for index in range(len(items))]


def _leave() -> None:
    from torch import distributed

    if hasattr(sys, "last_value"):  # an uncaught exception: NCCL's orderly end would wait for ranks that wait for us
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _from_torchrun(name: str, alone: int) -> int:
    return int(os.environ[name]) if launched() else alone


def say(text: str) -> None:
    """Once, however many ranks there are."""
    if is_first():
        print(text, flush=True)
