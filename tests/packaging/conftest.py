import shutil

import pytest

from common.packaging.build import package


@pytest.fixture(scope="session")
def zips(runs, tmp_path_factory):
    zoo = tmp_path_factory.mktemp("zoo")
    return {bundle: package(run, zoo) for bundle, run in runs.items()}


@pytest.fixture(scope="session")
def packaged(zips, tmp_path_factory):
    """Each trained bundle as its users unpack it. Tests leave them unchanged."""
    folder = tmp_path_factory.mktemp("bundles")
    for archive in zips.values():
        shutil.unpack_archive(archive, folder)
    return {bundle: folder / bundle for bundle in zips}
