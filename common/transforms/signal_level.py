from collections.abc import Mapping

import numpy as np
from monai.data import MetaTensor
from monai.transforms import MapTransform

LEVEL = 2.0  # leaves most scans with a standard deviation near 1, as a z-score does
MOST_SAMPLES = 2**19
BRIGHTEST = 10  # times the level


class ScaleSignald(MapTransform):
    """Scale scans so that their darkest voxels are 0, and the mean of their signal, weighted by itself, is `LEVEL`.

    Unlike a z-score, this is not moved by how much air or padding surrounds the body, nor by a few very bright voxels.
    """

    def __call__(self, data: Mapping) -> dict:
        result = dict(data)
        for key in self.key_iterator(result):
            image = data[key].as_tensor().float()
            voxels = image.numpy().ravel()
            sample = np.sort(voxels[np.random.default_rng(0).integers(len(voxels), size=MOST_SAMPLES)]).astype(float)
            low = _quantile(sample, 0.001)
            signal = sample[sample > low] - low
            level = 1.0
            if signal.size:
                signal = signal.clip(max=_quantile(signal, 0.99))
                level = float(np.square(signal).sum() / signal.sum())
            result[key] = MetaTensor((image - low).div_(level).clamp_(0, BRIGHTEST).mul_(LEVEL), meta=data[key].meta)
        return result


def _quantile(ordered: np.ndarray, share: float) -> float:
    """Sorting once is several times as fast as NumPy's search for each quantile."""
    index, part = divmod(share * (len(ordered) - 1), 1)
    return float(np.quantile(ordered[int(index) :][:2], part))
