"""Train each tool for each budget, score it, and draw Dice against wall time. Points already measured are kept."""

import argparse
import shutil
from itertools import product
from pathlib import Path

from common.runtime.devices import as_device, best_device
from common.runtime.files import read_json, write_json
from common.runtime.process import take_over

from ..__main__ import _existing, _hardware
from .picture import draw
from .points import measure
from .recipes import DATA_SETS, OURS, TITLES

OUR_MINUTES = (1, 1.5, 3, 5)
PEERS_MINUTES = (1, 3, 5, 15)


def main(arguments=None):
    take_over()
    parser = _parser()
    options = parser.parse_args(arguments)
    points = read_json(options.output) if options.output.exists() else []
    missing = [wanted for wanted in _wanted(options) if not any(wanted.items() <= point.items() for point in points)]
    for wanted in missing:
        if not (options.data and (options.data / wanted["data_set"]).is_dir()):
            parser.error(f"--data must hold the folder {wanted['data_set']}")
        if wanted["tool"] != OURS and not options.peers:
            parser.error(f"{wanted['tool']} needs --peers")
    for wanted in missing:
        folder = options.output.absolute().with_suffix("") / "{tool}_{data_set}_{minutes:g}_{device}".format(**wanted)
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted point left would give it a head start
        folder.mkdir(parents=True)
        figures = measure(**wanted, data=options.data / wanted["data_set"], peers=options.peers, folder=folder)
        points.append(wanted | figures | {"hardware": _hardware(as_device(options.device))})
        write_json(options.output, points)
        print("{tool} on {data_set}: Dice {dice:.4f} after {seconds:.0f} s".format(**points[-1]), flush=True)
    draw([point for point in points if point["device"] == options.device], options.picture)
    print(f"Wrote {options.picture} from {options.output}.")


def _wanted(options):
    for tool, data_set in product(options.tools, options.data_sets):
        for minutes in options.minutes or (OUR_MINUTES if tool == OURS else PEERS_MINUTES):
            yield {"tool": tool, "data_set": data_set, "minutes": minutes, "device": options.device}


def _parser():
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__)
    parser.add_argument("--data", type=_existing, help=f"a folder with the data sets {' and '.join(DATA_SETS)}")
    parser.add_argument("--peers", type=_existing, help="a folder with nnU-Net and PyMIC installed in it")
    parser.add_argument("--tools", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--data_sets", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--minutes", nargs="+", type=float, help=f"by default {OUR_MINUTES}; peers, {PEERS_MINUTES}")
    parser.add_argument("--device", default=best_device())
    parser.add_argument("--output", type=Path, default=Path("build/time_to_dice.json"))
    parser.add_argument("--picture", type=Path, default=Path("docs/images/time_to_dice.png"))
    return parser


if __name__ == "__main__":
    main()
