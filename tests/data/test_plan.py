import numpy as np
import pytest

from common.data.knee import Knee
from common.data.plan import Plan, plan_training
from common.data.structures import choose_structures
from common.phantoms import KNEE_LABELS
from tests.helpers import box, refusal, save


def plan(folder, *masks, affine=None, patch_voxels=64**3, labels=None, dataset_labels=None, sole_structure=None):
    paths = [str(save(folder / f"{index}.nii", mask, affine)) for index, mask in enumerate(masks)]
    cases = [{"image": path, "label": path} for path in paths]
    return plan_training(
        cases, [], choose_structures(cases, labels, dataset_labels, sole_structure), patch_voxels, "RAS"
    )


def test_the_spacing_is_kept_if_the_structures_fit_and_coarsened_if_not(tmp_path):
    small = plan(tmp_path, box((100, 100, 40)), affine=np.diag([1, 1, 3, 1]), patch_voxels=64 * 64 * 32)
    assert (small.spacing, small.patch_size) == ([1, 1, 3], [64, 64, 32])
    large = plan(tmp_path, box((100,) * 3, start=0, stop=64), patch_voxels=32**3)
    assert (large.spacing, large.patch_size) == (pytest.approx([2 * 2 ** (1 / 3)] * 3, rel=0.01), [32] * 3)


def test_structures_are_named_from_the_options_the_data_set_or_the_masks(tmp_path, capsys):
    two = box(value=3) + box(value=8, start=0, stop=2)
    assert plan(tmp_path, two).labels == {"label_3": 3, "label_8": 8}
    assert plan(tmp_path, box(value=255), sole_structure="left_atrium").labels == {"left_atrium": 255}
    assert plan(tmp_path, box(value=255), dataset_labels={"spleen": 1}).labels == {"spleen": 255}
    assert plan(tmp_path, two, labels={"background": 0, "a": 8}).labels == {"a": 8}
    assert "count as background: 3." in capsys.readouterr().out
    assert "does not name: 8" in refusal(plan, tmp_path, two, dataset_labels={"a": 3})
    assert plan(tmp_path, box(), box(value=255)).labels == {"label_1": 1}
    assert "No training mask holds b (4)" in refusal(plan, tmp_path, two, labels={"a": 3, "b": 4})


def test_only_a_structure_that_is_always_one_piece_is_cut_to_one(tmp_path):
    whole = box() + box(value=2, start=0, stop=3)
    assert plan(tmp_path, whole, whole + box(value=2, start=17, stop=20)).one_piece == {"label_1": 1}


def test_the_range_of_each_structures_volume_is_kept_and_starts_at_zero_if_a_label_lacks_it(tmp_path):
    masks = box() + box(value=2, start=0, stop=3), box(stop=10)
    volumes = plan(tmp_path, *masks, affine=np.diag([1, -1, 2, 1])).volumes_ml
    assert volumes == {"label_1": [0.25, 2], "label_2": [0, 0.054]}


def test_the_knees_rules_follow_the_names():
    labels = KNEE_LABELS | {"patella": 9}
    knee = Knee(Plan(labels, [1] * 3, [32] * 2, list(labels)))
    assert (knee.menisci, knee.pairs, knee.one_piece, knee.notice) == ([1, 2], [(1, 2), (3, 4)], [5], "")
    brain = Plan({"lateral_nucleus": 1, "medial_nucleus": 2}, [1] * 3, [32] * 2)
    assert (Knee(brain).menisci, Knee(brain).pairs) == ([], [])
    assert "menisci names x" in refusal(Knee, brain, ["x"])
