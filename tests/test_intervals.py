import math

import numpy as np
import pytest
from scipy import stats

from common.intervals import paired_interval


@pytest.mark.parametrize(("patients", "seeds"), [(3, 2), (3, 5), (20, 2), (20, 3)])
@pytest.mark.parametrize("spreads", [(1, 0, 0.3), (0, 1, 0.3), (1, 0.5, 1), (0, 0, 1)], ids=str)
def test_the_interval_keeps_its_level_whether_patients_or_seeds_vary(patients, seeds, spreads):
    rng, shapes = np.random.default_rng(0), ((patients, 1), (1, seeds), (patients, seeds))
    trials = sum(rng.normal(0, spread, (1000, *shape)) for spread, shape in zip(spreads, shapes, strict=True))
    assert np.mean([each.low < 0 < each.high for each in map(paired_interval, trials)]) > 0.935


@pytest.mark.parametrize("seeds", [1, 3])
def test_where_seeds_agree_it_is_the_paired_t_interval(seeds):
    differences = np.random.default_rng(0).normal(1, 1, (10, 1))
    expected = stats.ttest_1samp(differences[:, 0], 0).confidence_interval()
    assert paired_interval(differences.repeat(seeds, 1))[1:3] == pytest.approx(expected)


def test_one_patient_gives_no_interval():
    assert math.isnan(paired_interval(np.array([[1.0, 2.0]])).low)
