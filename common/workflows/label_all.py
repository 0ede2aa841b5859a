"""The pseudo labels of plain self-training."""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import nn

from ..engine.stage import Workspace
from ..engine.stage_run import WEIGHTS
from ..engine.weights import load_weights
from .self_training import Labelling, PseudoLabel


class LabelAll(Labelling):
    """The last weights of `source` label every slice, and all are trusted."""

    def labeller(self, workspace: Workspace, network: nn.Module) -> Callable[[int], PseudoLabel]:
        trained = load_weights(deepcopy(network), workspace.folder.stage_dir(self.source.name) / WEIGHTS)

        def label(scan: int) -> PseudoLabel:
            classes = self.cleaned(workspace.predict(trained, scan))
            everywhere = torch.ones(len(classes))
            return PseudoLabel(classes, everywhere, everywhere.bool())

        return label
