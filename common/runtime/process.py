"""Settings of the whole process. A command may change them; a library call leaves them as it found them."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace, TracebackType
from typing import Any

from .errors import users_fault

# None makes a module seem absent, which MONAI allows. Ignite only asks whether an optimiser is of this class.
UNUSED_IMPORTS: dict[str, Any] = {
    "scipy.signal": None,  # for ultrasound and 1D signals
    "matplotlib": None,  # for notebooks
    "torch.distributed.optim": SimpleNamespace(ZeroRedundancyOptimizer=type("ZeroRedundancyOptimizer", (), {})),
}

_is_ours = False


def take_over() -> None:
    """This process is one of our commands. It ends on a user's fault with the message alone, however it is wrapped."""
    global _is_ours
    _is_ours = True
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _report


def take_over_monais_command() -> None:
    """If the process is `python -m monai.bundle`, which runs a config of ours and nothing else."""
    if getattr(sys.modules["__main__"], "__package__", None) == "monai.bundle":
        take_over()


def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors, since faulting fresh pages in for each one slows a CPU. It cannot be undone."""
    if _is_ours and platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Keep the garbage collector off the many objects that importing MONAI makes. It would add half to the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def without_unused_imports() -> Iterator[None]:
    """They would add half to the time of importing MONAI, which then does without them. Others may load them."""
    hidden = {name: module for name, module in UNUSED_IMPORTS.items() if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def _report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if issubclass(kind, KeyboardInterrupt):
        print("\nStopped. Repeat the command to carry on.", file=sys.stderr)
    elif issubclass(kind, BrokenPipeError):  # as under `| head`; Python would complain again as it ends
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    elif (message := users_fault(error)) is None:
        sys.__excepthook__(kind, error, traceback)
    else:
        print(f"error: {message}", file=sys.stderr)
