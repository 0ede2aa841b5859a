import json
import shutil

import nibabel
import numpy as np
import pytest
import torch

from common.comparison.study import compare
from common.data.labels import UNKNOWN
from common.methods import ClassFeedback
from common.runtime.files import read_json, write_arrays
from common.sampling.pools import resident_pool
from common.workflows.evaluation import evaluate
from tests.helpers import BUNDLES, ERANET, STAMP, TOY, box, same_weights, save, train, voxels, workflow


def sliced(source, folder, blank):
    """A copy of a data set whose first two labels are drawn on two sagittal slices. The third is whole."""
    shutil.copytree(source, folder)
    description = read_json(folder / "dataset.json")
    description["labels"] = {"background": 0} | {
        str(name): int(value)
        for pair in description["labels"].items()
        for name, value in [pair[::-1] if pair[0].isdigit() else pair]
    }
    description["labels"] |= {"ignore": blank} if blank else {}
    (folder / "dataset.json").write_text(json.dumps(description))
    for path in sorted(folder.glob("labelsTr/*"))[:2]:
        file = nibabel.as_closest_canonical(nibabel.load(path))
        whole = np.asarray(file.dataobj)
        occupied, drawn = np.flatnonzero(whole.any((1, 2))), np.full_like(whole, blank)
        slices = occupied[[len(occupied) // 4, 3 * len(occupied) // 4]]
        drawn[slices] = whole[slices]
        save(path, drawn, file.affine)
    return folder


@pytest.mark.parametrize("bundle", BUNDLES)
def test_slices_train_alike_with_an_ignore_value_and_with_the_option(datasets, tmp_path, bundle):
    marked, blank = (sliced(datasets[bundle], tmp_path / f"data_{value}", value) for value in (9, 0))
    for data in (marked, blank):  # on so few slices, a whole label would pass for a partial one
        if bundle == ERANET:
            (data / "labelsTr/phantom_002.nii.gz").unlink()
    run = train(bundle, marked, tmp_path / "marked", "cpu.yaml")
    assert same_weights(run, train(bundle, blank, tmp_path / "blank", "cpu.yaml", partial=True))
    scores = [*read_json(run / "metrics.json")["stages"].values()][-1]["scores"]
    assert scores["partial_references"] == ["phantom_000", "phantom_001"]
    assert "not drawn in the reference" in (run / "report.html").read_text()
    if bundle == ERANET:
        assert {path.stem for path in run.glob("stages/select/*.npz")} == {f"phantom_00{n}" for n in range(5)}


@pytest.mark.parametrize("spacing", [None, [5, 2, 2]])
def test_self_training_keeps_a_scans_drawn_slices_beside_its_pseudo_label(datasets, tmp_path, spacing):
    data = sliced(datasets[ERANET], tmp_path / "data", 9)
    trainer = workflow(ERANET, data, tmp_path / "run", spacing=spacing, labeled_share=0.5).trainer
    stage, workspace = trainer.stages[2], trainer._load_scans()
    for scan in workspace.undrawn:
        pseudo = {"classes": np.full(workspace.images[scan].shape, 2, np.uint8), "usable": np.arange(20) == 7}
        write_arrays(stage.pseudo_labels.path(workspace, scan), pseudo)
    pool = resident_pool(workspace.resident, *stage.pool_specs(workspace, trainer.network))
    slots = (pool.images.starts == workspace.resident.starts[0]).nonzero().flatten().tolist()
    drawn, pseudo = (pool.labels.unpack()[slot] for slot in slots)
    assert torch.equal(drawn, workspace.labels[0].read())
    assert (pseudo == 2).all()
    slices = [set((pool.sites.place[pool.sites.scan == slot, 0] * 20).long().tolist()) for slot in slots]
    assert slices == [set((drawn != UNKNOWN).any((1, 2)).nonzero().flatten().tolist()), {7}]


def test_feedback_counts_nothing_where_nothing_is_drawn():
    logits, label = torch.tensor([[[0.0] * 4, [1.0] * 4]]), torch.tensor([[1, 0, -2, -2]])
    assert ClassFeedback(2)(logits, label).tolist() == [[2], [1]]


def test_a_partial_reference_is_scored_where_it_is_drawn_and_gives_no_distances(tmp_path, capsys):
    mask, truth = box(start=2, stop=18), np.zeros((20, 20, 20), np.uint8)
    truth[[6, 12], 2:18, 2:10] = 1
    folders = [save(tmp_path / name / "a.nii", array).parent for name, array in (("masks", mask), ("truth", truth))]
    evaluate(*folders)
    assert "pass --partial True" in capsys.readouterr().out
    (row,) = evaluate(*folders, partial=True).cases
    assert (row["precision"], row["recall"]) == (0.5, 1)
    assert np.isnan(row["hd95_mm"])
    assert "Only what is drawn is scored in 1 partial reference" in capsys.readouterr().out


def test_a_comparison_scores_held_out_slices_where_they_are_drawn(datasets, tmp_path):
    data = sliced(datasets[STAMP], tmp_path / "data", 0)
    options = {"methods": "labels_only", "seeds": 1, "score_on": "hidden", "labeled": 1, "overlays": "none"}
    compare(data, tmp_path / "study", STAMP, partial=True, **options, **TOY)
    (result,) = tmp_path.glob("study/scores/*.json")
    rows = {row["case"]: row for row in read_json(result)["scores"]}
    assert {name: "partial" in row for name, row in rows.items()} == {"phantom_001": True, "phantom_002": False}
    truth, (path,) = voxels(data / "labelsTr/phantom_001.nii.gz") > 0, tmp_path.glob("study/masks/*/phantom_001.nii.gz")
    found = np.asarray(nibabel.as_closest_canonical(nibabel.load(path)).dataobj) > 0
    found &= truth.any((1, 2), keepdims=True)
    assert rows["phantom_001"]["dice"] == pytest.approx(2 * (found & truth).sum() / (found.sum() + truth.sum()))
