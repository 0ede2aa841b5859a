"""The `fewlabel` command line. Each verb is the function that Python calls too."""

import inspect
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from typing import Any

import fire

from . import __version__
from .bundle_files import CONFIG_SUFFIXES
from .runtime.process import heavy_imports, take_over, without_unused_imports

# Each verb's module, and its line in the help. Only the chosen one is imported, which keeps the start short.
VERBS = {
    "check": ("commands.check", "List what a data set holds, and what would spoil training"),
    "train": ("commands.train", "Train a model on a few labels and many unlabelled scans"),
    "predict": ("workflows.prediction", "Segment scans with a starter or a trained model"),
    "evaluate": ("workflows.evaluation", "Score masks against references"),
    "measure": ("commands.measure", "Measure the structures in masks"),
    "figure": ("commands.figure", "Draw a case for a paper, as PNG and PDF"),
    "suggest": ("commands.suggest", "Say what to label next"),
    "serve": ("label.server", "Label, train and repeat in 3D Slicer"),
    "compare": ("comparison.study", "Tell whether the unlabelled scans help"),
    "package": ("packaging.build", "Zip a model as a bundle for a model zoo"),
    "demo": ("commands.demo", "Train and score on generated phantoms"),
}
HELP = {"--help", "-h"}


def main(arguments: list[str] | None = None) -> None:
    take_over()
    name, *words = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("--version", "-V"):
        return print(f"fewlabel-bundles {__version__}")
    if name in HELP:
        return print(_usage())
    if name not in _present():
        print(f"error: {name} is not a command.\n\n{_usage()}", file=sys.stderr)
        raise SystemExit(2)
    own_parts = any(ending in each for each in words for ending in CONFIG_SUFFIXES)
    with heavy_imports(), nullcontext() if own_parts else without_unused_imports():  # an overlay may use all of MONAI
        verb = getattr(import_module(f".{VERBS[name][0]}", __package__), name)
    calls: list[Callable[[], None]] = []
    # Fire would take --help for one of the options that `train` and `compare` pass on.
    words = ["--", "--help"] if HELP.intersection(words) else list(map(_whole, words))
    fire.Fire({name: _deferred(verb, calls)}, [name, *words], name="fewlabel")
    for call in calls:
        call()


def _present() -> list[str]:
    """A packaged bundle's copy of the code has only some of the verbs."""
    folder = Path(__file__).parent
    return [name for name, (module, _) in VERBS.items() if (folder / f"{module.replace('.', '/')}.py").exists()]


def _usage() -> str:
    lines = [f"  {name:10}{VERBS[name][1]}" for name in _present()]
    return "\n".join(["Usage: fewlabel COMMAND ...", "", *lines, "", "`fewlabel COMMAND --help` lists its options."])


def _deferred(verb: Callable[..., Any], calls: list[Callable[[], None]]) -> Callable[..., None]:
    """Fire would run the verb first, and only then complain about a mistyped option."""

    @wraps(verb)
    def choose(*args: Any, **kwargs: Any) -> None:
        calls.append(partial(verb, *args, **kwargs))

    signature = inspect.signature(verb)
    choose.__signature__ = signature.replace(parameters=list(map(_as_typed, signature.parameters.values())))  # type: ignore[attr-defined]
    return choose


def _as_typed(parameter: inspect.Parameter) -> inspect.Parameter:
    """Options are given by name alone, or a second scan on the command line would pass for the output folder."""
    is_option = parameter.default is not parameter.empty and parameter.name not in ("data", "scans")
    return parameter.replace(kind=parameter.KEYWORD_ONLY if is_option else parameter.kind)


def _whole(argument: str) -> str:
    """Fire reads a value as Python, and would take all from a # on for a comment."""
    option, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
    return option + equals + repr(value) if "#" in value and value[0] not in "[{\"'" else argument


if __name__ == "__main__":
    main()
