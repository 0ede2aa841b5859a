"""Where this package's own files are, and the bundles that ship with it."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from .runtime.errors import InputError

CODE = Path(__file__).parent
IS_COPY = CODE.name != "common"  # a packaged bundle carries the package under a name of its own
COPY_PREFIX = "fewlabel_"
OWN_CODE = re.compile(rf"^(?:common|{COPY_PREFIX}\w+)(?=\.)")
STARTERS = "starters"
CONFIG_SUFFIXES = (".yaml", ".yml", ".json")
SIZES = ("paper", "cpu", "quick", "demo")  # the overlays that fit a recipe to a machine and a time
CODE_SUFFIXES = (".py", ".html", ".css")


class Bundle(NamedTuple):
    name: str
    method: str


STAMP, ERANET = Bundle("stamp_left_atrium", "STAMP"), Bundle("eranet_meniscus", "ERANet")


def bundle_taking(spatial_dims: int) -> Bundle:
    """One bundle's networks take slices, and the other's volumes."""
    return ERANET if spatial_dims == 2 else STAMP


def shipped_bundles() -> dict[str, Path]:
    """An installed package holds the bundles inside it; a checkout, beside it."""
    root = CODE / "bundles" if (CODE / "bundles").is_dir() else CODE.parent / "bundles"
    found = {path.parents[1].name: path.parents[1] for path in sorted(root.glob("*/configs/train.yaml"))}
    if not found:
        raise InputError("This needs the recipes of fewlabel-bundles. Install that package, and use `fewlabel`.")
    return found


def starters() -> dict[str, Path]:
    """The models that ship inside their bundles, by name. They have learnt on generated images alone."""
    bundles = [CODE.parent] if IS_COPY else shipped_bundles().values()
    return {path.name: path for bundle in bundles for path in sorted(bundle.glob(f"{STARTERS}/[!.]*"))}


def bundle_config(bundle: str, name: str) -> Path:
    return shipped_bundles()[bundle] / "configs" / name


def code_files(package: Path = CODE) -> dict[str, bytes]:
    """The modules and templates, by their path inside the package."""
    names = sorted(path.relative_to(package).as_posix() for path in package.rglob("*") if path.suffix in CODE_SUFFIXES)
    return {name: (package / name).read_bytes() for name in names if "/." not in f"/{name}"}


def renamed(config: Any, package: str = CODE.name) -> Any:
    """A copy in which the project's classes are taken from `package`."""
    if isinstance(config, list):
        return [renamed(item, package) for item in config]
    if not isinstance(config, dict):
        return config
    return {
        key: OWN_CODE.sub(package, value) if is_target(key) else renamed(value, package)
        for key, value in config.items()
    }


def is_target(id: str) -> bool:
    return id.endswith("_target_")
