"""What is to be packaged: a finished run, or a recipe without weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from ..bundle_files import MODEL, model_folder, shipped_bundles, starters
from ..engine.run_folder import FORMAT_VERSION, METRICS, RECORD
from ..runtime.errors import InputError, listing
from ..runtime.files import file_digest, read_json
from ..workflows.config import find_config, read_config
from ..workflows.run_bundle import MULTI_GPU, find_method_page

LOGGING = "configs/logging.conf"
WORKFLOWS = ("train", "inference", "evaluate")

Config = dict[str, Any]


@dataclass(frozen=True)
class Source:
    """
    Attributes:
        recipe: the shipped bundle that it derives from, which has the defaults and what an older run lacks.
        configs: by their path in `configs`, without a suffix.
        metrics: of the run; None for a recipe.
    """

    folder: Path
    recipe: Path
    configs: dict[str, Config]
    metadata: Config
    metrics: Config | None

    @property
    def is_starter(self) -> bool:
        return self.folder in starters().values()

    @property
    def name(self) -> str:
        return f"{self.recipe.name}_{self.folder.name}" if self.is_starter else self.recipe.name

    def read(self, name: str) -> bytes:
        return (self.folder / name if (self.folder / name).is_file() else self.recipe / name).read_bytes()

    @property
    def method(self) -> str:
        """The sections of the recipe's page. Its opening is about using the project, not the package."""
        page = next(filter(Path.is_file, map(find_method_page, (self.folder, self.recipe))))
        return "".join(page.read_text(encoding="utf-8").partition("\n## ")[1:]).lstrip()


def find_source(run: object, overlay: object = None) -> Source:
    shipped = shipped_bundles()
    folder = model_folder(run)
    if not (folder / "configs").is_dir() and str(run) in shipped:
        return _recipe(shipped[str(run)], overlay)
    if not find_config(folder / "configs", "train"):
        names = [*shipped, *starters()]
        raise InputError(f"{folder} is neither a run nor a bundle. The bundles' names are {listing(names)}.")
    if not (folder / RECORD).exists() and not (folder / MODEL).exists():
        return _recipe(folder, overlay)
    if overlay is not None:
        raise InputError(f"{folder} is trained, and an overlay would not fit its weights. Leave out --overlay.")
    return _run(folder if (folder / RECORD).exists() else _run_behind(folder))


def _run_behind(bundle: Path) -> Path:
    """The run that a bundle got its weights from, when it was trained without an `output_dir`."""
    for weights in sorted(bundle.glob(f"runs/*/{MODEL}")):
        if file_digest(weights) == file_digest(bundle / MODEL):
            return weights.parents[1]
    raise InputError(f"{bundle} has weights, but not the run that made them. Package that run's output_dir.")


def _run(folder: Path) -> Source:
    if read_json(folder / RECORD).get("format_version") != FORMAT_VERSION:
        raise InputError(f"{folder} was made by a later release. Upgrade fewlabel-bundles to package it.")
    if not (folder / METRICS).exists():
        raise InputError(f"{folder} has not finished training. Repeat its command to continue it.")
    metadata = read_json(folder / "configs/metadata.json")
    recipe = _recipe_of(metadata)
    configs = {name: read_json(folder / f"configs/{name}.json") for name in WORKFLOWS}
    for holder in (recipe / "configs", folder / "configs"):
        if find_config(holder, MULTI_GPU):
            configs[MULTI_GPU] = read_config(holder, MULTI_GPU)
    return Source(folder, recipe, configs, metadata, read_json(folder / METRICS))


def _recipe(folder: Path, overlay: object) -> Source:
    holder = folder / "configs"
    paths = {path.relative_to(holder).with_suffix("").as_posix(): path for path in sorted(holder.rglob("*.yaml"))}
    if missing := [f"{name}.yaml" for name in WORKFLOWS if name not in paths]:
        raise InputError(f"{holder} has no {listing(missing)}. A recipe is packaged from its YAML sources.")
    configs = {name: ConfigParser.load_config_file(path) for name, path in paths.items()}
    if overlay is not None:
        overlays = [name for name in paths if name not in (*WORKFLOWS, MULTI_GPU)]
        if (chosen := str(overlay).removesuffix(".yaml")) not in overlays:
            raise InputError(f"overlay must be one of {listing(overlays, len(overlays))}; not {overlay!r}.")
        configs["train"] = ConfigParser.load_config_files([paths["train"], paths[chosen]])
    metadata = read_json(holder / "metadata.json")
    return Source(folder, _recipe_of(metadata), configs, metadata, None)


def _recipe_of(metadata: Config) -> Path:
    """Known by the paper that it cites, since a model's name and task are its author's to change."""
    for bundle in shipped_bundles().values():
        if read_json(bundle / "configs/metadata.json")["references"][0] in metadata.get("references", ()):
            return bundle
    raise InputError("metadata.json cites the paper of none of the recipes. Restore its `references`.")
