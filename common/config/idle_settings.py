"""Refusing the settings that would have no effect."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from ..bundle_files import CONFIG_SUFFIXES, SIZES
from ..runtime.errors import InputError
from .keys import ENTRY_POINTS, FROM_THE_DATA
from .references import references, referred

ROOTS = ("training", "initialize", "finalize", "train", "validate", "dataset_dir", "device")
SIZED = (*SIZES, "starter")

Config = Mapping[str, Any]


def refuse_idle(ids: Sequence[str]) -> None:
    if ids:
        raise InputError(f"{ids[0].replace('::', '#')} would have no effect: no stage of this run uses that part.")


def refuse_fixed(config: Mapping[str, Any], declared: Mapping[str, Any]) -> None:
    """A finished run's config may have a fixed value where its recipe had an option."""
    used = {*referred(declared), *referred(config), *ENTRY_POINTS}
    for option in (key for key, default in declared.items() if config.get(key, default) != default):
        if option not in used:
            raise InputError(f"--{option} would have no effect: nothing in this config refers to it.")
        if option == "patch_voxels" and all(declared[key] and config[key] for key in FROM_THE_DATA):
            raise InputError(
                "--patch_voxels would have no effect: this config has its model's spacing and patch size. "
                "Give --patch_size instead, or add --patch_size None to take the patch from the data."
            )


def idle_settings(config: Config, declared: Config, folder: Path) -> list[str]:
    """The ids that differ from the `declared` config's, and that nothing which runs refers to."""
    reached = _reached(config)
    changed = [id for key in declared for id in _differences(config.get(key), declared[key], key)]
    idle = [id for id in changed if not any(_within(id, other) or _within(other, id) for other in reached)]
    excused = list(_of_any_recipe(folder)) if idle else []
    return [
        id
        for id in idle
        if not any(_within(id, other) and _same(_at(config, other), value) for other, value in excused)
    ]


def _of_any_recipe(folder: Path) -> Iterator[tuple[str, Any]]:
    """A size or a baseline sets its values for whichever stages there are. An ablation's must act."""
    for path in (*folder.glob("*.*"), *folder.glob("methods/*.*")):
        if path.suffix in CONFIG_SUFFIXES and (path.stem in SIZED or path.parent != folder):
            overlay = ConfigParser.load_config_file(path)
            if path.stem in SIZED or "stages" in overlay:
                yield from overlay.items()


def _reached(config: Config) -> set[str]:
    reached: set[str] = set()
    waiting = list(ROOTS)
    while waiting:
        if (id := waiting.pop()) not in reached:
            reached.add(id)
            waiting += references(_at(config, id))
    return reached


def _differences(ours: Any, declared: Any, id: str) -> Iterator[str]:
    if isinstance(ours, Mapping) and isinstance(declared, Mapping):
        for key in ours:
            yield from _differences(ours[key], declared.get(key), f"{id}::{key}")
    elif not _same(ours, declared):
        yield id


def _at(config: Any, id: str) -> Any:
    for key in id.split("::"):
        config = (
            config[int(key)] if isinstance(config, list) else config.get(key) if isinstance(config, Mapping) else None
        )
    return config


def _same(first: Any, second: Any) -> bool:
    return repr(first).replace("#", "::") == repr(second).replace("#", "::")


def _within(id: str, other: str) -> bool:
    return f"{id}::".startswith(f"{other}::")
