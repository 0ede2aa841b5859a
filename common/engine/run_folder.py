"""The folder of one training run, which becomes a bundle when the run finishes."""

import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from ..runtime import ranks
from ..runtime.claims import claim_folder
from ..runtime.errors import InputError, listing
from ..runtime.files import read_json, write_bytes, write_json
from .weights import save_weights

FORMAT_VERSION = 1
RECORD, METRICS = "run.json", "metrics.json"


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
        """Have rank 0 hold the folder, after checking that it is new or is this very run."""
        # Ranks that do not see this file have a folder of their own by the same name, and would resume differently.
        token = self.path / f".{ranks.gather(uuid.uuid4().hex)[0]}.partial"
        with ExitStack() as held:
            with ranks.together():
                if ranks.is_first():
                    held.enter_context(self._locked())
                    held.callback(token.unlink, missing_ok=True)
                    write_bytes(token, b"")
            with ranks.together():
                if not token.exists():
                    raise InputError(f"Rank {ranks.rank()} does not share {self.path}. Use a shared file system.")
                self._check_record()
            yield

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self.install_into and (self.install_into / RECORD).exists():
            raise InputError(f"{self.install_into} is a run, and keeps its own model. Pass --output_dir.")
        with claim_folder(self.path, RECORD):
            if not (self.path / "stages").exists() and not self.finished:  # nothing has been learnt that could be lost
                write_json(self.path / RECORD, {"format_version": FORMAT_VERSION, "settings": self._identity})
                for name, content in self.files.items():  # now, so that the run can be continued from its own config
                    write_bytes(self.path / name, content)
            for draft in self.path.rglob(".*.partial"):
                draft.unlink()
            yield

    def finish(self, network: nn.Module, metrics: Mapping[str, object]) -> None:
        save_weights(self.path / "models/model.pt", network)
        if self.install_into:
            self._install(self.install_into)
        shutil.rmtree(self.cache_dir, ignore_errors=True)
        write_json(self.path / METRICS, metrics)

    @property
    def _identity(self) -> dict[str, object]:
        """Each process adds a batch to every step, so their number shapes the result too."""
        return {**self.settings} | ({"the number of processes": ranks.count()} if ranks.count() > 1 else {})

    def _check_record(self) -> None:
        record = read_json(self.path / RECORD)
        if record.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{self.path} was not made by this release. Upgrade, or choose a new --output_dir.")
        earlier, ours = record["settings"], self._identity
        if changed := [key for key in earlier | ours if earlier.get(key) != ours.get(key)]:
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
