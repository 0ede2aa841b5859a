"""Which of a run's structures the knee's rules apply to."""

from collections.abc import Sequence

from ..runtime.errors import InputError, listing
from .labels import plain_name
from .plan import Plan
from .structure_names import is_meniscus, kind_of, side_of, tissue_of


class OffPlateau(tuple):
    """A pair such as the patella's facets, which has sides but does not lie on the tibial plateau."""


class Knee:
    """
    Args:
        menisci: the names of the structures to treat as menisci; by default those whose name says so.

    Attributes:
        menisci: their class indices.
        pairs: the class indices (lateral, medial) of structures whose names differ in that word alone, or in
            `lat` and `med`.
        one_piece: the classes whose largest piece alone is kept. Not menisci or pairs: they tear and wear through.
    """

    def __init__(self, plan: Plan, menisci: Sequence[str] | str | None = None) -> None:
        if menisci is None:
            menisci = list(filter(is_meniscus, plan.labels))
        names = [plain_name(str(name)) for name in (menisci if isinstance(menisci, list | tuple) else [menisci])]
        if unknown := [name for name in names if name not in plan.labels]:
            raise InputError(f"menisci names {listing(unknown)}, but the structures are {listing(plan.labels)}.")
        self.menisci = plan.classes_of(names)
        index = {(tissue_of(name), side_of(name)): number for number, name in enumerate(plan.labels, 1)}
        self.pairs: list[tuple[int, ...]] = []
        for number, name in enumerate(plan.labels, 1):
            if self.menisci and side_of(name) == "lateral" and (medial := index.get((tissue_of(name), "medial"))):
                on_plateau = number in self.menisci or kind_of(name) == "cartilage"
                self.pairs.append((number, medial) if on_plateau else OffPlateau((number, medial)))
        fragile = set(self.menisci).union(*self.pairs)
        self.one_piece = [number for number in plan.classes_of(plan.one_piece) if number not in fragile]

    def without_menisci(self) -> list[int]:
        """For the ablation of edge replacement, which must have had something to act on."""
        if not self.menisci:
            raise InputError(
                "no_era would have no effect: no structure is a meniscus, so edge replacement is off anyway."
            )
        return []

    @property
    def notice(self) -> str:
        if len(self.menisci) > 1 and not self.pairs:
            return (
                "No two structures are named as lateral and medial, so the rule that keeps the knee's sides apart is "
                "off. Name them so with --labels."
            )
        if self.menisci:
            return ""
        return (
            "No structure is named as a meniscus, so edge replacement and the knee's compartment rule are off. "
            "Name the structures with --labels, or choose some with --menisci."
        )
