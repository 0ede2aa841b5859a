"""Scripts that do with MONAI the least of what a verb does: `python -m tests.benchmarks.baseline.commands VERB ...`."""

from pathlib import Path

import fire
from monai import metrics
from monai.networks import one_hot
from monai.transforms import LoadImage


def check(data):
    """Read each scan and training label once."""
    load = LoadImage()
    for path in [*Path(data).glob("images*/*.nii.gz"), *Path(data).glob("labelsTr/*.nii.gz")]:
        image = load(path)
        print(path.name, image.shape, image.pixdim, image.min(), image.max())


def evaluate(masks, data):
    load = LoadImage(ensure_channel_first=True)
    for path in Path(data).glob("labelsTs/*.nii.gz"):
        truth, mask = load(path), load(Path(masks) / path.name)
        pair = [one_hot(each.as_tensor()[None], int(truth.max()) + 1)[:, 1:] for each in (mask, truth)]
        distances = {"include_background": True, "spacing": truth.pixdim.tolist()}
        print(
            metrics.compute_dice(*pair),
            metrics.compute_hausdorff_distance(*pair, percentile=95, **distances),
            metrics.compute_average_surface_distance(*pair, symmetric=True, **distances),
        )


if __name__ == "__main__":
    fire.Fire({"check": check, "evaluate": evaluate})
