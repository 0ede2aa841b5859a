import torch
from monai.transforms import Compose

from common.sampling.dataset import CachedScans
from common.transforms import LoadScand, ToWorkingGridd
from tests.helpers import noise, save


def test_the_cache_is_reused_and_never_stale(tmp_path):
    def cached(spacing):
        transform = Compose([LoadScand("image"), ToWorkingGridd("image", "RAS", [spacing] * 3)])
        return CachedScans([{"image": str(tmp_path / "a.nii")}], transform, tmp_path / "cache")[0]["image"]

    save(tmp_path / "a.nii", noise())
    first = cached(1)
    (entry,) = tmp_path.glob("cache/*.image.npy")
    written = entry.stat().st_mtime_ns
    assert torch.equal(cached(1), first)
    assert [path.stat().st_mtime_ns for path in tmp_path.glob("cache/*.image.npy")] == [written]
    assert cached(2).shape == (10, 10, 10)
    save(tmp_path / "a.nii", noise(seed=1))
    assert torch.equal(cached(1), torch.from_numpy(noise(seed=1)).half())
