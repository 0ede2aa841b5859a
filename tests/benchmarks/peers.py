"""nnU-Net and PyMIC, from the folder that `--peers` names. They run other networks and methods than ours."""

import os
import shutil
import sys
from functools import partial

import numpy as np
import torch

from common.runtime.files import write_csv, write_json

from . import predictions, steps
from .baseline.preprocessing import WORKERS
from .bench import Unavailable, beside
from .measuring import now
from .scans import ATRIUM, WINDOW


def against(bench, peer, figure, ours, what):
    if bench.peers is None:
        raise Unavailable("needs --peers")
    theirs = bench.measure(peer)
    return beside(ours(bench), theirs[figure] | {"peak_mb": theirs["peak_mb"]}, what)


def nnunet(bench):
    """3d_fullres as its planner configures it, predicting with one fold and no mirroring."""
    data, root = bench.dataset(ATRIUM), bench.scratch()
    os.environ |= {f"nnUNet_{name}": str(root / name) for name in ("raw", "preprocessed", "results")}
    sys.path.append(str(bench.peers))
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.run.run_training import get_trainer_from_args

    raw, device = root / "raw/Dataset001_Atrium", torch.device(bench.device)
    shutil.copytree(data / "labelsTr", raw / "labelsTr")
    (raw / "imagesTr").mkdir()
    for label in (data / "labelsTr").iterdir():
        shutil.copy(data / "imagesTr" / label.name, raw / "imagesTr" / label.name.replace(".nii", "_0000.nii"))
    described = {"channel_names": {"0": "MRI"}, "labels": {"background": 0, "left_atrium": 1}, "file_ending": ".nii.gz"}
    write_json(raw / "dataset.json", described | {"numTraining": ATRIUM.labeled})
    planning.extract_fingerprint_dataset(1, num_processes=1)
    planning.plan_experiment_dataset(1)
    planning.preprocess_dataset(1, configurations=["3d_fullres"], num_processes=[1])

    os.environ |= {"nnUNet_n_proc_DA": str(WORKERS)}  # only now: its planner cannot do with none
    trainer, pace = get_trainer_from_args("1", "3d_fullres", "all", device=device), bench.pace()
    trainer.on_train_start()
    while True:
        trainer.train_step(next(trainer.dataloader_train))
        if pace.enough():
            break
    trainer.on_train_end()

    predictor = nnUNetPredictor(use_mirroring=False, perform_everything_on_device=bench.gpu, device=device)
    predictor.initialize_from_trained_model_folder(trainer.output_folder_base, ["all"])

    def predict(files):
        given = [[str(file)] for file in files], str(bench.scratch())
        # Its worker processes take seconds to start, and on two cores there is nothing for them to overlap with.
        (predictor.predict_from_files if WORKERS else predictor.predict_from_files_sequential)(*given)

    return _figures(bench, pace, trainer.batch_size, trainer.configuration_manager.patch_size, predict)


def pymic(bench):
    """Its mean teacher with a 3D U-Net of the V-Net's widths, predicting in half-overlapping windows."""
    sys.path.append(str(bench.peers))
    from pymic.net_run.infer_func import Inferer
    from pymic.net_run.semi_sup import SSLMeanTeacher
    from pymic.util.parse_config import synchronize_config

    data, folder = bench.dataset(ATRIUM), bench.scratch()
    names, patch = (
        sorted(path.name for path in (data / "imagesTr").iterdir()),
        [16, 32, 32] if bench.toy else WINDOW[::-1],
    )
    rows = [{"image": f"imagesTr/{name}", "label": f"labelsTr/{name}"} for name in names]
    write_csv(folder / "labeled.csv", ["image", "label"], 100 * rows[: ATRIUM.labeled])
    write_csv(folder / "unlabeled.csv", ["image"], 100 * rows[ATRIUM.labeled :])
    views = ["NormalizeWithMeanStd", "RandomCrop"]
    dataset = {"tensor_type": "float", "task_type": "seg", "train_dir": str(data), "num_worker": WORKERS // 2}
    dataset |= {"train_csv": str(folder / "labeled.csv"), "train_csv_unlab": str(folder / "unlabeled.csv")}
    dataset |= {"train_batch_size": 2, "train_batch_size_unlab": 2, "patch_size": list(patch)}
    dataset |= {"train_transform": [*views, "LabelToProbability"], "train_transform_unlab": views}
    dataset |= {"test_transform": views[:1], "test_csv": str(folder / "test.csv"), "test_dir": str(folder)}
    network = {"net_type": "UNet", "dimension": 3, "in_chns": 1, "class_num": 2, "feature_chns": [16, 32, 64, 128, 256]}
    training = {"loss_type": ["DiceLoss", "CrossEntropyLoss"], "loss_weight": [1, 1], "deterministic": False}
    training |= {"optimizer": "Adam", "learning_rate": 1e-3, "momentum": 0.9, "weight_decay": 0, "lr_scheduler": None}
    training |= {"iter_max": 1000, "iter_valid": 1}
    testing = {"sliding_window_enable": True, "class_num": 2, "output_dir": str(folder / "masks")}
    config = {"dataset": dataset, "network": network, "training": training, "testing": testing}
    agent = SSLMeanTeacher(synchronize_config(config | {"semi_supervised_learning": {}}))

    # Its own `run` insists on a GPU, so this calls the same parts in the same order.
    agent.create_dataset()
    agent.create_network()
    agent.device, agent.glob_it, pace = torch.device(bench.device), 0, bench.pace()
    agent.create_optimizer(agent.net.to(agent.device).parameters())
    agent.create_loss_calculator()
    agent.trainIter, agent.trainIter_unlab = iter(agent.train_loader), iter(agent.train_loader_unlab)
    while True:
        agent.training()
        if pace.enough():
            break

    @torch.no_grad()
    def predict(files):
        write_csv(folder / "test.csv", ["image"], [{"image": os.path.relpath(file, folder)} for file in files])
        agent.stage, agent.test_set = "test", None
        agent.create_dataset()
        for scan in agent.test_loader:
            logits = Inferer(testing).run(agent.net.eval(), scan["image"].float().to(agent.device))
            agent.save_outputs(scan | {"predict": logits.cpu().numpy()})

    return _figures(bench, pace, 2, patch, predict)


def _figures(bench, pace, batch_size, patch, predict):
    """On a GPU, a scan's time is what it adds to a shorter batch, as ours is."""
    counts, times = (1, 2, 22) if bench.gpu else (0, 1), []
    for count in counts:
        began = now(bench.device)
        if count:
            predict(sorted(predictions.batch(bench, ATRIUM, count).iterdir()))
        times.append(now(bench.device) - began)
    return {
        "step": {"seconds": pace.seconds, "batch": f"{batch_size} of {'x'.join(map(str, patch))}"},
        "scan": {"seconds": float(np.diff(times)[-1] / np.diff(counts)[-1])},
    }


_pretraining, _meta_training = (partial(steps.traced, scans=ATRIUM, stage=name) for name in ("pretrain", "meta_train"))
_prediction = partial(predictions.ours, scans=ATRIUM)
ENTRIES = {
    name: partial(against, peer=peer, figure=figure, ours=ours, what=what)
    for name, peer, figure, ours, what in (
        ("nnunet_step", nnunet, "step", _pretraining, "our supervised step against nnU-Net's, each on its own patches"),
        ("nnunet_predict", nnunet, "scan", _prediction, f"a scan of {ATRIUM}, against nnU-Net without mirroring"),
        ("pymic_step", pymic, "step", _meta_training, "STAMP against PyMIC's mean teacher"),
        ("pymic_predict", pymic, "scan", _prediction, f"a scan of {ATRIUM}, against PyMIC's windows"),
    )
}
