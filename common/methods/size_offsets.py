import torch
from torch import Tensor, nn

from ..runtime.averaging import averaged

FEW_VOXELS = 100  # so that a stray speck does not count as a structure of twice its size


class SizeOffsets(nn.Module):
    """An offset on the teacher's logits for each structure, which keeps it at the size that some reference has.

    A teacher that learns its own pseudo labels drifts: a structure grows, or fades, on the unlabelled scans alone.

    Args:
        classes: with the background, whose offset stays zero.
        rate: an offset's change in one step, for each unit of relative excess.
        limit: of an offset, either way.
        slack: the share of the reference that may be missed.
    """

    offsets: Tensor

    def __init__(self, classes: int, rate: float = 0.1, limit: float = 4.0, slack: float = 0.0) -> None:
        super().__init__()
        self.rate, self.limit, self.slack = rate, limit, slack
        self.register_buffer("offsets", torch.zeros(classes))

    def start(self, device: torch.device) -> None:
        self.offsets = torch.zeros_like(self.offsets, device=device)

    def correct(self, logits: Tensor) -> Tensor:
        return logits + self.offsets.view(-1, *(1,) * (logits.ndim - 2))

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        """The voxels of each structure (2, classes - 1): as the logits have them, and as `label` has."""
        structures = torch.arange(1, logits.shape[1], device=label.device)[:, None]
        maps = logits.max(1).indices * (label >= 0), label  # nothing counts where nothing is drawn
        return torch.stack([(classes.flatten() == structures).sum(1) for classes in maps]).float()

    def follow(self, voxels: Tensor) -> dict[str, Tensor]:
        """Lower the offsets of the structures that were found too large, raise the others, and return them."""
        ((found, labeled),) = averaged([voxels])
        due = (1 - self.slack) * labeled
        excess = 2 * (found - due) / (found + due + FEW_VOXELS)
        offsets = (self.offsets[1:] - self.rate * excess).clamp(-self.limit, self.limit)
        self.offsets[1:].copy_(offsets)
        return {f"offset_{index}": offset for index, offset in enumerate(offsets, 1)}
