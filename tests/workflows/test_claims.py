"""A score or a measure is of what it claims, and nothing of the user's is lost."""

import csv
import json
import shutil
import sys

import numpy as np
import pytest
import torch
from ignite.engine import Events

from common import phantoms
from common.__main__ import main
from common.commands.check import check
from common.commands.measure import measure
from common.engine import compilation
from common.engine.weights import load
from common.inferers import WholeScanInferer
from common.runtime import devices, process
from common.runtime.errors import users_fault
from common.workflows import evaluators
from common.workflows.evaluation import evaluate
from common.workflows.prediction import predict
from tests.helpers import ERANET, STAMP, TOY, box, noise, refusal, save, train, workflow
from tests.writers import write_itk, write_segmentation

EYE = np.eye(4)


def dataset(root, count=4):
    for index in range(count):
        save(root / f"images/c{index}.nii", noise(seed=index))
        save(root / f"labels/c{index}.nii", box())
    return root


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_a_file_is_never_scored_against_itself_or_one_of_two_references(tmp_path):
    assert "are one file" in refusal(evaluate, dataset(tmp_path / "data"), tmp_path / "data")
    for name in ("masks/x_seg.nii", "truth/x.nii"):
        save(tmp_path / name, box())
    assert evaluate(tmp_path / "masks", tmp_path / "truth").mean_dice == 1
    save(tmp_path / "truth/x_mask.nii", box())
    assert "the same case" in refusal(evaluate, tmp_path / "masks", tmp_path / "truth")


def test_names_that_do_not_match_are_refused(tmp_path):
    for folder in ("masks", "truth"):
        save(tmp_path / folder / "x.nii", box() + box(value=2, start=0, stop=3))
    (tmp_path / "masks/labels.json").write_text('{"rv": 1, "lv": 2}')
    (tmp_path / "truth/dataset.json").write_text('{"labels": {"left ventricle": 1, "right ventricle": 2}}')
    assert "rv, lv is not among" in refusal(evaluate, tmp_path / "masks", tmp_path / "truth")


def test_the_ignore_label_is_not_scored(tmp_path):
    data, truth = dataset(tmp_path / "data", 1), box()
    truth[..., 10:] = 2
    save(data / "labels/c0.nii", truth)
    (data / "dataset.json").write_text('{"labels": {"background": 0, "organ": 1, "ignore": 2}}')
    summary = evaluate(save(tmp_path / "masks/c0.nii", box()).parent, data).summary
    assert (summary["mean_dice"], summary["reference_values_not_scored"]) == (1, [])


def test_missing_and_failed_masks_are_in_the_headline(tmp_path):
    data = dataset(tmp_path / "data")
    save(tmp_path / "masks/c0.nii", box())
    (tmp_path / "masks/c1.nii").write_text("damaged")
    assert "c1.nii" in refusal(evaluate, tmp_path / "masks", data)
    assert "Only 1 of 4 references were scored" in (tmp_path / "masks/report.html").read_text()


@pytest.mark.parametrize(
    ("file", "array", "message"),
    [
        ("images/c3.nii", box(start=3), "Is it a mask"),
        ("labels/c3.nii", 1 - box(), "Is it inverted"),
        ("labels/c3.nii", box() + box(value=7, start=2, stop=3), "alone holds the value 7"),
    ],
    ids=["mask as scan", "inverted", "stray value"],
)
def test_check_names_a_spoilt_file(tmp_path, file, array, message):
    save(dataset(tmp_path) / file, array)
    said = refusal(check, tmp_path, tmp_path / "check")
    assert file in said and message in said


def test_check_names_a_mistyped_segment_and_takes_scans_without_labels(tmp_path, capsys):
    for index in range(3):
        write_itk(tmp_path / f"c{index}.nrrd", noise(seed=index), EYE)
    check(tmp_path, tmp_path / "check")
    assert "No scan has a label" in capsys.readouterr().out
    for index, name in enumerate(["Medial meniscus", "Medial meniscus", "Medial menisus"]):
        segments = [("Lateral meniscus", 0, 1), (name, 0, 2)]
        write_segmentation(tmp_path / f"c{index}.seg.nrrd", [box() + box(value=2, start=0, stop=4)], EYE, segments)
    assert "c2.seg.nrrd alone holds medial_menisus" in refusal(check, tmp_path, tmp_path / "check")


def test_overlapping_segments_are_each_measured_whole(tmp_path):
    write_segmentation(
        tmp_path / "a.seg.nrrd", [box(), box(start=7, stop=12)], EYE, [("organ", 0, 1), ("lesion", 1, 1)]
    )
    structures = measure(tmp_path).summary["structures"]
    assert [own["volume_ml"]["mean"] for own in structures.values()] == [1, 0.125]
    write_segmentation(
        tmp_path / "masks/a.seg.nrrd", [box(start=7, stop=12), box()], EYE, [("lesion", 0, 1), ("organ", 1, 1)]
    )
    assert evaluate(tmp_path / "masks", tmp_path / "a.seg.nrrd").mean_dice == 1


def test_impossible_anatomy_is_named(tmp_path):
    _, label, affine = phantoms.knee(0, (20, 48, 48))
    save(tmp_path / "sound.nii", label, affine)
    save(tmp_path / "swapped.nii", np.array([0, 1, 2, 4, 3], np.uint8)[label], affine)
    save(tmp_path / "huge.nii", label, affine @ np.diag([3, 3, 3, 1]))
    measure(tmp_path, labels=phantoms.KNEE_LABELS)
    flags = {row["case"]: row["flags"] for row in table(tmp_path / "measurements/cases.csv")}
    assert not flags["sound"] and "sides swapped" in flags["swapped"] and "no meniscus has" in flags["huge"]


def test_flags_reach_the_headline_and_the_measurements_and_a_packages_scores_its_report(runs, tmp_path):
    run = shutil.copytree(runs[STAMP], tmp_path / "bundle")
    (run / "metrics.json").unlink()
    metadata = json.loads((run / "configs/metadata.json").read_text()) | {"eval_metrics": {"test_mean_dice": 0.912}}
    (run / "configs/metadata.json").write_text(json.dumps(metadata))
    masks = predict(run, dataset(tmp_path / "data", 2), tmp_path / "masks")
    report = (masks / "report.html").read_text()
    assert "All 2 masks are flagged" in report and "0.912 on test scans" in report
    measure(masks)
    assert all(row["flags"] for row in table(masks / "measurements/cases.csv"))


def test_settings_that_would_do_nothing_are_refused(datasets, tmp_path):
    def refused(*overlays, **options):
        return refusal(train, ERANET, datasets[ERANET], tmp_path, *overlays, **options)

    assert "prototype_loss would have no effect" in refused(
        "cpu.yaml", "methods/labels_only.yaml", "methods/no_pca.yaml"
    )
    assert "labeled_share would have no effect" in refused("methods/mean_teacher.yaml", labeled_share=0.3)
    assert "no_era would have no effect" in refused("methods/no_era.yaml", menisci=[])
    assert "from 0 to 1, not 80" in refused(**{"select#selector#threshold": 80})
    random = {"_target_": "RandFlipd", "keys": "image"}
    assert "RandFlipd is random" in refused(**{"train#preprocessing#transforms#0": random})
    compare = ["compare", str(datasets[ERANET]), "--bundle=eranet", f"--output_dir={tmp_path}"]
    assert "no effect" in refusal(main, [*compare, "--methods=default,labels_only+no_pca"])


def test_a_terminated_run_ends_with_its_weights(datasets, tmp_path):
    trainer = workflow(STAMP, datasets[STAMP], tmp_path).trainer
    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=7), trainer.terminate)
    trainer.run()
    assert json.loads((tmp_path / "metrics.json").read_text())["steps"] == 7
    assert torch.equal(
        load(tmp_path / "models/model.pt")["head.weight"], trainer.current.stage.method.product.head.weight
    )


@pytest.mark.parametrize("record", ["run.json", "comparison.json"])
def test_another_programs_folder_is_left_alone(datasets, tmp_path, record):
    (tmp_path / record).write_text('{"mine": 1}')
    words = ["train" if record == "run.json" else "compare", str(datasets[STAMP]), f"--output_dir={tmp_path}"]
    assert "in use for something else" in refusal(main, words)
    assert [path.name for path in tmp_path.iterdir()] == [record]


def test_predictions_never_become_labels(runs, tmp_path):
    message = refusal(predict, runs[STAMP], dataset(tmp_path) / "images", tmp_path / "labels")
    assert "would pass for them" in message and "overwrite" not in message


def test_damaged_weights_are_refused(runs, tmp_path):
    content = bytearray((runs[STAMP] / "models/model.pt").read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "model.pt").write_bytes(content)
    assert "damaged" in refusal(load, tmp_path / "model.pt")


def test_predicting_again_skips_what_is_done_and_any_failure_spares_the_others(runs, tmp_path, monkeypatch, capsys):
    scans, infer = dataset(tmp_path) / "images", evaluators.ScanEvaluator._infer

    def short_of_memory(self, scan, network):
        return torch.empty(2**50) if scan.case["name"] == "c1" else infer(self, scan, network)

    with monkeypatch.context() as patch:
        patch.setattr(evaluators.ScanEvaluator, "_infer", short_of_memory)
        assert "c1.nii needs more memory" in refusal(predict, runs[STAMP], scans, tmp_path / "masks")
    predict(runs[STAMP], scans, tmp_path / "masks")
    assert f"Wrote 1 mask to {tmp_path / 'masks'}. 3 more were there already" in capsys.readouterr().out
    assert len(table(tmp_path / "masks/flags.csv")) == 4


def test_a_path_with_a_hash_stays_whole(datasets, runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset(tmp_path / "batch #2", 1)
    main(["predict", str(runs[STAMP]), "batch #2", "--output_dir=masks#2"])
    assert (tmp_path / "masks#2/c0.nii.gz").exists()
    monkeypatch.setattr(sys, "argv", ["run", "--dataset_dir", "batch #2"])
    assert len(workflow(STAMP, "batch", tmp_path / "run").parser.get_parsed_content("split").labeled) == 1


@pytest.mark.parametrize(
    "content", [b"a:\n\tb: 1", b"# nothing", "# gr\u00f6\u00dfe".encode("cp1252"), b"method:\n  threshold: 0.9"]
)
def test_a_slip_in_an_overlay_gets_one_line(datasets, tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content)
    message = refusal(main, ["train", str(datasets[STAMP]), f"--overlays={tmp_path / 'mine.yaml'}"])
    assert ("mine.yaml" in message or "method::threshold" in message) and "\n" not in message


def test_a_gpu_that_is_full_or_too_old_is_named():
    assert "--batch_size" in users_fault(torch.OutOfMemoryError())
    builds = ["sm_75", "sm_80", "sm_90", "compute_90"]
    assert [devices._has_kernels(card, builds) for card in ((6, 1), (7, 0), (8, 6), (12, 0))] == [
        False,
        False,
        True,
        True,
    ]


def test_without_a_compiler_training_goes_on(datasets, tmp_path, monkeypatch, capsys):
    def no_compiler(*args, **kwargs):
        raise RuntimeError("Python.h: No such file")

    monkeypatch.setattr(torch, "compile", no_compiler)
    monkeypatch.setattr("common.engine.acceleration.can_compile", compilation.can_compile.__wrapped__)
    assert (train(STAMP, datasets[STAMP], tmp_path, compile=True) / "models/model.pt").exists()
    assert "uncompiled" in capsys.readouterr().out


def test_without_onednn_a_pass_is_smaller_and_in_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    sizes = []
    WholeScanInferer([TOY["patch_size"]] * 3)(torch.zeros(1, 1, 144, 144, 144), lambda x: sizes.append(x.numel()) or x)
    assert max(sizes) <= 2**21 and devices.number_format("auto", torch.device("cpu")) == torch.float32


def test_ctrl_c_ends_in_one_line_and_keeps_what_is_done(runs, tmp_path, monkeypatch, capsys):
    scans, step = dataset(tmp_path, 2) / "images", evaluators.Predictor._iteration

    def interrupted(self, engine, case):
        step(self, engine, case)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
        patch.setattr(evaluators.Predictor, "_iteration", interrupted)
        predict(runs[STAMP], scans, tmp_path / "masks")
    process._report(caught.type, caught.value, caught.tb)
    assert capsys.readouterr().err.endswith("Stopped. Repeat the command to carry on.\n")
    predict(runs[STAMP], scans, tmp_path / "masks")
    assert "were there already" in capsys.readouterr().out
