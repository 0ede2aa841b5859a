from functools import partial

import pytest
import torch
from hypothesis import settings

from common.runtime.process import heavy_imports, without_unused_imports

with heavy_imports(), without_unused_imports():
    from common import phantoms
    from tests.helpers import BUNDLES, ERANET, STAMP, WIDER, train

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    kinds = {
        STAMP: (partial(phantoms.atrium, shape=(40, 36, 32)), phantoms.ATRIUM_LABELS),
        ERANET: (partial(phantoms.knee, shape=(20, 64, 64), contrast="dess"), phantoms.KNEE_LABELS),
    }
    return {
        bundle: phantoms.write_dataset(tmp_path_factory.mktemp("data"), *kind, labeled=3, unlabeled=2, test=2)
        for bundle, kind in kinds.items()
    }


@pytest.fixture(scope="session")
def runs(datasets, tmp_path_factory):
    """A finished run of each bundle, just long enough to find something. Tests leave them unchanged."""
    options = {"max_steps": 300, "learning_rate": 0.015, "batch_size": 4, "validation": 1} | WIDER
    own = {STAMP: {"pretrain#share": 12}, ERANET: {"select#selector#threshold": 0.98}}
    return {
        bundle: train(bundle, datasets[bundle], tmp_path_factory.mktemp("run"), **options | own[bundle])
        for bundle in BUNDLES
    }
