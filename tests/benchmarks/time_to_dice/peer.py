"""Another tool's command: `python -m tests.benchmarks.time_to_dice.peer train|predict FOLDER`.

FOLDER holds job.json. Nothing here imports MONAI, whose start-up would count against the tool.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from common.runtime.files import read_json, write_json
from common.runtime.process import heavy_imports, keep_freed_memory, take_over


def main(verb, folder):
    folder = Path(folder)
    job = SimpleNamespace(folder=folder, **read_json(folder / "job.json"))
    sys.path.append(job.peers)
    # The tool gets the allocator and the quick imports that our own command has.
    take_over()
    keep_freed_memory()
    with heavy_imports():
        tool = import_module(f"{__package__}.{job.module}")
    if verb == "train":
        write_json(folder / "trained.json", tool.train(job))
    else:
        tool.predict(job)


if __name__ == "__main__":
    main(*sys.argv[1:])
