import pytest
import torch

from common.inferers import SliceInferer, WholeScanInferer


class Doubler:
    def __init__(self, most_voxels=2**30):
        self.most_voxels, self.shapes = most_voxels, []

    def __call__(self, image):
        if image.numel() > self.most_voxels:
            raise torch.OutOfMemoryError
        self.shapes.append(tuple(image.shape[2:]))
        return 2 * image


def test_a_scan_that_fits_takes_one_pass():
    network, scan = Doubler(), torch.randn(1, 1, 37, 41, 9)
    assert torch.equal(WholeScanInferer([32] * 3)(scan, network), 2 * scan)
    assert network.shapes == [(48, 48, 32)]


@pytest.mark.parametrize(("limit", "memory"), [(100_000, 2**30), (2**30, 100_000)])
def test_a_scan_that_does_not_fit_takes_windows(limit, memory):
    network, scan = Doubler(memory), torch.randn(1, 1, 90, 70, 40)
    torch.testing.assert_close(WholeScanInferer([32] * 3, limit)(scan, network), 2 * scan)
    assert len(network.shapes) > 1
    assert all(torch.Size(shape).numel() <= 100_000 for shape in network.shapes)


def test_slices_see_their_neighbours():
    scan = torch.randn(1, 1, 5, 37, 20)
    stacks = SliceInferer([32, 32], context=[-2, 0, 2], most_pixels=4000)(scan, lambda images: images)
    assert torch.equal(stacks[0], scan[0, 0][torch.tensor([[0, 0, 0, 1, 2], [0, 1, 2, 3, 4], [2, 3, 4, 4, 4]])])


def test_windows_overlap_no_more_than_they_must():
    windows = []

    def network(window):
        windows.append(tuple(window.shape[2:]))
        return window

    WholeScanInferer([32, 32, 32], most_voxels=144 * 144 * 32)(torch.zeros(1, 1, 160, 160, 32), network)
    assert windows == [(96, 96, 32)] * 4


@pytest.mark.parametrize(("blobs", "most_work"), [(0, 1), (1, 0.7), (2, 0.7)])
def test_a_knees_slices_are_cropped_to_the_joint_and_lose_nothing_that_runs_out_of_the_crop(blobs, most_work):
    scan, seen = torch.zeros(1, 1, 32, 210, 200), []
    for blob in [(slice(4, 28), slice(60, 70), slice(40, 60)), (7, slice(62, 66), slice(50, 198))][:blobs]:
        scan[0, 0][blob] = 1

    def network(slices):
        seen.append(slices.numel())
        return torch.cat([1 - slices, slices, slices - 1], 1)

    logits = SliceInferer([32, 32], pairs=[(1, 2)], precision="float32")(scan, lambda slices: 5 * network(slices))
    assert torch.equal(logits.argmax(1), scan[0].long())
    assert sum(seen) <= most_work * 32 * 224 * 208


def test_a_structure_without_a_side_is_found_far_from_the_joint_and_between_the_slices_that_are_probed():
    truth = torch.zeros(32, 210, 200, dtype=torch.long)
    truth[4:28, 20:30, 20:40], truth[7, 190:200, 180:190] = 1, 3

    def network(slices):
        return 5.0 * torch.cat([slices == index for index in range(4)], 1)

    logits = SliceInferer([32, 32], pairs=[(1, 2)], precision="float32")(truth[None, None].float(), network)
    assert torch.equal(logits.argmax(1)[0], truth)
