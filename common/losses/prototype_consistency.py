import torch
from torch import Tensor, nn
from torch.nn import functional


class PrototypeConsistencyLoss(nn.Module):
    """ERANet's eq. 1-3: a prediction should agree with how close each pixel's features lie to each class's prototype.

    For each sample, with softmax p and features f:

        prototype_c = sum_i p_ci f_i / sum_i p_ci
        target_ci = softmax_c cos(prototype_c, f_i)
        loss = mean (p_ci - target_ci)^2

    No gradient flows through the target. Call it with logits (B, C, ...) and features (B, D, ...), in 2D or 3D.
    Where the features are coarser, so that a block of pixels shares one, the block's logits are averaged.
    """

    def forward(self, logits: Tensor, features: Tensor) -> Tensor:
        probability = pooled_softmax(logits, features)
        with torch.no_grad():
            features = features.flatten(2).to(probability.dtype)
            # A cosine ignores length, so dividing by the sum of the weights would change nothing.
            prototypes = functional.normalize(probability @ features.mT, dim=2)
            lengths = features.square().sum(1, keepdim=True).sqrt().clamp(min=1e-12)
            target = (prototypes @ features / lengths).softmax(1)
        return (probability - target).square().mean()


def pooled_softmax(logits: Tensor, features: Tensor) -> Tensor:
    """The probabilities (B, C, pixels) on the features' grid."""
    dtype = torch.promote_types(logits.dtype, torch.float32)
    if logits.shape[2:] != features.shape[2:]:
        pool = functional.avg_pool2d if logits.ndim == 4 else functional.avg_pool3d
        logits = pool(logits.to(dtype), logits.shape[2] // features.shape[2])
    return logits.flatten(2).to(dtype, memory_format=torch.contiguous_format).softmax(1)
