"""Which scans a run trains on, with and without labels, and which it is scored on."""

from dataclasses import dataclass, field

from ..runtime.errors import InputError, as_count
from .cases import Case
from .layouts import find_collection

MOST_TRAINING_SCANS_SCORED = 4


@dataclass(frozen=True)
class Split:
    labeled: list[Case] = field(default_factory=list)
    unlabeled: list[Case] = field(default_factory=list)
    validation: list[Case] = field(default_factory=list)
    labels: dict[str, int] | None = None


def split_dataset(dataset_dir: object, labeled: int | None = None, validation: int = 0) -> Split:
    """Split a folder's training scans. Test scans take no part.

    Args:
        dataset_dir: without one the split is empty, for callers such as MONAI Label that supply cases themselves.
        labeled: keep the labels of only the first N labelled scans.
        validation: hold the last N labelled scans out of training, and score each stage on them. With none, stages
            are scored on a few training scans, which shows only that the network fits them.
    """
    if dataset_dir is None:
        return Split()
    collection = find_collection(dataset_dir)
    with_labels = [case for case in collection.train if "label" in case]
    if not with_labels:
        raise InputError(f"No training scan in {dataset_dir} has a label. Put masks in labelsTr, named as their scans.")
    available = len(with_labels) - as_count(validation, "validation", least=0)
    count = max(available, 1) if labeled is None else as_count(labeled, "labeled")
    if count > available:
        raise InputError(
            f"{dataset_dir} has {len(with_labels)} labelled training scans, "
            f"too few for {count} to train on and {validation} to validate on."
        )
    chosen, held_out = with_labels[:count], with_labels[available:]
    taken = {case["image"] for case in chosen + held_out}
    unlabeled = [
        {key: value for key, value in case.items() if key != "label"}
        for case in collection.train
        if case["image"] not in taken
    ]
    return Split(chosen, unlabeled, held_out or chosen[:MOST_TRAINING_SCANS_SCORED], collection.labels)
