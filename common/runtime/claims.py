"""Taking a folder for one process's work."""

from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from .errors import InputError

LOCK = ".lock"


def claim_folder(folder: Path, record: str) -> AcquireReturnProxy:
    check_folder(folder, record)
    return lock_folder(folder)


def check_folder(folder: Path, record: str) -> None:
    """Refuse a folder unless it is new, empty, or marked by the file `record` as earlier work of the same kind."""
    if folder.is_file() or (any(folder.glob("[!.]*")) and not (folder / record).exists()):
        raise InputError(f"{folder} is in use for something else. Choose a new or empty --output_dir.")


def lock_folder(folder: Path, wait: bool = False) -> AcquireReturnProxy:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / LOCK).acquire(blocking=wait)
    except Timeout as error:
        raise InputError(f"Another process is working in {folder}.") from error
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
