"""The `start` option: training on from a starter, a run, a bundle or a zip."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from torch import nn

from ..config.references import model_keys
from ..config.running import running_config
from ..data.cases import Case
from ..data.plan import Plan
from ..data.structure_names import find_structure, is_left_atrium, knee_structure
from ..engine.weights import load, load_weights
from ..run import Run
from ..runtime.errors import InputError, listing

GENERATED_SCANS = 24  # enough to keep a trained model's grip on the anatomy, in a few seconds
# Of the keys that lead to the network's input, these describe the new data and not the weights.
OF_THE_NEW_DATA = ("knee", "menisci")
GIVEN_FIRST = ("slice_axis",)
FINER = 0.75  # times a starter's spacing
STEPS_TO_REFINE, MINUTES_TO_REFINE = 500, 5  # a shorter run would lose by the new scale


def find_start(start: object) -> Run | None:
    return None if start is None else Run.trained(start, "start")


def shared_plan(start: Run | None, labels: Mapping[str, int]) -> Plan | None:
    """The starting model's plan, unless it knows none of the structures. Its spacing would then not suit them."""
    return start.plan if start and any(find_structure(name, start.plan.labels) for name in labels) else None


def refined_plan(
    plan: Plan | None,
    start: Run | None,
    labeled: Sequence[Case],
    minutes: object,
    max_steps: object,
    max_epochs: object,
) -> Plan | None:
    """A starter is coarse, as generated anatomy is. Labels teach finer outlines, if the run is long enough."""
    length, least = (max_steps, STEPS_TO_REFINE) if minutes is None else (minutes, MINUTES_TO_REFINE)
    is_long = max_epochs is None and isinstance(length, int | float) and length >= least
    if plan and start and start.is_starter and labeled and is_long:
        return replace(plan, spacing=[FINER * mm for mm in plan.spacing])
    return plan


def adopt_start(start: object) -> None:
    """Give the running config the network and the preprocessing that the starting weights were trained with."""
    running, model = running_config(), find_start(start)
    if running is None or model is None:
        return
    saved, declared = model.config("inference"), running.declared("train")
    if len(model.plan.patch_size) != declared.get("plan_of_scans", declared["plan"]).get("spatial_dims", 3):
        raise InputError(f"{start} is a model of the other bundle. Use that one's config, or `fewlabel train`.")
    with running.editing() as config:
        for key in model_keys(saved, ("network_def", "preprocessing")) - set(OF_THE_NEW_DATA):
            if key not in GIVEN_FIRST or config.get(key) == declared.get(key):
                config[key] = saved[key]
        if "normalisation" not in saved:  # an earlier release's model has it only as its preprocessing's last part
            config["normalisation"] = saved["preprocessing"]["transforms"][-1]


def started_network(network: nn.Module, start: Run | None, labels: Mapping[str, int]) -> nn.Module:
    """With the starting weights. Structures are matched by name, and the last layer starts afresh for a new one."""
    if start is None:
        return network
    known = list(start.plan.labels)
    matches = [find_structure(name, known) for name in labels]
    if matches == known:
        return load_weights(network, start.weights)
    if new := [name for name, match in zip(labels, matches, strict=True) if match is None]:
        print(f"New to the model: {listing(new, 10)}.")
    if dropped := [name for name in known if name not in matches]:
        print(f"Not among this run's structures, so the new model will not find them: {listing(dropped, 10)}.")
    weights, fresh = load(start.weights), network.state_dict()
    if any(weights[key].shape != fresh[key].shape for key in fresh if not key.startswith("head.")):
        raise InputError(
            f"{start.name} takes the channels {listing(start.plan.modalities)}, and these scans have others."
        )
    for key in (key for key in fresh if key.startswith("head.")):
        theirs, ours = weights[key].unflatten(0, (len(known) + 1, -1)), fresh[key].unflatten(0, (len(labels) + 1, -1))
        ours[0] = theirs[0]
        for index, match in enumerate(matches, 1):
            if match is not None:
                ours[index] = theirs[1 + known.index(match)]
        weights[key] = ours.flatten(0, 1)
    network.load_state_dict(weights)
    return network


def count_generated(knees: object, start: Run | None, labels: Mapping[str, int]) -> object:
    """The `generated_knees` option."""
    return _by_default(start, labels, knee_structure) if knees is None else knees


def count_generated_chests(chests: object, start: Run | None, labels: Mapping[str, int]) -> object:
    """The `generated_chests` option."""
    return _by_default(start, labels, is_left_atrium) if chests is None else chests


def _by_default(start: Run | None, labels: Mapping[str, int], is_generated: Callable[[str], object]) -> int:
    """A model that learnt on generated scans goes on with them, if they hold all its structures."""
    return GENERATED_SCANS if start and start.learnt_generated and all(map(is_generated, labels)) else 0
