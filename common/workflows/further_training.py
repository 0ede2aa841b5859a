"""What a packaged model's train.json adds to its recipe, so that training goes on from that model."""

from pathlib import Path
from typing import Any

from torch import nn

from ..data.labels import as_labels
from ..data.plan import Plan
from ..data.split import Split
from ..engine.weights import load, load_weights
from ..runtime.errors import InputError, as_path
from ..runtime.files import file_digest

AUTHORS_NOT_STATED = "Not stated"
CREDITS = ("authors", "data_source")


def starting_weights(pretrained: object) -> Path | None:
    """The `pretrained` option: a file of weights, or False for random ones."""
    if str(pretrained).lower() in ("false", "none"):
        return None
    if pretrained is True or not as_path(pretrained, "pretrained").is_file():
        raise InputError(f"pretrained must be a file of weights, or False to start afresh; not {pretrained}.")
    return as_path(pretrained, "pretrained")


def pretrained_network(network: nn.Module, pretrained: object) -> nn.Module:
    if (path := starting_weights(pretrained)) is None:
        return network
    load(path)  # names a damaged file
    try:
        return load_weights(network, path)
    except InputError:
        raise InputError(
            f"{path} does not fit a network with these structures and options. Pass --pretrained False to start afresh."
        ) from None


def continued_plan(plan: Plan, split: Split, shipped: Plan) -> Plan:
    """The plan of the new scans, with what the model's earlier scans showed of the structures' pieces and sizes."""
    theirs = as_labels(split.labels) if split.labels else {}
    renumbered = {name: theirs.get(name, value) for name, value in plan.labels.items()}
    if plan.labels == shipped.labels != renumbered:
        raise InputError(
            f'The data set gives the structures other values than the model. Pass --labels "{renumbered}".'
        )
    return plan.after(shipped)


def successor_metadata(metadata: dict[str, Any], weights: Path | None, theirs: dict[str, Any]) -> dict[str, Any]:
    """A new model has none of the scores of the bundle's own. It credits the starting `weights`, by `theirs`."""
    credits = {key: theirs[key] for key in CREDITS if key in theirs}
    earlier = [{"weights_sha256": file_digest(weights)} | credits, *theirs.get("earlier_models", [])] if weights else []
    kept = {key: value for key, value in metadata.items() if key not in (*CREDITS, "eval_metrics")}
    return kept | {"authors": AUTHORS_NOT_STATED, "earlier_models": earlier}
