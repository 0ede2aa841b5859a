import itertools

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from common.transforms import LoadLabeld, LoadScand, ToClassesd, ToScanGridd, ToWorkingGridd
from tests.helpers import save


@given(
    order=st.sampled_from(list(itertools.permutations(range(3)))),
    signs=st.tuples(*[st.sampled_from([-1, 1])] * 3),
    spacing=st.tuples(*[st.floats(1, 3)] * 3),
    shape=st.tuples(*[st.integers(9, 24)] * 3),
    tilt=st.tuples(*[st.floats(-0.3, 0.3)] * 3),
    axcodes=st.sampled_from(["RAS", "RIP"]),
    slice_axis=st.sampled_from([None, 0, 1, 2]),
)
def test_a_mask_comes_back_on_its_scans_grid(tmp_path_factory, order, signs, spacing, shape, tilt, axcodes, slice_axis):
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.from_rotvec(tilt).as_matrix()[:, order] * signs * spacing, (10, -20, 5)]
    mask = np.zeros(shape, np.uint16)
    mask[:5, 3:, :7] = 300
    path = str(save(tmp_path_factory.mktemp("scan") / "a.nii", mask, affine))

    data = ToWorkingGridd("image", axcodes, [0.5] * 3, slice_axis)(LoadScand("image")({"image": path, "label": path}))
    image = data["image"].as_tensor()
    data = ToClassesd("pred")(data | {"pred": torch.cat([300 - image, image])})
    assert torch.equal(LoadLabeld("label", {"a": 300})(data)["label"], data["pred"].as_tensor())
    if slice_axis is not None:
        assert data["pred"].shape[1] == shape[slice_axis]
    restored = ToScanGridd("pred", {"a": 300})(data)["pred"]
    np.testing.assert_array_equal(restored.as_tensor()[0].numpy(), mask)
    np.testing.assert_allclose(restored.affine, affine, atol=1e-5)
