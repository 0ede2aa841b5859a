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
            sample = voxels[np.random.default_rng(0).integers(len(voxels), size=MOST_SAMPLES)].astype(np.float64)
            low = float(np.quantile(sample, 0.001))
            signal = sample[sample > low] - low
            level = 1.0
            if signal.size:
                signal = signal.clip(max=np.quantile(signal, 0.99))
                level = float(np.square(signal).sum() / signal.sum())
            result[key] = MetaTensor(((image - low) / level).clamp_(0, BRIGHTEST).mul_(LEVEL), meta=data[key].meta)
        return result
