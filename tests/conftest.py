import shutil
from functools import partial

import pytest
import torch
from filelock import FileLock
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
def made_once(tmp_path_factory, worker_id):
    """Makes a folder for each bundle, which the workers of xdist share. They begin with different bundles."""
    root = tmp_path_factory.getbasetemp()
    root, order = (root, BUNDLES) if worker_id == "master" else (root.parent, BUNDLES[:: (-1) ** int(worker_id[2:])])

    def folders(kind, make):
        made = {bundle: root / f"{kind}_{bundle}" for bundle in BUNDLES}
        for bundle in order:
            with FileLock(made[bundle].with_suffix(".lock")):
                if not (done := made[bundle].with_suffix(".done")).exists():
                    shutil.rmtree(made[bundle], ignore_errors=True)  # what a failed attempt left
                    make(bundle, made[bundle])
                    done.touch()
        return made

    return folders


@pytest.fixture(scope="session")
def datasets(made_once):
    kinds = {
        STAMP: (partial(phantoms.atrium, shape=(40, 36, 32)), phantoms.ATRIUM_LABELS),
        ERANET: (partial(phantoms.knee, shape=(20, 64, 64), contrast="dess"), phantoms.KNEE_LABELS),
    }
    return made_once(
        "data", lambda bundle, folder: phantoms.write_dataset(folder, *kinds[bundle], labeled=3, unlabeled=2, test=2)
    )


@pytest.fixture(scope="session")
def runs(datasets, made_once):
    """A finished run of each bundle, just long enough to find something. Tests leave them unchanged."""
    options = {"max_steps": 300, "learning_rate": 0.015, "batch_size": 4, "validation": 1} | WIDER
    own = {STAMP: {"pretrain#share": 12}, ERANET: {"select#selector#threshold": 0.98}}
    return made_once("run", lambda bundle, folder: train(bundle, datasets[bundle], folder, **options | own[bundle]))
