"""Deciding which structures a run segments."""

from collections.abc import Sequence

from ..runtime.errors import InputError, listing
from ..runtime.threads import map_threads
from .cases import Case
from .labels import BINARY_VALUES, as_labels, numbered_labels
from .reading import OTHER_SEGMENT, label_values, segment_labels

HINT = """Choose the structures with --labels '{"name": value}'."""


def choose_structures(
    cases: Sequence[Case],
    labels: object,
    dataset_labels: dict[str, int] | str | None,
    sole_structure: str | None,
    known: dict[str, int] | None = None,
) -> dict[str, int]:
    """From `labels`, else the data set's names or preset, else the masks' own segment names, else their values.

    `sole_structure` names the structure of binary masks that have no name. Masks without names whose values are all
    among the `known` structures' are taken for those, as a model's own masks are after they have been corrected.
    """
    chosen = labels is not None or isinstance(dataset_labels, str)  # only a choice may leave values out
    named = named_structures(cases, labels, dataset_labels)
    per_mask = map_threads(lambda case: label_values(case, named if labels else _several(named)), cases)
    values = set().union(*per_mask)
    if known and len(known) > 1 and named is None and len(values) == 1:
        raise InputError(f"The masks hold one structure without a name, and the model has {listing(known)}. {HINT}")
    if known and named is None and values <= set(known.values()):
        named = {name: value for name, value in known.items() if value in values}
        print(
            "The masks' values are read as the model's own:", listing(map("{} ({})".format, named, named.values()), 10)
        )
    elif known and len(known) == 1:
        (sole_structure,) = known
    if not chosen and are_binary(per_mask) and len(named or [None]) == 1:
        return {next(iter(named)) if named else sole_structure or f"label_{min(values)}": min(values)}
    named = named or as_labels(numbered_labels(values))
    if cases and (absent := [f"{name} ({value})" for name, value in named.items() if value not in values]):
        segments = segment_labels(cases)
        held = f"segments are {listing(segments, 10)}" if segments else f"values are {listing(sorted(values))}"
        raise InputError(f"No training mask holds {listing(absent)}; their {held}. {HINT}")
    if others := sorted(values - set(named.values())):
        words = ["those of other segments" if value == OTHER_SEGMENT else value for value in others]
        if not chosen:
            raise InputError(f"The masks hold values that the data set does not name: {listing(words)}. {HINT}")
        print(f"Mask values that count as background: {listing(words, most=len(words))}.")
    return named


def named_structures(cases: Sequence[Case], labels: object, described: object) -> dict[str, int] | None:
    """Those of the option `labels`, else those `described` beside the masks, else the masks' own segments."""
    source = labels if labels is not None else described or segment_labels(cases)
    return None if source is None else as_labels(source)


def are_binary(per_mask: Sequence[set[int]]) -> bool:
    """Whether masks with these values hold one structure, which some may save as 0/1 and others as 0/255."""
    values = set().union(*per_mask)
    return all(len(each) <= 1 for each in per_mask) and (len(values) == 1 or values == BINARY_VALUES)


def _several(named: dict[str, int] | None) -> dict[str, int] | None:
    """One structure's masks are read as stored, so that a run on 0/255 masks writes 0/255 too."""
    return named if named and len(named) > 1 else None
