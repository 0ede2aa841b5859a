"""PyMIC's URPC (uncertainty-rectified pyramid consistency): its own transforms, network, steps and prediction.

Not its mean teacher: in PyMIC 0.6.2 the teacher's update discards its result, so the teacher never learns.
"""

import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from pymic.io.image_read_write import load_image_as_nd_array, save_nd_array_as_image
from pymic.net_run.semi_sup import SSLURPC
from pymic.util.parse_config import synchronize_config
from pymic.util.post_process import PostKeepLargestComponent

from common.runtime.files import write_csv

from .schedule import shares_done

LEARNING_RATE, DECAY_POWER = 2e-3, 0.9
DROPOUT = [0.0, 0.0, 0.0, 0.1, 0.2]  # of each level
LIST_REPEATS = 100  # or its loaders would start again every few steps
PREPARATION = ["NormalizeWithMeanStd", "Resample", "Pad"]
AUGMENTATION = ["RandomCrop", "RandomRotate", "GammaCorrection", "GaussianNoise"]


def train(job):
    agent = ready_to_train(job)
    began, logs = time.time(), []
    for share in shares_done(job.deadline):
        agent.glob_it = share  # with `iter_max` at 1, this ramps up the weight of the unlabelled scans
        agent.optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - share) ** DECAY_POWER
        logs.append(agent.training())
    seconds = time.time() - began
    torch.save(agent.net.state_dict(), job.folder / "weights.pt")
    return {
        "version": version("pymic"),
        "steps": len(logs),
        "seconds_of_steps": seconds,
        "first_and_last_loss": [logs[0]["loss_sup"], logs[-1]["loss_sup"]],
        "first_and_last_unlabeled_loss": [logs[0]["loss_reg"], logs[-1]["loss_reg"]],
        "widths": agent.config["network"]["feature_chns"],
    }


def ready_to_train(job):
    """Its own `run` insists on a GPU, so this calls the same parts in the same order."""
    agent = _agent(job)
    _prepare(agent, job, "labeled", ["image", "label"], job.labeled)
    _prepare(agent, job, "unlabeled", ["image"], [[scan] for scan in job.unlabeled])
    agent.create_dataset()
    agent.create_optimizer(agent.net.parameters())
    agent.create_loss_calculator()
    agent.trainIter, agent.trainIter_unlab = iter(agent.train_loader), iter(agent.train_loader_unlab)
    return agent


@torch.no_grad()
def predict(job):
    agent = _agent(job)
    agent.net.load_state_dict(torch.load(job.folder / "weights.pt"))
    # Whole scans, padded to sizes that the network can halve at each level.
    multiples = [min(size, 2 ** (len(DROPOUT) - 1)) for size in job.recipe["patch"]]
    agent.config["dataset"] |= {"pad_output_size": multiples, "pad_ceil_mode": True}
    largest_pieces = PostKeepLargestComponent({"keeplargestcomponent_mode": 2})
    agent.net.eval().set_stage("test")
    for scan in job.test:
        sample, transforms = _prepared(agent, scan)
        image = torch.from_numpy(sample["image"])[None].float().to(agent.device)
        sample["predict"] = agent.net(image).cpu().numpy()
        for transform in reversed(transforms):
            if transform.inverse:
                sample = transform.inverse_transform_for_prediction(sample)
        mask = largest_pieces(sample["predict"][0].argmax(0).astype(np.uint8))
        save_nd_array_as_image(mask, str(job.folder / "masks" / Path(scan).name), scan)


def _prepared(agent, image, label=None):
    read = load_image_as_nd_array(image)
    sample = {"image": read["data_array"].astype(np.float32), "spacing": read["spacing"]}
    if label:
        sample["label"] = load_image_as_nd_array(label)["data_array"]
    transforms = agent.get_data_transform_list(*agent.get_transform_names_and_parameters("test"))
    for transform in transforms:
        sample = transform(sample)
    return sample, transforms


def _prepare(agent, job, name, columns, cases):
    """Write each scan once, prepared and uncompressed: PyMIC reads a file for every patch."""
    rows = [{column: f"{name}{number}_{column}.nii" for column in columns} for number in range(len(cases))]
    for row, files in zip(rows, cases, strict=True):
        sample, _ = _prepared(agent, *files)
        for column, file in row.items():
            save_nd_array_as_image(sample[column][0], str(job.folder / file))
    write_csv(job.folder / f"{name}.csv", columns, LIST_REPEATS * rows)


def _agent(job):
    recipe = job.recipe
    dataset = {
        "tensor_type": "float",
        "task_type": "seg",
        "train_dir": str(job.folder),
        "train_csv": str(job.folder / "labeled.csv"),
        "train_csv_unlab": str(job.folder / "unlabeled.csv"),
        "num_worker": job.workers // 2,
        "train_batch_size": recipe["batch"],
        "train_batch_size_unlab": recipe["unlabeled_batch"],
        "patch_size": recipe["patch"],
        "test_transform": PREPARATION,
        "train_transform": [*AUGMENTATION, "LabelToProbability"],
        "train_transform_unlab": AUGMENTATION,
        "resample_output_spacing": recipe["spacing"],
        "randomcrop_foreground_focus": True,
        "randomrotate_angle_range_d": [-30, 30],
    }
    network = {
        "net_type": "UNet",
        "dimension": 2 if recipe["patch"][0] == 1 else 3,
        "in_chns": 1,
        "class_num": job.classes,
        "feature_chns": [recipe["width"] * 2**level for level in range(len(DROPOUT))],
        "dropout": DROPOUT,
        "multiscale_pred": True,
    }
    training = {
        "loss_type": ["DiceLoss", "CrossEntropyLoss"],
        "loss_weight": [0.5, 0.5],
        "deep_supervise": True,
        "optimizer": "Adam",
        "learning_rate": LEARNING_RATE,
        "momentum": None,
        "weight_decay": 1e-5,
        "lr_scheduler": None,
        "deterministic": False,
        "iter_max": 1,
        "iter_valid": 1,
    }
    consistency = {"regularize_w": 0.1, "rampup_end": 2 / 3}
    config = {"dataset": dataset, "network": network, "training": training, "semi_supervised_learning": consistency}
    agent = SSLURPC(synchronize_config(config))
    agent.create_network()
    agent.device = torch.device(job.device)
    agent.net.to(agent.device)
    return agent
