"""What the check, the plan and the preprocessing read, with an empty cache and with a full one."""

import os
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from common.data import reading
from common.runtime.files import write_json
from tests.helpers import STAMP, refusal, save, voxels, workflow

SCAN, LABEL = "imagesTr/phantom_001.nii.gz", "labelsTr/phantom_001.nii.gz"


@pytest.fixture
def data(datasets, tmp_path):
    return shutil.copytree(datasets[STAMP], tmp_path / "data")


@pytest.fixture
def decoded(monkeypatch):
    paths, opened = [], reading.open_nifti

    def counting(path):
        file = opened(path)
        return replace(file, voxels=lambda: (paths.append(path), file.voxels())[1])

    monkeypatch.setattr(reading, "open_nifti", counting)
    return paths


def prepare(data, run, **options):
    """The plan, and all else that the run would store."""
    trainer = workflow(STAMP, data, data.parent / run, **options).trainer
    trainer._load_scans()
    return trainer.folder.files["configs/inference.json"]


def rewrite(path, change):
    """Its time of change stays, as under `cp -p`."""
    before = path.stat()
    save(path, change(voxels(path)), nibabel.load(path).affine)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_each_file_is_decoded_once_and_with_a_full_cache_never(data, decoded, capsys):
    rewrite(data / LABEL, np.zeros_like)
    first, said = prepare(data, "run", trust_labels=True), capsys.readouterr().out
    assert sorted(decoded) == sorted([*data.glob("images*/*"), *data.glob("labelsTr/*")])
    decoded.clear()
    assert (prepare(data, "run", trust_labels=True), capsys.readouterr().out) == (first, said)
    assert f"note: {data / LABEL} is empty" in said and not decoded
    assert f"{data / LABEL} is empty" in refusal(prepare, data, "run")


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-9])


CHANGES = {
    "a damaged scan": (lambda data: cut_short(data / SCAN), "Is the file whole?"),
    "a lost label": (lambda data: (data / LABEL).write_bytes(b""), "Cannot read"),
    "an inverted label": (lambda data: rewrite(data / LABEL, lambda mask: 1 - mask), "Is it inverted?"),
    "a leak": (lambda data: shutil.copy(data / SCAN, min(data.glob("imagesTs/*"))), "are the same scan"),
    "other names": (lambda data: write_json(data / "dataset.json", {"labels": {"ignore": 1}}), "is empty"),
}


def test_a_full_cache_hides_no_fault(data, tmp_path):
    cache, sound = tmp_path / "cache", shutil.copytree(data, tmp_path / "sound")
    prepare(data, "first", cache_dir=cache)
    for change, words in CHANGES.values():
        change(data)
        assert words in refusal(prepare, data, "second", cache_dir=cache)
        shutil.copytree(sound, data, dirs_exist_ok=True)


def test_a_full_cache_gives_the_plan_of_an_empty_one(data, tmp_path):
    cache = tmp_path / "cache"
    plans = {prepare(data, "first", cache_dir=cache)}
    rewrite(data / LABEL, lambda mask: mask * (np.arange(mask.shape[2]) != mask.shape[2] // 2).astype(mask.dtype))
    for number, options in enumerate([{}, {"labels": {"cavity": 1}}, {"partial": True}]):
        plans.add(plan := prepare(data, "second", cache_dir=cache, **options))
        assert plan == prepare(data, f"empty_{number}", **options)
    assert len(plans) == 4
    for finding in cache.glob("findings/*"):
        cut_short(finding)
    assert prepare(data, "second", cache_dir=cache, partial=True) == plan
