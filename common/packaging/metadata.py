"""The packaged bundle's metadata.json: what it does, and what its copy of the code needs."""

import sys
from importlib import metadata as installed

from ..runtime.errors import InputError
from ..runtime.files import read_json
from ..workflows.config import is_target, read_config
from ..workflows.further_training import AUTHORS_NOT_STATED
from .configs import texts
from .source import Config, Source

FRAMEWORKS = {"monai": "monai_version", "torch": "pytorch_version", "numpy": "numpy_version"}
PACKAGES = "required_packages_version"


def describe(source: Source, configs: dict[str, Config]) -> Config:
    """The requirements are today's, whenever the run was made, because the copied code is."""
    shipped = read_json(source.recipe / "configs/metadata.json")
    metadata = source.metadata | {key: shipped[key] for key in FRAMEWORKS.values()}
    metadata[PACKAGES] = shipped[PACKAGES] | _other_packages(configs)
    structures = list(configs["inference"]["plan"]["labels"])
    intended = list(read_config(source.recipe / "configs", "inference")["plan"]["labels"])
    if source.metrics is not None:
        method, what = shipped["name"].split()[0], ", ".join(structures).replace("_", " ")
        words = {"description": f"Segments {what} in MRI. Trained with {method}", "authors": AUTHORS_NOT_STATED}
        if set(structures) != set(intended):
            words |= {"name": f"{method} segmentation of {what}", "task": f"Segmentation of {what} in MRI"}
        metadata |= {key: text for key, text in words.items() if metadata.get(key) == shipped[key]}
    return metadata


def requirements(metadata: Config) -> str:
    pins = {package: metadata[key] for package, key in FRAMEWORKS.items()} | metadata[PACKAGES]
    return "".join(f"{package}=={version}\n" for package, version in sorted(pins.items()))


def _other_packages(configs: dict[str, Config]) -> dict[str, str]:
    """Those that the author's own changes to the recipe take classes from."""
    modules = {text.split(".")[0]: text for id, text in texts(configs) if is_target(id) and "." in text}
    pins = {}
    for module in sorted(modules.keys() - {"common", "ignite", *FRAMEWORKS, *sys.stdlib_module_names}):
        if not (distributions := installed.packages_distributions().get(module)):
            raise InputError(f"The configs use {modules[module]}, which others could not install. Make it a package.")
        pins[distributions[0]] = installed.version(distributions[0])
    return pins
