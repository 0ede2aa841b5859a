"""From the names that a user types to config files."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from monai.bundle import ConfigParser, ConfigWorkflow

from ..bundle_files import CONFIG_SUFFIXES, SIZES, bundle_config, shipped_bundles
from ..runtime.errors import InputError, as_path, listing
from .keys import INCIDENTAL
from .opening import open_workflow, read_overlay

SET_BY_THE_VERB = {"dataset_dir": "DATA", "config_file": "--bundle and --overlays"}


@dataclass(frozen=True)
class Recipe:
    """A bundle's training config, its overlays in order, and the options that override them all."""

    bundle: str
    overlays: tuple[Path, ...]
    options: Mapping[str, Any]

    @property
    def files(self) -> list[str]:
        return [str(path) for path in (bundle_config(self.bundle, "train.yaml"), *self.overlays)]

    def with_overlays(self, names: Sequence[str]) -> "Recipe":
        """Each name is a file, one of the bundle's overlays, or several of either joined by `+`."""
        parts = [part for name in names for part in _parts(name) if part not in ("default", "none")]
        return replace(self, overlays=(*self.overlays, *map(self._find, parts)))

    @property
    def given(self) -> set[str]:
        """The ids that an option, or an overlay other than cpu.yaml, gives a value."""
        own = [path for path in self.overlays if path != bundle_config(self.bundle, "cpu.yaml")]
        settings = (*map(read_overlay, own), self.options)
        return {id.replace("#", "::") for each in settings for id in each if each[id] is not None}

    @property
    def sets_length(self) -> bool:
        return not self.given.isdisjoint({"max_steps", "minutes", "train::trainer::max_epochs"})

    def workflow(self, **options: Any) -> ConfigWorkflow:
        return open_workflow(self.files, **{**self.options, **options})

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Around opening the workflow, where MONAI fails in many ways on a broken overlay or option."""
        try:
            yield
        except InputError:
            raise
        except (AttributeError, IndexError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
            options = [f"--{key}" for key in self.options if key not in INCIDENTAL]
            names = listing([*(path.name for path in self.overlays), *options], 10)
            raise InputError(f"{self.bundle}'s config does not work with {names}: {error}") from error

    def checked_digest(self) -> str:
        """Refuse unknown options and broken overlays, and hash all that shapes a run's result."""
        with self.naming_faults():
            self.workflow()
            config = ConfigParser.load_config_files(self.files) | dict(self.options)
        settings = {key: value for key, value in config.items() if key not in INCIDENTAL}
        return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()

    def _find(self, name: str) -> Path:
        path, configs = as_path(name, "An overlay"), bundle_config(self.bundle, "train.yaml").parent
        if path.suffix in CONFIG_SUFFIXES and path.is_file():
            return path
        own = {file.stem: file for file in sorted(configs.glob("methods/*.yaml"))}
        own |= {stem: configs / f"{stem}.yaml" for stem in SIZES}
        if found := own.get(name.removeprefix("methods/").removesuffix(".yaml")):
            return found
        close = difflib.get_close_matches(name, ["default", *own], n=1)
        hint = f"Did you mean {close[0]}?" if close else f"It has default, {listing(own, len(own))}."
        raise InputError(f"{name} is neither a config file nor an overlay of {self.bundle}. {hint}")


def base_recipe(bundle: object, overlays: Sequence[str], options: Mapping[str, Any]) -> Recipe:
    found = [name for name in shipped_bundles() if str(bundle).lower() in (name, name.split("_")[0])]
    if not found:
        raise InputError(f"bundle must be {' or '.join(shipped_bundles())}, not {bundle!r}.")
    for option in options.keys() & SET_BY_THE_VERB.keys():
        raise InputError(f"This command sets --{option} itself. Use {SET_BY_THE_VERB[option]}.")
    if short := [option for option in options if len(option) == 1]:  # Fire expands none where any option is taken
        raise InputError(f"Write the option -{short[0]} in full.")
    return Recipe(found[0], (), options).with_overlays(overlays)


def method_name(method: str) -> str:
    """What stands in the table and in file names."""
    return "+".join(re.sub(r"[^\w.-]", "_", Path(part).stem).lstrip(".") for part in _parts(method))


def _parts(name: str) -> list[str]:
    return [name] if Path(name).expanduser().is_file() else name.split("+")
