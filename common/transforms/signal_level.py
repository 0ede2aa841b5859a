from collections.abc import Mapping
from itertools import takewhile

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform
from scipy import ndimage

LEVEL = 2.0  # leaves most scans with a standard deviation near 1, as a z-score does
MOST_SAMPLES = 2**19
BRIGHTEST = 10  # times the level
ROUNDING = 1e-5  # relative; resampling rounds a constant unevenly
BLENDED = 2  # the planes next to padding, into which resampling has mixed some of it


class ScaleSignald(MapTransform):
    """Scale scans so that their darkest voxels are 0, and the mean of their signal, weighted by itself, is `LEVEL`.

    Unlike a z-score, this is moved neither by dark air around the body, nor by a few very bright voxels. Padding of
    any value is left out, and becomes 0.
    """

    def __call__(self, data: Mapping) -> dict:
        result = dict(data)
        for key in self.key_iterator(result):
            image = data[key].as_tensor().float()
            padding = _padding(image.numpy())
            voxels = image.numpy()[_within(padding, BLENDED)].ravel()
            if not voxels.size or (np.any(padding) and _is_flat(voxels)):  # then that was the scan's own background
                padding, voxels = [], image.numpy().ravel()
            sample = _sorted_sample(voxels)
            low = _quantile(sample, 0.001)
            if np.any(padding) and (masked := _masked_out(image.numpy(), padding, low)) is not None:
                image = image.masked_fill(torch.from_numpy(masked), low)
                sample = _sorted_sample(image.numpy()[_within(padding, BLENDED)].ravel())
            signal = sample[sample > low] - low
            level = 1.0
            if signal.size:
                signal = signal.clip(max=_quantile(signal, 0.99))
                level = float(np.square(signal).sum() / signal.sum())
            scaled = (image - low).div_(level).clamp_(0, BRIGHTEST).mul_(LEVEL)
            for axis, (before, after) in enumerate(padding):
                planes = scaled.movedim(axis, 0)
                planes[:before] = planes[len(planes) - after :] = 0
            result[key] = MetaTensor(scaled, meta=data[key].meta)
        return result


def _padding(image: np.ndarray) -> list[list[int]]:
    """How many planes at each end of each axis hold a single value."""
    along = (np.moveaxis(image, axis, 0) for axis in range(image.ndim))
    return [[len(list(takewhile(_is_flat, end))) for end in (planes, planes[::-1])] for planes in along]


def _masked_out(image: np.ndarray, padding: list[list[int]], low: float) -> np.ndarray | None:
    """The padding and what adjoins it with its value, as around a z-scored brain. None if that is dark already."""
    corner = tuple(0 if before else -1 for before, _ in padding)
    if image[corner] <= low:
        return None
    regions, _ = ndimage.label(np.isclose(image, image[corner], rtol=ROUNDING, atol=0))
    return regions == regions[corner]


def _sorted_sample(voxels: np.ndarray) -> np.ndarray:
    return np.sort(voxels[np.random.default_rng(0).integers(len(voxels), size=MOST_SAMPLES)]).astype(float)


def _is_flat(voxels: np.ndarray) -> bool:
    return np.ptp(voxels) <= ROUNDING * abs(voxels.flat[0])


def _within(padding: list[list[int]], margin: int) -> tuple[slice, ...]:
    return tuple(slice(before and before + margin, -after - margin if after else None) for before, after in padding)


def _quantile(ordered: np.ndarray, share: float) -> float:
    """Sorting once is several times as fast as NumPy's search for each quantile."""
    index, part = divmod(share * (len(ordered) - 1), 1)
    return float(np.quantile(ordered[int(index) :][:2], part))
