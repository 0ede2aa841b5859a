"""The folder of one training run, which becomes a bundle when the run finishes."""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from torch import nn

from ..runtime.errors import InputError, listing
from ..runtime.files import read_json, write_bytes, write_json
from .weights import save_weights

FORMAT_VERSION = 1
RECORD, LOCK, METRICS = "run.json", ".lock", "metrics.json"


@dataclass(frozen=True)
class RunFolder:
    """
    Attributes:
        settings: everything that shapes the result. A folder is only ever continued with the same.
        files: the content of the bundle's other files, by relative path.
        install_into: a bundle that also gets the result, keeping its earlier weights.
    """

    path: Path
    settings: Mapping[str, object]
    files: Mapping[str, bytes]
    install_into: Path | None = None

    @property
    def cache_dir(self) -> Path:
        return self.path / "cache"

    @property
    def finished(self) -> bool:
        return (self.path / METRICS).exists()

    def stage_dir(self, name: str) -> Path:
        return self.path / "stages" / name

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this process, after checking that it is new or is this very run."""
        if self.install_into and (self.install_into / RECORD).exists():
            raise InputError(f"{self.install_into} is a run, and keeps its own model. Pass --output_dir.")
        others = [path for path in self.path.glob("*") if not path.name.startswith(".")]
        if self.path.is_file() or (others and not (self.path / RECORD).exists()):
            raise InputError(f"{self.path} is in use for something else. Choose a new or empty --output_dir.")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / LOCK).acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"Another process is training in {self.path}.") from error
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        with lock:
            if not (self.path / "stages").exists() and not self.finished:  # nothing has been learnt that could be lost
                write_json(self.path / RECORD, {"format_version": FORMAT_VERSION, "settings": self.settings})
                for name, content in self.files.items():  # now, so that the run can be continued from its own config
                    write_bytes(self.path / name, content)
            self._check_record()
            for draft in self.path.rglob(".*.partial"):
                draft.unlink()
            yield

    def finish(self, network: nn.Module, metrics: Mapping[str, object]) -> None:
        save_weights(self.path / "models/model.pt", network)
        if self.install_into:
            self._install(self.install_into)
        shutil.rmtree(self.cache_dir, ignore_errors=True)
        write_json(self.path / METRICS, metrics)

    def _check_record(self) -> None:
        record = read_json(self.path / RECORD)
        if record.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{self.path} was not made by this release. Upgrade, or choose a new --output_dir.")
        earlier = record["settings"]
        if changed := [key for key in {**earlier, **self.settings} if earlier.get(key) != self.settings.get(key)]:
            raise InputError(
                f"{self.path} holds a run that differs in {listing(changed)}. "
                "Repeat its command to continue it, or choose a new --output_dir."
            )

    def _install(self, bundle: Path) -> None:
        stamp = time.strftime("%Y%m%d_%H%M%S")
        names = ("configs/inference.json", "models/model.pt")
        for earlier in (bundle / name for name in names):
            if earlier.exists():
                write_bytes(bundle / "models" / f"{earlier.stem}_{stamp}{earlier.suffix}", earlier.read_bytes())
        for name in names:
            write_bytes(bundle / name, (self.path / name).read_bytes())
