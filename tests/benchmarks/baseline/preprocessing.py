"""Reading scans with MONAI's transforms."""

import os

from monai import transforms
from monai.data import DataLoader, PersistentDataset

from ..measuring import now

WORKERS = min(14, max(0, (os.cpu_count() or 1) - 2))  # two cores are left to the network


def loading(axcodes, spacing):
    """Without `spacing`, scans keep their own."""
    both = {"keys": ("image", "label"), "allow_missing_keys": True}
    return [
        transforms.LoadImaged(ensure_channel_first=True, **both),
        transforms.Orientationd(axcodes=axcodes, **both),
        *([transforms.Spacingd(pixdim=spacing, mode=("bilinear", "nearest"), **both)] if spacing else []),
        transforms.NormalizeIntensityd("image"),
    ]


def prepare(bench, scans, cache):
    """One pass through a `PersistentDataset`. It checks nothing, and is given our plan."""
    part = bench.workflow(scans).part
    cases, steps = part("split").labeled + part("split").unlabeled, loading(part("axcodes"), part("plan").spacing)
    began = now("cpu")
    dataset = PersistentDataset(cases, steps, bench.folder / f"{scans.name}_baseline_cache")
    for _ in DataLoader(dataset, num_workers=min(len(cases), os.cpu_count())):
        pass
    return {"seconds": now("cpu") - began, "cache": cache}
