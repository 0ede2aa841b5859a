import torch
from torch import Tensor, nn

from .sides import Pairs, with_tissues, without_sides


class SegmentationLoss(nn.Module):
    """A weighted sum of cross-entropy, soft Dice and squared error, over the voxels that have a class.

    Dice is taken over the whole batch and averaged over the classes, so that patches without a structure are well
    defined. The squared error between softmax and one-hot label is the regulariser of STAMP's eq. 1. MONAI's losses
    cannot ignore voxels.

    Each of `pairs` (lateral, medial) counts in Dice as one class more. Without `sides`, the two are one class
    throughout, so that a guess at the side is not learnt.

    Call it with logits (B, C, ...) and class indices (B, ...). A negative index is `IGNORED`, or was not drawn.
    `weights` (C) make the means of cross-entropy and Dice weighted ones. In Dice, a pair has the mean of its two.
    """

    def __init__(
        self,
        cross_entropy: float = 1.0,
        dice: float = 0.0,
        squared_error: float = 0.0,
        pairs: Pairs = (),
        sides: bool = True,
    ) -> None:
        super().__init__()
        self.cross_entropy, self.dice, self.squared_error = cross_entropy, dice, squared_error
        self.pairs, self.sides = pairs, sides

    def forward(self, logits: Tensor, label: Tensor, weights: Tensor | None = None) -> Tensor:
        dtype = torch.promote_types(logits.dtype, torch.float32)
        logits = logits.flatten(2).to(dtype, memory_format=torch.contiguous_format)
        if self.pairs and not self.sides:
            logits, label = without_sides(logits, label, self.pairs)
        log_probability = logits.log_softmax(1)
        label = label.flatten(1)[:, None]
        truth = (label == torch.arange(logits.shape[1], device=label.device, dtype=label.dtype)[:, None]).to(dtype)
        counted = (label >= 0).sum().clamp(min=1)
        weighted = truth if weights is None else truth * weights[:, None]
        total_weight = counted if weights is None else weighted.sum().clamp(min=1e-12)
        loss = -self.cross_entropy * (weighted * log_probability).sum() / total_weight
        if self.dice or self.squared_error:
            probability = log_probability.exp() * (label >= 0)
        if self.dice:
            ours, theirs = with_tissues(probability, self.pairs), with_tissues(truth, self.pairs)
            shared, total = ((part.sum(2).sum(0)) for part in (ours * theirs, ours + theirs))
            dice = (2 * shared + 1) / (total + 1)
            if weights is not None:
                shares = torch.cat([weights, *((weights[a, None] + weights[b, None]) / 2 for a, b in self.pairs)])
                dice = dice * shares / shares.mean()
            loss = loss + self.dice * (1 - dice.mean())
        if self.squared_error:
            loss = loss + self.squared_error * (probability - truth).square().sum() / counted
        return loss
