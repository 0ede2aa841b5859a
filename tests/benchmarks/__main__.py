"""Time every feature beside its baseline, print a table and write the figures as JSON and as text."""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

import monai
import torch

from common.runtime.devices import as_device, best_device, number_format
from common.runtime.files import write_json
from common.runtime.process import take_over

from .bench import Bench, Unavailable
from .entries import ENTRIES, GROUPS

ROW = "{:32} {:>9} {:>9} {:>8} {:>8}  {}"


def main(arguments=None):
    take_over()
    options = vars(_parser().parse_args(arguments))
    chosen, output = options.pop("names") or GROUPS, options.pop("output")
    table = output.with_suffix(".txt")
    names = dict.fromkeys(name for each in chosen for name in GROUPS.get(each, [each]))
    hardware, entries = _hardware(as_device(options["device"])), []
    lines = [
        ", ".join(f"{name}: {value}" for name, value in hardware.items()),
        ROW.format("", "seconds", "baseline", "speed-up", "peak MB", ""),
    ]
    print(*lines, sep="\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="bench") as folder:
        bench = Bench(folder=Path(folder), **options)
        for name in names:
            entries.append(_take(name, bench) | {"hardware": hardware} | ({"toy": True} if bench.toy else {}))
            write_json(output, entries)
            lines.append(_row(entries[-1]))
            table.write_text("\n".join(lines) + "\n")
            print(lines[-1], flush=True)
    print(f"Wrote {output} and {table}.")
    return int(any("error" in entry for entry in entries))


def _parser():
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks",
        description=__doc__,
        epilog="groups and their entries:\n" + "\n".join(f"  {name}: {' '.join(GROUPS[name])}" for name in GROUPS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", type=_name, help="entries or groups; by default all")
    parser.add_argument("--device", default=best_device())
    parser.add_argument("--output", type=Path, default=Path("bench.json"))
    parser.add_argument("--toy", action="store_true", help="tiny sizes, only to see that the benchmarks run")
    parser.add_argument("--data", type=_existing, help="a real data set with test labels, for the group `real`")
    parser.add_argument("--labeled", type=int, help="how many of its labels to train on")
    parser.add_argument("--minutes", type=float, help="how long to train on it; by default as the command chooses")
    parser.add_argument("--run", type=_existing, help="a finished run on it")
    parser.add_argument("--baseline_run", type=_existing, help="the baseline's network; by default that of --run")
    return parser


def _name(text):
    if text not in GROUPS | ENTRIES:
        raise argparse.ArgumentTypeError(f"there is no entry or group {text}; --help lists them")
    return text


def _existing(text):
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def _take(name, bench):
    entry, began = {"name": name, "seconds": None, "baseline_seconds": None, "peak_mb": None}, time.perf_counter()
    try:
        entry |= ENTRIES[name](bench)
    except Unavailable as reason:
        entry["skipped"] = str(reason)
    except Exception as error:
        traceback.print_exc()
        entry["error"] = f"{type(error).__name__}: {error}"
    return entry | {"took_seconds": round(time.perf_counter() - began, 1)}


def _row(entry):
    ours, theirs, peak = entry["seconds"], entry["baseline_seconds"], entry["peak_mb"]
    cells = [f"{value:.4g}" if value else "" for value in (ours, theirs)]
    cells += [f"{theirs / ours:.2f}x" if ours and theirs else "", f"{peak:.0f}" if peak else ""]
    remarks = [f"{kind}: {entry[kind].splitlines()[0]}" for kind in ("error", "skipped") if kind in entry]
    return ROW.format(entry["name"], *cells, "; ".join(filter(None, [*remarks, entry.get("what")])))


def _hardware(device):
    listed = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", listed.read_text()) if listed.exists() else None
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        "processor": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "precision": str(number_format("auto", device)),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "monai": monai.__version__,
    }


if __name__ == "__main__":
    sys.exit(main())
