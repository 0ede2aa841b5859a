"""Which measures a structure gets. Its name decides."""

from collections.abc import Iterable, Mapping

from ..data.structure_names import OTHER_SIDE, kind_of, leg_of, side_of
from .atrium import ATRIUM_MEASURES, measure_atrium
from .meniscus import MENISCUS_MEASURES, Meniscus, plateau_axes
from .solid import Solid


def columns_of(names: Iterable[str]) -> list[str]:
    """The measures that any of these structures gets."""
    kinds = set(map(kind_of, names))
    own = (MENISCUS_MEASURES if "meniscus" in kinds else ()) + (ATRIUM_MEASURES if "atrium" in kinds else ())
    return list(dict.fromkeys(("volume_ml", *own)))


def measure_solids(solids: Mapping[str, Solid]) -> dict[str, dict[str, float]]:
    """Each structure's measures. Those that are left out are undefined, like those that are NaN."""
    shaped = {name: solid.without_specks() for name, solid in solids.items() if kind_of(name)}
    measures = {name: measure_atrium(solid) for name, solid in shaped.items() if kind_of(name) == "atrium"}
    measures |= {name: meniscus.measures() for name, meniscus in menisci_of(shaped).items()}
    return {name: measures.get(name, {}) | {"volume_ml": solid.volume_ml} for name, solid in solids.items()}


def menisci_of(solids: Mapping[str, Solid]) -> dict[str, Meniscus]:
    """Each meniscus, with its bearings from the other structures of its knee."""
    found = {}
    for name in [name for name in solids if kind_of(name) == "meniscus"]:
        cartilages, menisci = (
            {side_of(each): solids[each] for each in solids if kind_of(each) == kind and leg_of(each) == leg_of(name)}
            for kind in ("cartilage", "meniscus")
        )
        side = side_of(name)
        # Like is compared with like, and cartilage first: it does not tear or slip.
        pairs = [each for each in (cartilages, menisci, menisci | cartilages) if len(each) == 2]
        centres = {key: solid.points.mean(axis=0) for key, solid in pairs[0].items()} if pairs else {}
        outward = centres[side] - centres[OTHER_SIDE[side]] if centres else None
        axes = plateau_axes(list(cartilages.values()), list(menisci.values()))
        found[name] = Meniscus(solids[name], axes, cartilages.get(side), outward)
    return found
