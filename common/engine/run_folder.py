"""The folder of one training run, which becomes a bundle when the run finishes."""

import json
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import nn

from ..run import FORMAT_VERSION, INFERENCE, METADATA, METRICS, MODEL, RECORD, TRAINING, Run
from ..runtime import ranks
from ..runtime.claims import claim_folder, is_marked
from ..runtime.errors import InputError, listing
from ..runtime.files import write_bytes, write_json
from .weights import save_weights


@dataclass(frozen=True)
class RunFolder:
    """
    Attributes:
        settings: everything that shapes the result. A folder is only ever continued with the same.
        files: the content of the bundle's other files, by relative path.
        install_into: a bundle that also gets the result, keeping its earlier weights.
        origin: where the first weights come from, in words.
        minutes: to spend, counted from `began`. They become the `max_steps` of the settings and of the config.
        most_undrawn: how many unlabelled scans those minutes leave the time to label, if not all.
    """

    path: Path
    settings: Mapping[str, Any]
    files: Mapping[str, bytes]
    install_into: Path | None = None
    origin: str = "random weights"
    minutes: float | None = None
    began: float = field(default_factory=time.monotonic)
    most_undrawn: int | None = None

    @property
    def run(self) -> Run:
        return Run(self.path)

    @property
    def cache_dir(self) -> Path:
        return self.path / "cache"

    def stage_dir(self, name: str) -> Path:
        return self.run.stage_dir(name)

    @property
    def earlier_steps(self) -> int | None:
        """What the same `minutes` became when the run was begun."""
        if self.minutes is None or not self.run.is_begun or not is_marked(self.path, RECORD):
            return None
        record = self.run.record
        return record["settings"]["max_steps"] if record.get("minutes") == self.minutes else None

    @property
    def earlier_undrawn(self) -> int | None:
        return self.run.record.get("most_undrawn") if self.run.is_begun else None

    def with_steps(self, steps: int) -> "RunFolder":
        config = json.dumps(json.loads(self.files[TRAINING]) | {"max_steps": steps}, indent=2).encode()
        return replace(self, settings={**self.settings, "max_steps": steps}, files={**self.files, TRAINING: config})

    def with_undrawn(self, most: int, unlabeled: int) -> "RunFolder":
        """`unlabeled` of them have no label at all, which is what a model's card counts."""
        metadata = json.loads(self.files[METADATA])
        metadata["training_scans"]["unlabeled"] = unlabeled
        return replace(self, most_undrawn=most, files={**self.files, METADATA: json.dumps(metadata, indent=2).encode()})

    def lay_out(self) -> None:
        """Write the record and the configs, so that the run can be continued from its own."""
        record = {"format_version": FORMAT_VERSION, "settings": self._identity}
        of_time = {"minutes": self.minutes, "most_undrawn": self.most_undrawn}
        write_json(self.path / RECORD, record | {key: value for key, value in of_time.items() if value})
        for name, content in self.files.items():
            write_bytes(self.path / name, content)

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
            if not self.run.is_begun:
                self.lay_out()
            for draft in self.path.rglob(".*.partial"):
                draft.unlink()
            yield

    def finish(self, network: nn.Module, metrics: Mapping[str, object]) -> None:
        save_weights(self.run.weights, network)
        if self.install_into:
            self._install(self.install_into)
        shutil.rmtree(self.cache_dir, ignore_errors=True)
        write_json(self.path / METRICS, metrics)

    @property
    def _identity(self) -> dict[str, object]:
        """Each process adds a batch to every step, so their number shapes the result too."""
        return {**self.settings} | ({"the number of processes": ranks.count()} if ranks.count() > 1 else {})

    def _check_record(self) -> None:
        record, ours = self.run.record, self._identity
        changed = [key for key in record["settings"] | ours if record["settings"].get(key) != ours.get(key)]
        if self.minutes not in (None, record.get("minutes")):
            changed = ["minutes", *(key for key in changed if key != "max_steps")]
        if changed:
            raise InputError(
                f"{self.path} holds a run that differs in {listing(changed)}. "
                "Repeat its command to continue it, or choose a new --output_dir. If the bundle has changed since, "
                f"continue it by its own config, {self.path / TRAINING}."
            )

    def _install(self, bundle: Path) -> None:
        stamp = time.strftime("%Y%m%d_%H%M%S")
        names = (INFERENCE, MODEL)
        for earlier in (bundle / name for name in names):
            if earlier.exists():
                write_bytes(bundle / "models" / f"{earlier.stem}_{stamp}{earlier.suffix}", earlier.read_bytes())
        for name in names:
            write_bytes(bundle / name, (self.path / name).read_bytes())
