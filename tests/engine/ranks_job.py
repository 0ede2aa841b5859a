"""What each rank does for test_ranks.py: `python -m tests.engine.ranks_job FOLDER HEARTS KNEES`."""

import os
import signal
import sys
from functools import partial
from pathlib import Path

import torch
from ignite.engine import Events
from torch import nn

from common.engine.events import StageEvents
from common.engine.weights import save_weights
from common.learner import Learner
from common.losses import SegmentationLoss
from common.methods import Batch, Stamp
from common.runtime import ranks
from common.sampling import dataset
from common.schedules import PolynomialDecay
from common.transforms import Chain
from tests.helpers import ERANET, STAMP, clock, refusal, workflow

# ERANet streams, and reaches a checkpoint at step 20 of its second stage.
STREAMED = {
    "max_steps": 36,
    "pretrain#share": 0,
    "u1#share": 1,
    "u3#share": 3,
    "u4#share": 0,
    "select#selector#threshold": 0,
}
STREAMED |= {"pool_gb": 1e-6, "train#trainer#checkpoint_seconds": 0}
KILLED_AT = 31


def stamp_steps(samples):
    """Two steps' h and the teacher's weights, for a network and a loss that take each sample on its own."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv3d(1, 4, 3, padding=1), nn.Tanh(), nn.Conv3d(4, 2, 1)).double()
    image, unlabeled = torch.randn(2, 4, 1, 6, 6, 6, dtype=torch.float64)
    batch = Batch(image[samples], (image[samples, 0] > 0).long(), unlabeled[samples])
    learners = [Learner(partial(torch.optim.SGD, lr=0.5), PolynomialDecay()) for _ in range(2)]
    method = Stamp(*learners, Chain([]), SegmentationLoss(), SegmentationLoss(), threshold=0)
    method.start(network, torch.device("cpu"))
    feedback = [method.step(batch, clock(step))["h"].detach() for step in range(2)]
    return {"h": torch.stack(feedback), "teacher": method.teacher.network.state_dict()}


def cst_scores(data, folder):
    """The table of reliabilities for snapshots that find something, and drift."""
    trainer = workflow(ERANET, data, folder).trainer
    select = trainer.stages[2].pseudo_labels
    for name, weight in trainer.network.named_parameters():
        nn.init.zeros_(weight) if name.endswith("bias") else nn.init.normal_(weight)
    with ranks.together():
        for path in select.weights(folder / "stages/u1") if ranks.is_first() else []:
            trainer.network.head.weight.data += 0.3 * torch.randn_like(trainer.network.head.weight)
            save_weights(path, trainer.network)
    select.run(trainer._load_scans(), trainer.network)
    return (folder / "stages/select/reliability.csv").read_text()


def watched_run(bundle, data, folder, **options):
    trainer = workflow(bundle, data, folder, **options).trainer
    seen = {"states": [], "losses": [], "prepared": [], "scored": [], "finished": []}
    if not ranks.is_first():  # as if a handler had loaded other weights on rank 0
        nn.init.normal_(next(trainer.network.parameters()))

    @trainer.on(StageEvents.STAGE_COMPLETED)
    def keep_state():
        state = trainer.current.stage.method.state_dict()
        seen["states"].append({name: value.clone() for name, value in state.items() if torch.is_tensor(value)})

    def noting(notes, function, note):
        return lambda *arguments: (seen[notes].append(note(*arguments)), function(*arguments))[1]

    trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: seen["losses"].append(trainer.state.output["loss"]))
    trainer.add_event_handler(StageEvents.RUN_FINISHED, lambda: seen["finished"].append(True))
    prepare = dataset.apply_transforms
    dataset.apply_transforms = noting("prepared", prepare, lambda _, case: case["image"])
    if bundle == ERANET:
        select = trainer.stages[1].pseudo_labels
        select.label = noting("scored", select.label, lambda _, scan, maps: scan)
    trainer.run()
    dataset.apply_transforms = prepare
    return seen


def refused_when_one_rank_diverges(data, folder):
    trainer = workflow(STAMP, data, folder).trainer
    if not ranks.is_first():
        trainer.stages[0].method.loss.cross_entropy = float("nan")
    return refusal(trainer.run)


def main(folder, hearts, knees):
    rank = ranks.rank()
    results = {
        "stamp": stamp_steps(slice(2 * rank, 2 * rank + 2)),
        "cst": cst_scores(knees, folder / "cst"),
        STAMP: watched_run(STAMP, hearts, folder / STAMP, max_steps=4),
        ERANET: watched_run(ERANET, knees, folder / ERANET, **STREAMED),
        "diverged": refused_when_one_rank_diverges(hearts, folder / "diverged"),
        "other data": refusal(ranks.map_shared, str, range(3 + rank)),
        "apart": refusal(workflow(STAMP, hearts, folder / f"apart_{rank}").run),
        "other options": refusal(workflow(STAMP, hearts, folder / "other options", seed=rank).run),
    }
    torch.save(results, folder / f"{rank}.pt")
    trainer = workflow(ERANET, knees, folder / "killed", **STREAMED).trainer
    if not ranks.is_first():
        trainer.add_event_handler(
            Events.ITERATION_COMPLETED(once=KILLED_AT), lambda: os.kill(os.getpid(), signal.SIGKILL)
        )
    trainer.run()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
