"""The last look for a path or a case name, after the options known to hold them have been reset."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

from ..data.cases import EXTENSIONS
from ..runtime.errors import InputError
from ..workflows.config import read_config
from .configs import FIND_CODE, is_target, texts
from .source import WEIGHTS, WORKFLOWS, Source

ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=[\s'"`(\[=]))(?:~?/[^\s/'"]+/|~/|[A-Za-z]:[\\/]|\\\\\w|file:/)""")
SCAN_FILE = re.compile(rf"\w(?:{'|'.join(map(re.escape, (*EXTENSIONS, '.dcm')))})(?![\w.])", re.IGNORECASE)
SHORTEST_NAME = 3  # shorter ones, such as 1 or a, are parts of innocent words and name nobody


def refuse_leaks(source: Source, configs: Mapping[str, object], prose: Mapping[str, object]) -> None:
    """`prose` may name files and use slashes; a config's values have no reason to."""
    shipped = [read_config(source.recipe / "configs", name) for name in (*WORKFLOWS, "metadata")]
    innocent = {text for _, text in texts([shipped, FIND_CODE])} | {f"$str(@bundle_root) + '/{WEIGHTS}'"}
    innocent |= set((source.recipe / "docs/README.md").read_text(encoding="utf-8").splitlines())
    cases = {_words(name) for name in recorded_cases(source.folder) if len(name) >= SHORTEST_NAME} - {_words("")}
    for file, content in {**configs, **prose}.items():
        for id, text in texts(content):
            if text in innocent or is_target(id):
                continue
            in_config = file in configs and not id.endswith("_desc_")
            literal = not text.startswith(("$", "@")) and not id.startswith(("labels", "plan"))
            if ABSOLUTE_PATH.search(text) or (in_config and (SCAN_FILE.search(text) or (literal and "/" in text))):
                kind = "a path of this machine"
            elif any(case in _words(text) for case in cases):
                kind = "the name of a case"
            else:
                continue
            raise InputError(f"{file} holds {kind}{f' at {id}' if id else ''}: {text!r}. Remove it, and package again.")


def recorded_cases(run: Path) -> set[str]:
    """The cases that a run's own artefacts name."""
    names = {path.stem for path in run.glob("stages/*/*.npz")}
    for table in (*run.glob("*.csv"), *run.glob("stages/*/*.csv")):
        with table.open(encoding="utf-8", errors="replace", newline="") as file:
            names |= {row["case"] for row in csv.DictReader(file) if row.get("case")}
    return names


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])
