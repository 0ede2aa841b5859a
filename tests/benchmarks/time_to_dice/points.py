"""One point of a curve: train from nothing against the clock, then predict and score off the clock."""

import time

from common.data.split import split_dataset
from common.runtime.files import read_json, write_json

from ..baseline.preprocessing import WORKERS
from ..cold import mean_dice, train_cold
from ..measuring import command
from .recipes import DATA_SETS, OURS, PEERS

PEER = ("-m", f"{__package__}.peer")


def measure(tool, data_set, minutes, data, device, peers, folder):
    if tool == OURS:
        options = "--labeled", DATA_SETS[data_set]["labeled"], *DATA_SETS[data_set]["options"], "--minutes", minutes
        figures = train_cold(data, folder, device, *options)
    else:
        figures = _peer(PEERS[tool], data_set, minutes, data, device, peers, folder)
    return figures | {"dice": mean_dice(folder / "masks", data)}


def _peer(peer, data_set, minutes, data, device, peers, folder):
    split = split_dataset(data, DATA_SETS[data_set]["labeled"])
    job = {
        "module": peer["module"],
        "recipe": peer[data_set],
        "peers": str(peers),
        "device": device,
        "workers": 0 if device == "cpu" else WORKERS,  # on a CPU the steps already fill the cores
        "classes": DATA_SETS[data_set]["classes"],
        "labeled": [[str(case["image"]), str(case["label"])] for case in split.labeled],
        "unlabeled": [str(case["image"]) for case in split.unlabeled],
        "test": [str(case["image"]) for case in split.test],
    }
    (folder / "masks").mkdir()
    write_json(folder / "job.json", job | {"deadline": time.time() + 60 * minutes})
    figures = command(*PEER, "train", folder)
    command(*PEER, "predict", folder)
    return figures | peer[data_set] | read_json(folder / "trained.json")
