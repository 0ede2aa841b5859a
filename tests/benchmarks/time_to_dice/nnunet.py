"""nnU-Net v2: its own planning, preprocessing, augmentation, steps and prediction, without its validation."""

import multiprocessing.dummy
import os
import time
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
from nnunetv2.experiment_planning.experiment_planners.default_experiment_planner import ExperimentPlanner
from nnunetv2.training.nnUNetTrainer.variants.data_augmentation.nnUNetTrainerNoMirroring import nnUNetTrainerNoMirroring

from common.runtime.files import read_json, write_json

from .schedule import shares_done

DATASET, NUMBER, FOLD = "Dataset001_Few", 1, "all"


def train(job):
    _use_folders(job)
    described = _write_raw(job)
    # Each of its worker processes would spend seconds importing PyTorch again.
    with patch("multiprocessing.get_context", lambda method: multiprocessing.dummy):
        planning.extract_fingerprint_dataset(NUMBER, num_processes=torch.get_num_threads(), verbose=False)
        plans = _plan(job)
        planning.preprocess_dataset(NUMBER, "nnUNetPlans", [job.recipe["configuration"]], [torch.get_num_threads()])

    os.environ.update(nnUNet_n_proc_DA=str(job.workers))  # only now: its planner cannot do with none
    plans["continue_training"] = False
    trainer = nnUNetTrainerNoMirroring(plans, job.recipe["configuration"], FOLD, described, torch.device(job.device))
    trainer.plot_network_architecture = lambda: None
    trainer.on_train_start()
    began, losses = time.time(), []
    for share in shares_done(job.deadline):
        trainer.lr_scheduler.step(share * trainer.num_epochs)
        losses.append(float(trainer.train_step(next(trainer.dataloader_train))["loss"]))
    seconds = time.time() - began
    trainer.on_train_end()
    planned = trainer.configuration_manager
    return {
        "version": version("nnunetv2"),
        "steps": len(losses),
        "seconds_of_steps": seconds,
        "first_and_last_loss": [losses[0], losses[-1]],
        "spacing": planned.spacing,
        "patch": planned.patch_size,
        "batch": trainer.batch_size,
        "widths": planned.network_arch_init_kwargs["features_per_stage"],
    }


def predict(job):
    _use_folders(job)
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.postprocessing.remove_connected_components import remove_all_but_largest_component_from_segmentation

    device = torch.device(job.device)
    predictor = nnUNetPredictor(use_mirroring=False, perform_everything_on_device=device.type == "cuda", device=device)
    (model,) = (job.folder / "results" / DATASET).iterdir()
    predictor.initialize_from_trained_model_folder(str(model), [FOLD])
    files = predictor.plans_manager.image_reader_writer_class()
    for scan in job.test:
        image, properties = files.read_images([scan])
        mask = predictor.predict_single_npy_array(image, properties)
        for value in range(1, job.classes):
            mask = remove_all_but_largest_component_from_segmentation(mask, value)
        files.write_seg(mask, str(job.folder / "masks" / Path(scan).name), properties)


def _use_folders(job):
    os.environ.update({f"nnUNet_{name}": str(job.folder / name) for name in ("raw", "preprocessed", "results")})


def _write_raw(job):
    raw = job.folder / "raw" / DATASET
    for part in ("imagesTr", "labelsTr"):
        (raw / part).mkdir(parents=True)
    for number, (image, label) in enumerate(job.labeled):
        (raw / f"imagesTr/case{number}_0000.nii.gz").symlink_to(image)
        (raw / f"labelsTr/case{number}.nii.gz").symlink_to(label)
    labels = {"background": 0} | {f"structure_{value}": value for value in range(1, job.classes)}
    described = {"channel_names": {"0": "MRI"}, "labels": labels, "file_ending": ".nii.gz"}
    described["numTraining"] = len(job.labeled)
    write_json(raw / "dataset.json", described)
    return described


def _plan(job):
    """Its planner's plans. Where the recipe names a patch, the planner designs the network for that one."""
    recipe, planner = job.recipe, ExperimentPlanner(NUMBER)
    planner.plan_experiment()
    file = job.folder / "preprocessed" / DATASET / "nnUNetPlans.json"
    plans = read_json(file)
    if "patch" in recipe:
        planner.UNet_base_num_features = recipe["width"]
        planner.UNet_max_features_2d = planner.UNet_max_features_3d = 8 * recipe["width"]
        planned = plans["configurations"][recipe["configuration"]]
        spacing, patch_size = np.array(recipe["spacing"]), np.array(recipe["patch"])
        # Told that the median scan is no larger than the patch, it takes that patch.
        small = planner.get_plans_for_configuration(spacing, patch_size, planned["data_identifier"], 1, {})
        planned["architecture"], planned["batch_size"] = small["architecture"], recipe["batch"]
        planned["spacing"], planned["patch_size"] = recipe["spacing"], small["patch_size"]
        planner.save_plans(plans)
    return read_json(file)
