"""The `fewlabel` command line."""

import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import fire

from . import commands
from .runtime.errors import report_input_errors_briefly


def main(arguments: list[str] | None = None) -> None:
    report_input_errors_briefly()
    chosen: list[Callable[[], None]] = []

    def deferred(verb: Callable[..., None]) -> Callable[..., None]:
        # Fire would run the verb first, and only then complain about a mistyped option.
        @wraps(verb)
        def choose(*args: Any, **kwargs: Any) -> None:
            chosen.append(partial(verb, *args, **kwargs))

        return choose

    names = [module.name for module in iter_modules(commands.__path__)]
    verbs = {name: deferred(getattr(import_module(f"{commands.__name__}.{name}"), name)) for name in names}
    fire.Fire(verbs, list(map(_whole, sys.argv[1:] if arguments is None else arguments)), name="fewlabel")
    for call in chosen:
        call()


def _whole(argument: str) -> str:
    """Fire reads a value as Python, and would take all from a # on for a comment."""
    option, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
    return option + equals + repr(value) if "#" in value and value[0] not in "[{\"'" else argument


if __name__ == "__main__":
    main()
