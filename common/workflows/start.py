"""The `start` option: training on from a starter, a run or an unzipped bundle."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from ..bundle_files import CODE, MODEL, starters, trained_model
from ..data.plan import Plan
from ..data.structure_names import find_structure
from ..engine.weights import load, load_weights
from ..runtime.errors import InputError, listing
from ..runtime.files import read_json
from ..synthesis.tissues import is_generated
from .config import editing, model_keys, read_config, renamed, running_workflow

GENERATED_KNEES = 24  # enough to keep a trained model's grip on the anatomy, in a few seconds
# Of the keys that lead to the network's input, these describe the new data and not the weights.
OF_THE_NEW_DATA = ("knee", "menisci")
GIVEN_FIRST = ("slice_axis",)


@dataclass(frozen=True)
class Start:
    folder: Path

    @property
    def name(self) -> str:
        """As the `start` option takes it, from any working directory."""
        return next((name for name, folder in starters().items() if folder == self.folder), str(self.folder))

    @property
    def weights(self) -> Path:
        return self.folder / MODEL

    @property
    def config(self) -> dict[str, Any]:
        return renamed(read_json(self.folder / "configs/inference.json"), CODE.name)

    @property
    def metadata(self) -> dict[str, Any]:
        return read_json(self.folder / "configs/metadata.json")

    @property
    def plan(self) -> Plan:
        return Plan(**{key: value for key, value in self.config["plan"].items() if key != "_target_"})

    @property
    def learnt_generated(self) -> bool:
        return bool(self.metadata.get("training_scans", {}).get("generated"))

    def suits(self, config: Mapping[str, Any]) -> bool:
        """Whether a training config is of the same bundle. One takes slices, and the other volumes."""
        return len(self.plan.patch_size) == config.get("plan_of_scans", config["plan"]).get("spatial_dims", 3)


def find_start(start: object) -> Start | None:
    return None if start is None else Start(trained_model(start, "start"))


def adopt_start(start: object) -> None:
    """Give the running config the network and the preprocessing that the starting weights were trained with."""
    workflow, model = running_workflow(), find_start(start)
    if workflow is None or model is None:
        return
    config, saved = workflow.parser.get(), model.config
    if not model.suits(config):
        raise InputError(f"{start} is a model of the other bundle. Use that one's config, or `fewlabel train`.")
    declared = read_config(workflow.config_root_path, "train")
    with editing(workflow.parser):
        for key in model_keys(saved, ("network_def", "preprocessing")) - set(OF_THE_NEW_DATA):
            if key not in GIVEN_FIRST or config.get(key) == declared.get(key):
                config[key] = saved[key]


def started_network(network: nn.Module, start: Start | None, labels: Mapping[str, int]) -> nn.Module:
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
    for key in (key for key in fresh if key.startswith("head.")):
        theirs, ours = weights[key].unflatten(0, (len(known) + 1, -1)), fresh[key].unflatten(0, (len(labels) + 1, -1))
        ours[0] = theirs[0]
        for index, match in enumerate(matches, 1):
            if match is not None:
                ours[index] = theirs[1 + known.index(match)]
        weights[key] = ours.flatten(0, 1)
    network.load_state_dict(weights)
    return network


def count_generated(knees: object, start: Start | None, labels: Mapping[str, int]) -> object:
    """The `generated_knees` option. By default a model that learnt on them goes on, if they hold all its structures."""
    if knees is not None:
        return knees
    return GENERATED_KNEES if start and start.learnt_generated and all(map(is_generated, labels)) else 0
