"""What the check and the plan of a run find in each case, kept in the cache so that the next run need not read it."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError, attempt
from ..runtime.files import file_digest, read_json, write_json
from .cases import Case, case_digest, files_of

FOLDER = "findings"


@dataclass
class Memory:
    cache_dir: Path | None
    unsaved: dict[str, Any] = field(default_factory=dict)


_memory: Memory | None = None


def remember(cache_dir: Path | None) -> None:
    """From now until `forget`, starting from what earlier runs left in `cache_dir`."""
    global _memory
    _memory = Memory(cache_dir)


def forget() -> None:
    global _memory
    _memory = None


def recalled(work: Callable[..., Any], case: Case, *options: Any, keep: Callable[[Any], bool] = lambda _: True) -> Any:
    """`work(case, *options)` as JSON has it, with a dataclass as its fields.

    Args:
        keep: whether a result may be remembered. A failure must not be, for its cause may lie outside the files.
    """
    memory = _memory
    name = attempt(lambda case: _name(work, case, options), case, work) if memory else None
    if memory is None or not isinstance(name, str):  # `work` says what is wrong with a file that cannot be hashed
        return _as_json(work(case, *options))
    if memory.cache_dir:
        with suppress(InputError):  # absent or damaged
            return read_json(memory.cache_dir / FOLDER / name)
    if keep(found := _as_json(work(case, *options))):
        memory.unsaved[name] = found
    return found


def save_findings(cache_dir: Path) -> None:
    """Apart from finding them, because the check comes before a run may write to its folder."""
    unsaved = _memory.unsaved if _memory else {}
    with suppress(KeyError, InputError):  # none is left, or a full cache is read-only
        while True:
            name, found = unsaved.popitem()
            write_json(cache_dir / FOLDER / name, found)


def _name(work: Callable[..., Any], case: Case, options: tuple) -> str:
    """A hash of all that a result depends on. Paths count, since findings name files and files name structures."""
    parts = (_code_digest(), work.__name__, case, files_of(case), case_digest(case), options)
    return f"{hashlib.sha256(repr(parts).encode()).hexdigest()[:32]}.json"


@cache
def _code_digest() -> list[str]:
    return list(map(file_digest, sorted(Path(__file__).parent.rglob("[!.]*.py"))))


def _as_json(value: object) -> Any:
    return json.loads(json.dumps(value, default=asdict))
