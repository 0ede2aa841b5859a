"""Runs that earlier releases stored must keep working. Never regenerate these archives; add one for a new format.

Each holds `data`, a generated bright box with its label; `finished`, a toy run on it; `masks`, its prediction;
and `interrupted`, the same run stopped in its last stage.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from monai.bundle import ConfigWorkflow

from common.reports.comparison import write_comparison
from common.workflows.prediction import predict
from tests.helpers import voxels

ARCHIVES = sorted(Path(__file__).parent.glob("stored/*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_run_predicts_the_same_mask_and_an_interrupted_one_finishes(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path)
    data, interrupted = tmp_path / "data", tmp_path / "interrupted"
    resumed = ConfigWorkflow(str(interrupted / "configs/train.json"), dataset_dir=data, output_dir=interrupted)
    resumed.initialize()
    resumed.run()
    expected = voxels(tmp_path / "masks/a.nii.gz") > 0
    for run in (tmp_path / "finished", interrupted):
        mask = voxels(predict(run, data, run / "masks") / "a.nii.gz") > 0
        assert np.count_nonzero(mask != expected) < 0.02 * expected.sum()


def test_a_stored_comparison_of_phantoms_gives_the_same_table(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored/comparisons/format_1.tar.xz", tmp_path)
    baseline, default = write_comparison(tmp_path)
    assert (baseline["dice"], default["dice"], default["gain"]) == pytest.approx((0.5191, 0.5498, 0.0307), abs=1e-4)
