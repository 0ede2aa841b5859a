import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .prototype_consistency import pooled_softmax


class CrossSamplePrototypeLoss(nn.Module):
    """SCP-Net's second consistency: a prediction should agree with the prototypes of the batch's other samples.

    With prototypes as in `PrototypeConsistencyLoss`, for pixel i of sample k:

        target_ci is proportional to the sum over the samples j != k of exp cos(prototype_jc, f_i)
        stability_i = 1 - the entropy of the votes that the samples' prototypes cast for a class, over ln C
        confidence_i = max_c softmax_c cos(prototype_kc, f_i)
        loss = mean stability_i confidence_i (p_ci - target_ci)^2

    No gradient flows through the target or the weights. Call it with logits (B, C, ...) and features (B, D, ...).
    """

    def forward(self, logits: Tensor, features: Tensor) -> Tensor:
        probability = pooled_softmax(logits, features)
        samples, classes, _ = probability.shape
        with torch.no_grad():
            features = features.flatten(2).to(probability.dtype)
            prototypes = functional.normalize(probability @ features.mT, dim=2).flatten(0, 1)
            cosines = (prototypes @ functional.normalize(features, dim=1)).unflatten(
                1, (samples, classes)
            )  # k, j, c, i
            likeness = cosines.exp()
            own = likeness.diagonal().movedim(-1, 0)
            target = functional.normalize(likeness.sum(1) - own, p=1, dim=1)
            votes = functional.normalize((cosines == cosines.amax(2, True)).sum(1).to(own.dtype), p=1, dim=1)
            stability = 1 - torch.special.entr(votes).sum(1, True) / math.log(classes)
            confidence = own.amax(1, True) / own.sum(1, True)
        return (stability * confidence * (probability - target).square()).mean()
