"""Prediction from file to file, a scan in a batch."""

import math

from common.data.layouts import find_scans
from common.reports.gallery import MOST_PICTURES
from common.workflows.evaluation import evaluate
from common.workflows.prediction import predict

from .baseline import prediction as baseline
from .bench import Unavailable, beside
from .measuring import now
from .scans import ERANET, STAMP

WHOLE_VOXELS = 10**7
# How many scans each side predicts, by (on a GPU, whole scans). The baseline needs far longer for each.
OURS = {(True, False): 65, (True, True): 21, (False, False): 18, (False, True): 3}
THEIRS = {
    STAMP: {(True, False): 5, (True, True): 1, (False, False): 1, (False, True): 1},
    ERANET: {(True, False): 5, (True, True): 4, (False, False): 2, (False, True): 1},
}


def batch(bench, scans, count):
    """A folder of `count` links to the test scans, in turn."""
    folder, files = bench.folder / f"{scans.name}_{count}", sorted((bench.folder / scans.name).glob("imagesTs/*"))
    if not folder.exists():
        folder.mkdir()
        for number in range(count):
            (folder / f"{number:03d}.nii.gz").hardlink_to(files[number % len(files)])
    return folder


def in_a_batch(bench, run, few, scans, output):
    """What each further scan adds to a call that has to read the weights and draw a report's pictures anyway."""
    times = [now(bench.device)]
    for given, masks in ((find_scans(few)[0]["image"], bench.scratch()), (few, bench.scratch()), (scans, output)):
        predict(run, given, masks, bench.device)
        times.append(now(bench.device))
    short, long, count = times[2] - times[1], times[3] - times[2], len(find_scans(scans))
    return {"seconds": (long - short) / (count - len(find_scans(few))), "scans": count, "batch_seconds": long}


def _size(bench, scans):
    return bench.gpu, math.prod(scans.shapes[0]) > WHOLE_VOXELS


def ours(bench, scans):
    run, count = bench.trained(scans), OURS[_size(bench, scans)]
    few, many = (batch(bench, scans, each) for each in (min(MOST_PICTURES + 1, count // 3), count))
    return bench.measure(in_a_batch, run, few, many, bench.folder / f"{many.name}_masks")


def prediction(bench, scans):
    run, figures = bench.trained(scans), ours(bench, scans)
    side = baseline.field_windows if scans.bundle == STAMP else baseline.own_network
    theirs = bench.measure(side, run, batch(bench, scans, THEIRS[scans.bundle][_size(bench, scans)]), bench.scratch())
    what = f"a scan of {scans}, against " + ("windows at 18x18x4" if scans.bundle == STAMP else "slice by slice")
    if theirs.get("share_timed", 1) < 1:
        what += f", extrapolated from {theirs['share_timed']:.1%} of them"
    return beside(figures, theirs, what)


def equal_dice(bench):
    if not (bench.data and bench.run):
        raise Unavailable("needs --data and --run")
    first, outputs = find_scans(bench.data)[0]["image"], (bench.scratch(), bench.scratch())
    sides = (
        bench.measure(in_a_batch, bench.run, first, bench.data, outputs[0]),
        bench.measure(baseline.own_network, bench.baseline_run or bench.run, bench.data, outputs[1]),
    )
    own, theirs = (bench.measure(_dice, masks) | side for side, masks in zip(sides, outputs, strict=True))
    return beside(own, theirs, f"a real test scan, at Dice {own['dice']:.4f} against {theirs['dice']:.4f}")


def _dice(bench, masks):
    return {"dice": evaluate(masks, bench.data).mean_dice}
