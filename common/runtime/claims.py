"""Taking a folder for one process's work."""

from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from .errors import InputError

LOCK = ".lock"


def claim_folder(folder: Path, record: str) -> AcquireReturnProxy:
    """Lock a folder that is new, empty, or marked by the file `record` as earlier work of the same kind."""
    others = [path for path in folder.glob("*") if not path.name.startswith(".")]
    if folder.is_file() or (others and not (folder / record).exists()):
        raise InputError(f"{folder} is in use for something else. Choose a new or empty --output_dir.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another process is training in {folder}.") from error
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
