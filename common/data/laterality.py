"""Whether a scan is of a left or a right knee. No clue is always present or always right, so all are weighed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..runtime.errors import InputError
from .cases import Case, case_name
from .formats.dicom import chosen_slices
from .formats.dicom_files import is_dicom, is_dicom_folder
from .grid import Grid

SIGNS = {"left": -1, "right": 1}
# A clear anatomy weighs 1 to 1.9: more than the knee's place, and less than what the scanner's operator recorded.
TAG_WEIGHT, WORD_WEIGHT, PLACE_WEIGHT = 2.0, 1.2, 0.8
SURE = 0.5  # a verdict that weighs less is in doubt, and so is one against a clue that weighs more
OFF_CENTRE_MM = (10, 40, 200)  # from where a knee's place counts, counts in full, and is no longer in a scanner

_WORDS = {
    "left": re.compile("left|lt|links|gauche|izquierd[ao]|sinistr[ao]"),
    "right": re.compile("right|rt|rechts|droite?|derech[ao]|destr[ao]"),
}


class Clue(NamedTuple):
    source: str
    weight: float  # above 0 for a right knee

    @property
    def side(self) -> str:
        return "right" if self.weight > 0 else "left"


class Laterality(NamedTuple):
    side: str = ""
    doubt: str = ""  # why it may be the other one


def as_side(side: object) -> str | None:
    """Check the `side` option."""
    if side is None:
        return None
    if (found := next((name for name in SIGNS if str(side).lower() in (name, name[0])), None)) is None:
        raise InputError(f"side must be left or right, not {side!r}.")
    return found


def with_side(cases: Sequence[Case], side: object) -> list[Case]:
    chosen = as_side(side)
    return [case | {"side": chosen} if chosen else case for case in cases]


def recorded_clues(case: Case) -> Iterator[Clue]:
    """From the DICOM header and the case's name."""
    texts = {"its name": case_name(case)}
    if is_dicom_folder(path := Path(case["image"])) or is_dicom(path):
        tags = chosen_slices(path, case.get("volume"))[0].tags
        if (letter := tags.get("ImageLaterality") or tags.get("Laterality")) in ("L", "R"):
            yield Clue("its DICOM laterality", TAG_WEIGHT * (1 if letter == "R" else -1))
        texts["its series description"] = str(tags.get("SeriesDescription") or "")
    for source, text in texts.items():
        # A lone L or R is taken only beside the word knee: elsewhere it may be a direction, or part of an ID.
        text = re.sub(r"([a-z])([A-Z])", r"\1 \2", text).lower()
        words = re.findall("[a-z]+", text)
        words += [a + "t" for a in re.findall(r"(?<![a-z])([lr])[\W_]+knee", text)]
        words += [a + "t" for a in re.findall(r"knee[\W_]+([lr])(?![a-z])", text)]
        named = [side for side, pattern in _WORDS.items() if any(map(pattern.fullmatch, words))]
        if len(named) == 1:
            yield Clue(source, WORD_WEIGHT * SIGNS[named[0]])


def place_clue(scan: Grid, right_mm: float) -> Clue:
    """A knee lies on its own side of the scanner's middle, unless the file has lost its origin."""
    origin = np.linalg.solve(scan.affine, (0, 0, 0, 1))[:3]
    at_a_corner = (np.minimum(np.abs(origin + 0.5), np.abs(origin + 0.5 - scan.shape)) <= 1.5).all()
    weight = 0 if at_a_corner else np.interp(abs(right_mm), OFF_CENTRE_MM, (0, PLACE_WEIGHT, PLACE_WEIGHT), right=0)
    return Clue("its place in the scanner", float(np.sign(right_mm) * weight))


def weigh(clues: Sequence[Clue]) -> Laterality:
    verdict = Clue("", sum(clue.weight for clue in clues))
    against = [clue for clue in clues if clue.side != verdict.side and abs(clue.weight) >= SURE]
    if not against and abs(verdict.weight) >= SURE:
        return Laterality(verdict.side)
    reason = f"{against[0].source} points to a {against[0].side} one" if against else "little shows which it is"
    advice = "Check lateral and medial, and if they are swapped, predict this scan again with --side."
    return Laterality(verdict.side, f"Taken for a {verdict.side} knee, but {reason}. {advice}")
