"""A folder of versioned zips, with the index that MONAI's model zoo keeps."""

import hashlib
import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..runtime.claims import lock_folder
from ..runtime.errors import InputError
from ..runtime.files import file_digest, read_json, write_bytes, write_json

INDEX = "model_info.json"
VERSION = re.compile(r"(?:(?:0|[1-9][0-9]{0,5})\.){2}(?:0|[1-9][0-9]{0,5})")


@dataclass
class Shelf:
    """The versions of one bundle in a zoo."""

    zoo: Path
    name: str
    index: dict[str, Any]

    def archive(self, version: str) -> Path:
        return self.zoo / f"{self.name}_v{version}.zip"

    def entry(self, version: str) -> dict[str, str]:
        return self.index.get(self.archive(version).stem, {})

    @property
    def versions(self) -> list[str]:
        """Oldest first. A version stays taken if either its zip or its entry is left."""
        stems = {*self.index, *(path.stem for path in self.zoo.glob("*.zip"))}
        prefix = f"{self.name}_v"
        return sorted(
            filter(VERSION.fullmatch, (stem.removeprefix(prefix) for stem in stems if stem.startswith(prefix))),
            key=numbers_of,
        )

    def is_free_for(self, version: str, content: bytes) -> bool:
        """Whether the version is unused, or was used for these very bytes."""
        published = {self.entry(version).get("checksum")}
        if self.archive(version).exists():
            published.add(file_digest(self.archive(version)))
        return published <= {None, hashlib.sha256(content).hexdigest()}

    def add(self, version: str, content: bytes, changes: str, base_url: str | None) -> Path:
        path, checksum = self.archive(version), hashlib.sha256(content).hexdigest()
        write_bytes(path, content)
        write_bytes(path.with_name(f"{path.name}.sha256"), f"{checksum}  {path.name}\n".encode())
        source = f"{base_url.rstrip('/')}/{path.name}" if base_url else self.entry(version).get("source", path.name)
        self.index[path.stem] = {"checksum": checksum, "hash_type": "sha256", "source": source, "changes": changes}
        write_json(self.zoo / INDEX, self.index)
        return path


@contextmanager
def open_shelf(zoo: Path, name: str) -> Iterator[Shelf]:
    """Held for one process at a time, so that none loses another's entry or takes its version."""
    with lock_folder(zoo, wait=True):
        index = read_json(zoo / INDEX) if (zoo / INDEX).exists() else {}
        if not isinstance(index, dict) or not all(isinstance(e, dict) and "checksum" in e for e in index.values()):
            raise InputError(f"{zoo / INDEX} is not a zoo's index. Choose another --output_dir.")
        yield Shelf(zoo, name, index)


def numbers_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def next_version(version: str) -> str:
    major, minor, patch = numbers_of(version)
    return f"{major}.{minor}.{patch + 1}"


def zipped(folder: str, files: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes: the archive holds no time and no owner."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(f"{folder}/{name}")
            member.create_system, member.external_attr = 3, 0o100644 << 16  # a plain Unix file
            # Deflating weights takes seconds, and saves under a tenth.
            archive.writestr(member, files[name], zipfile.ZIP_STORED if name.endswith(".pt") else zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
