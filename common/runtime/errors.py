"""Faults that the user can fix, and the checks on typed values that raise them."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType


class InputError(ValueError):
    """Bad data or a bad option. The message names the cause and the fix."""


def report_input_errors_briefly() -> None:
    """End the program on an `InputError` with its message alone, however deeply MONAI has wrapped it."""
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _report


def _report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    cause: BaseException | None = error
    # By name, for a packaged bundle raises its own copy of the class.
    while cause is not None and type(cause).__name__ != InputError.__name__:
        if str(cause).startswith("Failed to instantiate") and "unexpected keyword argument" in str(cause.__cause__):
            cause = InputError(f"Unknown option in the config: {cause.__cause__}.")
        else:
            cause = cause.__cause__
    if cause is None:
        sys.__excepthook__(kind, error, traceback)
    else:
        print(f"error: {cause}", file=sys.stderr)


def as_path(value: object, option: str) -> Path:
    if value is None or value is True or value == "":
        raise InputError(f"{option} needs a path.")
    if isinstance(value, str):
        value = value.replace("::", "#")  # MONAI's parser rewrites '#' in every string
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{option} was read as {value!r}, not as a path. Put ./ in front of it.")
    return Path(value).expanduser().absolute()


def as_count(value: object, option: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1 or value < least:
        raise InputError(f"{option} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def as_flag(value: object, option: str) -> bool:
    """Fire reads `false` as text, which Python would take for true."""
    if str(value).lower() not in ("true", "false", "1", "0"):
        raise InputError(f"{option} must be True or False, not {value!r}.")
    return str(value).lower() in ("true", "1")


def listing(names: Iterable[object], most: int = 5) -> str:
    """`a, b, c and 4 more`, for messages."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
