from dataclasses import dataclass, field
from pathlib import Path

from ...runtime.errors import InputError, listing
from ..cases import Case, file_name


@dataclass(frozen=True)
class Collection:
    """A data set's cases, in list order or else name order.

    Attributes:
        labels: the names that it gives to mask values, or the preset that its layout implies.
    """

    train: list[Case]
    validation: list[Case] = field(default_factory=list)
    test: list[Case] = field(default_factory=list)
    labels: dict[str, int] | str | None = None

    @property
    def parts(self) -> tuple[list[Case], list[Case], list[Case]]:
        return self.train, self.validation, self.test

    def with_volume(self, choice: str) -> "Collection":
        train, validation, test = ([{"volume": choice} | case for case in part] for part in self.parts)
        return Collection(train, validation, test, self.labels)


def listed(
    folder: Path, train: dict[str, Case], test: dict[str, Case], labels: dict[str, int] | str | None
) -> Collection:
    """Order the cases by train.list, with unlisted ones last, and move those in test.list to the test set."""
    cases = train | test
    train_list, test_list = read_list(folder / "train.list"), read_list(folder / "test.list")
    if absent := [name for name in train_list + test_list if name not in cases]:
        raise InputError(f"The lists in {folder} name scans that are not there: {listing(absent)}.")
    test_names = dict.fromkeys([*test_list, *test])
    if leaked := sorted((train.keys() & test.keys()) | (test_names.keys() & train_list)):
        raise InputError(f"{listing(leaked)}: both a training and a test scan in {folder}. Remove it from one.")
    train_names = [name for name in dict.fromkeys([*train_list, *train]) if name not in test_names]
    return Collection([cases[name] for name in train_names], [], [cases[name] for name in test_names], labels)


def read_list(path: Path) -> list[str]:
    lines = read_text(path).splitlines() if path.is_file() else []
    return [file_name(line.strip()) for line in lines if line.strip()]


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8; a spreadsheet calls that CSV UTF-8.") from error
