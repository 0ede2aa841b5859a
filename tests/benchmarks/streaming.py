"""Small knee phantoms through one small pool, then ten times as many: `python -m tests.benchmarks.streaming`.

Times are the process's CPU time, so they include the reading that threads would hide on a spare core.
"""

import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ignite.engine import Events

from common.engine.events import StageEvents

from .bench import Bench
from .scans import KNEE

FEW = replace(KNEE.shrunk(2), labeled=2, unlabeled=14, test=0)
OPTIONS = {"network_def#widths": [4, 8, 8, 8, 8], "patch_size": 96, "batch_size": 4, "max_steps": 600}
OPTIONS |= {"precision": "float32", "u1#snapshots": 2, "select#selector#threshold": 0}
OPTIONS |= {"pool_gb": 0.01, "train#trainer#validator": None}


def streamed_run(bench, scans):
    began, ticks, figures = time.process_time(), defaultdict(list), {}
    trainer = bench.workflow(scans, **OPTIONS).part("train#trainer")

    @trainer.on(StageEvents.STAGE_STARTED)
    def note_preparation():
        figures.setdefault("seconds to the first step", time.process_time() - began)

    @trainer.on(Events.ITERATION_STARTED)
    def note_step():
        ticks[trainer.current.stage.name].append(time.process_time())

    trainer.run()
    figures |= {f"ms a {name} step": 1000 * (times[-1] - times[1]) / len(times[2:]) for name, times in ticks.items()}
    return {"MB of scans": trainer.workspace.size / 1e6} | figures


def main():
    with tempfile.TemporaryDirectory(prefix="bench") as folder:
        bench = Bench("cpu", Path(folder))
        for scans in (FEW, replace(FEW, name="many", labeled=10 * FEW.labeled, unlabeled=10 * FEW.unlabeled)):
            bench.dataset(scans)
            figures = ", ".join(f"{name}: {value:.1f}" for name, value in bench.measure(streamed_run, scans).items())
            print(f"{scans.labeled + scans.unlabeled} scans of {scans}. {figures}", flush=True)


if __name__ == "__main__":
    main()
