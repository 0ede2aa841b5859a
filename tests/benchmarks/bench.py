"""What entries share: the device, the generated scans, briefly trained runs, and figures already taken."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from monai.bundle import ConfigWorkflow

from common.bundle_files import bundle_config

from .measuring import Pace, in_own_process, on_gpu
from .scans import ATRIUM, ERANET, STAMP

TOY_SHRINKING = 4
# Enough for masks that look like masks: cleaning and packing noise would cost more than real ones do.
BRIEF_TRAINING = {
    STAMP: ((), {"stages": ["@pretrain"], "patch_size": 48, "max_steps": 150, "learning_rate": 0.005}),
    ERANET: (("methods/labels_only.yaml",), {"patch_size": 96, "batch_size": 3, "max_steps": 200}),
}


class Unavailable(Exception):
    """An entry needs something that is not there. It is skipped, and has not failed."""


class Training(ConfigWorkflow):
    def part(self, name):
        """Resolve a config id here, where the config's parts can find their workflow on the call stack."""
        return self.parser.get_parsed_content(name)


@dataclass
class Bench:
    """
    Attributes:
        toy: tiny sizes, which show that the benchmarks run and nothing else.
        data, labeled, run, baseline_run: a real data set and finished runs on it, if any.
        minutes: for training on it; by default as the command chooses.
    """

    device: str
    folder: Path
    toy: bool = False
    data: Path | None = None
    labeled: int | None = None
    minutes: float | None = None
    run: Path | None = None
    baseline_run: Path | None = None
    taken: dict = field(default_factory=dict)

    @property
    def gpu(self):
        return self.device != "cpu"

    def measure(self, function, *args, **options):
        """The figures of `function(self, ...)` with its peak memory. Entries that need the same ones share them."""
        key = repr((function.__module__, function.__name__, args, options))
        if key not in self.taken:
            call = (function, self, *args)
            self.taken[key] = on_gpu(self.device, *call, **options) if self.gpu else in_own_process(*call, **options)
        return self.taken[key]

    def pace(self, steps=None, seconds=None):
        warmup, usual_steps, usual_seconds = (6, 20, 1) if self.gpu else (1, 1, 4)
        if self.toy:
            usual_steps, usual_seconds = 1, 0
        return Pace(self.device, warmup, steps or usual_steps, usual_seconds if seconds is None else seconds)

    def scratch(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def dataset(self, scans):
        return (scans.shrunk(TOY_SHRINKING) if self.toy else scans).write(self.folder / scans.name)

    def written(self, scans):
        """As `dataset`, for an entry's own code: the work is kept out of the process that starts all others."""
        return self.measure(_write, scans)["folder"]

    def workflow(self, scans, *overlays, **options):
        """The bundle's own training config on `scans`."""
        given = {"dataset_dir": self.dataset(scans), "output_dir": self.scratch(), "device": self.device} | options
        if self.toy:
            given |= {"patch_size": 32, "spacing": None, "batch_size": 2, "compile": False}
        configs = [str(bundle_config(scans.bundle, name)) for name in ("train.yaml", *overlays)]
        workflow = Training(configs, **given)
        workflow.initialize()
        return workflow

    def trained(self, scans):
        """A run with the default network and plan."""
        source = ATRIUM if scans.bundle == STAMP else scans  # all atria have one spacing
        for each in (scans, source):
            self.written(each)
        return self.measure(_train_briefly, source)["run"]


def _write(bench, scans):
    return {"folder": bench.dataset(scans)}


def _train_briefly(bench, scans):
    overlays, options = BRIEF_TRAINING[scans.bundle]
    options = options | {"compile": False, "output_dir": bench.folder / f"{scans.name}_run"}
    options |= {"train#trainer#validator": None} | ({"max_steps": 4} if bench.toy else {})
    bench.workflow(scans, *overlays, **options).run()
    return {"run": options["output_dir"]}


def beside(ours, baseline, what):
    """An entry from two sets of figures. Lists, such as the losses of each step, are left out."""
    theirs = {f"baseline_{name}": value for name, value in (baseline or {}).items()}
    return {"what": what} | {name: value for name, value in (ours | theirs).items() if not isinstance(value, list)}
