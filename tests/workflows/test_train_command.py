import json
import shutil

import pytest
import torch

import fewlabel
from common import phantoms
from common.__main__ import main
from common.config.opening import open_workflow
from common.engine import Trainer
from common.packaging.build import package
from tests.helpers import ERANET, STAMP, TOY, refusal
from tests.methods.overlays import ball


def trained(data, run, *words):
    options = [f"--{key}={value}" for key, value in TOY.items()]
    main(["train", str(data), f"--output_dir={run}", *options, *words])
    return json.loads((run / "configs/train.json").read_text())


@pytest.mark.parametrize(("bundle", "reason"), [(STAMP, "for 3D scans"), (ERANET, "for menisci")])
def test_the_data_choose_the_bundle_and_a_cpu_its_size(datasets, tmp_path, capsys, bundle, reason):
    config = trained(datasets[bundle], tmp_path)
    assert f"Training {bundle.split('_')[0]} {reason}.".lower() in capsys.readouterr().out.lower()
    assert config["patch_voxels"] == {STAMP: 196608, ERANET: 9216}[bundle] and config.get("slice_axis") is None


def test_thick_slices_of_anything_go_to_eranet_along_their_own_axis(tmp_path):
    data = phantoms.write_dataset(
        tmp_path / "data", lambda seed: ball(seed, (1, 1, 8)), {"ball": 1}, labeled=2, unlabeled=1, test=0
    )
    config = trained(data, tmp_path / "run", "--overlays=no_pca", "--seed=3")
    assert (config["slice_axis"], config["spacing"], config["seed"]) == ("thickest", [8, 1, 1], 3)
    assert config["mean_teacher"]["prototype_loss"] is None and config["network_def"]["folded"]


@pytest.mark.parametrize("bundle", [STAMP, ERANET])
def test_a_run_is_a_start_with_its_own_network_and_plan(datasets, runs, tmp_path, bundle):
    config = trained(datasets[bundle], tmp_path, f"--start={runs[bundle]}", "--learning_rate=1e-6")
    earlier = json.loads((runs[bundle] / "configs/train.json").read_text())
    assert all(config[key] == earlier[key] for key in ("network_def", "spacing", "labels"))
    ours, theirs = (torch.load(run / "models/model.pt")["head.weight"] for run in (tmp_path, runs[bundle]))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_slips_are_named(datasets, tmp_path):
    assert "Did you mean --max_steps" in refusal(trained, datasets[STAMP], tmp_path, "--max_step=3")
    assert "bundle must be" in refusal(trained, datasets[STAMP], tmp_path, "--bundle=unet")
    assert "Give one of them" in refusal(trained, datasets[STAMP], tmp_path, "--minutes=3")


@pytest.mark.parametrize(
    ("options", "minutes"),
    [
        ({}, 10),
        ({"overlays": "no_feedback"}, 10),
        ({"minutes": 2}, 2),
        ({"max_steps": 50}, None),
        ({"overlays": "demo"}, None),
    ],
)
def test_a_cpu_takes_ten_minutes_unless_something_sets_the_length(datasets, tmp_path, monkeypatch, options, minutes):
    asked = []
    monkeypatch.setattr(Trainer, "run", lambda trainer: asked.append(trainer.folder.minutes))
    refusal(fewlabel.train, datasets[STAMP], tmp_path, device="cpu", **options)  # for it finds no model
    assert asked == [minutes]


@pytest.mark.parametrize(
    ("threads", "bfloat16", "options", "rate"),
    [(2, False, {}, 0.008), (8, False, {}, 0.004), (2, True, {}, 0.004), (2, False, {"learning_rate": 0.1}, 0.1)],
)
def test_three_minutes_get_the_quick_size_on_a_weak_cpu(
    datasets, tmp_path, monkeypatch, threads, bfloat16, options, rate
):
    configs = []
    monkeypatch.setattr(Trainer, "run", lambda trainer: configs.append(trainer.folder.files["configs/train.json"]))
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bfloat16)
    refusal(fewlabel.train, datasets[STAMP], tmp_path, minutes=3, device="cpu", **options)  # it finds no model
    assert json.loads(configs[0])["learning_rate"] == rate


@pytest.mark.parametrize(
    ("bundle", "cores", "overlay", "rate"),
    [
        (STAMP, (1, 64), "seed: 0", 0.008),
        (ERANET, (1, 64), "seed: 0", 0.012),
        (STAMP, (1, 1), "{learning_rate: 0.003, patch_voxels: 100000}", 0.003),
        (ERANET, (1, 1), "{learning_rate: 0.005, batch_size: 4}", 0.005),
        (STAMP, (64, 1), "learning_rate: 0.008", 0.008),
    ],
)
def test_a_run_keeps_its_size_on_other_cores(datasets, tmp_path, monkeypatch, bundle, cores, overlay, rate):
    def begin(trainer):
        with trainer.folder.claimed():
            trainer.folder.stage_dir("pretrain").mkdir(parents=True, exist_ok=True)

    monkeypatch.setattr(Trainer, "run", begin)
    (tmp_path / "mine.yaml").write_text(overlay)
    options = {"minutes": 1, "device": "cpu", "overlays": str(tmp_path / "mine.yaml")}
    for threads in cores:
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        assert "has not finished" in refusal(fewlabel.train, datasets[bundle], tmp_path / "run", **options)
    assert json.loads((tmp_path / "run/run.json").read_text())["settings"]["learning_rate"] == rate


def test_other_structures_start_from_the_weights_with_their_own_plan_and_title(runs, tmp_path, capsys):
    data = phantoms.write_dataset(
        tmp_path / "data", lambda seed: ball(seed, (3, 3, 3)), {"liver": 1}, labeled=2, unlabeled=1, test=0
    )
    config = trained(data, tmp_path / "run", f"--start={runs[STAMP]}", "--learning_rate=1e-6")
    said = capsys.readouterr().out
    assert f"starts from the weights of {runs[STAMP]}" in said and "New to the model: liver" in said
    assert "Not validated" in said or "Do not rely" in said
    assert (config["labels"], config["spacing"]) == ({"liver": 1}, [3, 3, 3])
    ours, theirs = (next(iter(torch.load(run / "models/model.pt").values())) for run in (tmp_path / "run", runs[STAMP]))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)

    shutil.unpack_archive(package(tmp_path / "run", tmp_path / "zoo"), tmp_path)
    for folder in (tmp_path / "run", tmp_path / "stamp_liver"):
        for text in ((folder / name).read_text() for name in ("docs/README.md", "configs/metadata.json")):
            assert "STAMP segmentation of liver" in text and "atrium" not in text.lower()


def test_a_runs_own_config_says_that_it_starts_afresh_and_how_not_to(runs, datasets, tmp_path, capsys):
    config = runs[STAMP] / "configs/train.json"
    open_workflow([config], dataset_dir=datasets[STAMP], output_dir=tmp_path, max_steps=2).run()
    assert f"random weights. To train on from this model's, pass --start {runs[STAMP]}." in capsys.readouterr().out
