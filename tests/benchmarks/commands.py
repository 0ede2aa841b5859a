"""The commands as a user runs them, start-up included."""

import shutil
import statistics
import time
from importlib.util import find_spec

from .bench import Unavailable, beside
from .measuring import command, fewlabel
from .scans import ATRIUM

BASELINE = ("-m", f"{__package__}.baseline.commands")
REQUESTS = 3


def startup(bench):
    return beside(fewlabel("--help"), command("-c", "import monai"), "fewlabel --help, against importing MONAI")


def check(bench, scans):
    data, count = bench.written(scans), scans.labeled + scans.unlabeled + scans.test
    ours, theirs = fewlabel("check", data, "--output_dir", bench.scratch()), command(*BASELINE, "check", data)
    return beside(ours, theirs, f"{count} scans of {scans}, against only reading them")


def _predicted(bench, scans):
    masks, run = bench.folder / f"{scans.name}_masks", bench.trained(scans)
    if masks not in bench.taken:
        bench.taken[masks] = fewlabel(
            "predict", run, bench.written(scans), "--output_dir", masks, "--device", bench.device
        )
    return masks, bench.taken[masks]


def predict(bench, scans):
    return beside(_predicted(bench, scans)[1], None, f"{scans.test} of {scans}, with the report")


def evaluate(bench, scans):
    pair = _predicted(bench, scans)[0], bench.written(scans)
    ours, theirs = fewlabel("evaluate", *pair, "--output_dir", bench.scratch()), command(*BASELINE, "evaluate", *pair)
    return beside(ours, theirs, f"{scans.test} of {scans}, with the report, against MONAI's metrics")


def measure(bench, scans):
    ours = fewlabel("measure", bench.written(scans), "--output_dir", bench.scratch())
    return beside(ours, None, f"{scans.test} of {scans}")


def package(bench):
    return beside(fewlabel("package", bench.trained(ATRIUM), "--output_dir", bench.scratch()), None, "a STAMP run")


def label_inference(bench, scans):
    if not find_spec("monailabel"):
        raise Unavailable("needs MONAI Label")
    import psutil

    from tests.label.servers import serving

    run, folder, times = bench.trained(scans), bench.scratch(), []
    (folder / "studies").mkdir()
    shutil.copy(min((bench.written(scans) / "imagesTs").iterdir()), folder / "studies/scan.nii.gz")
    arguments = ("-m", "common", "serve", folder / "studies", "--bundle", run, "--device", bench.device)
    with serving(folder / "server", *arguments) as server:
        for _ in range(1 + REQUESTS):
            began = time.perf_counter()
            server.infer("fewlabel", "scan", folder / "mask.nrrd")
            times.append(time.perf_counter() - began)
        (process,) = (child for child in psutil.Process().children() if "serve" in child.cmdline())
        resident = process.memory_info().rss / 1e6
    ours = {"seconds": statistics.median(times[1:]), "first_seconds": times[0], "peak_mb": resident}
    return beside(ours, None, f"a request for a scan of {scans}; the memory is the server's afterwards")
