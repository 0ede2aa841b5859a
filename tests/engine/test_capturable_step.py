"""A step can be replayed as a CUDA graph only if the host sends the same work every time, and waits for no answer."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from common.engine.events import StageEvents
from tests.helpers import BUNDLES, workflow
from tests.methods.overlays import SMALLEST, overlays_of

aten = torch.ops.aten
HOST_READS = {"item", "tolist", "numpy", "cpu", "__bool__", "__int__", "__float__", "__index__", "__array__"}


class Recorder(TorchDispatchMode):
    """Lists each operator with its tensors' shapes and its other arguments, and refuses those that need the host."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "aten":
            by_number = operator is aten.index.Tensor and all(i is None or i.dtype != torch.bool for i in args[1])
            assert torch.Tag.data_dependent_output not in operator.tags, f"{operator} reads a value"
            assert by_number or torch.Tag.dynamic_output_shape not in operator.tags, f"{operator} has no fixed shape"
            assert operator is not aten.lift_fresh.default, "a tensor is made from host data"
            self.calls.append((operator, tree_map(lambda x: x.shape if torch.is_tensor(x) else x, (args, kwargs))))
        return operator(*args, **kwargs or {})


class NoHostReads(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function.__name__ not in HOST_READS, f"{function.__name__} reads a value"
        return function(*args, **kwargs or {})


def record(step):
    with NoHostReads(), Recorder() as recorder:
        step()
    return recorder.calls


@pytest.mark.parametrize(
    "fault",
    [lambda x: x.sum().item(), torch.Tensor.tolist, lambda x: x[x > 0], torch.nonzero, lambda x: torch.tensor([1.0])],
)
def test_the_recorder_catches_faults(fault):
    values = torch.randn(4)
    with pytest.raises(AssertionError):
        record(lambda: fault(values))


@pytest.mark.parametrize(
    ("bundle", "overlays"),
    [
        pytest.param(bundle, overlays, id="-".join([bundle, *overlays]))
        for bundle in BUNDLES
        for overlays in [
            (),
            ("cpu.yaml",),
            ("paper.yaml",),
            *((f"methods/{name}.yaml",) for name in overlays_of(bundle)),
        ]
    ],
)
def test_each_stages_step_reads_nothing_on_the_host_and_never_varies(datasets, tmp_path, bundle, overlays):
    options = SMALLEST | {"max_steps": 8, "precision": "float16" if overlays == ("cpu.yaml",) else "auto"}
    trainer = workflow(bundle, datasets[bundle], tmp_path, *overlays, **options).trainer
    checked = []

    @trainer.on(StageEvents.STAGE_STARTED)
    def check():
        stage = trainer.current
        stage.step()  # creates the optimisers' state, as the steps before a capture do
        first = record(stage.step)
        stage.clock.step.fill_(stage.steps)
        assert record(stage.step) == first
        assert aten.convolution_backward.default in dict(first)
        checked.append(stage.stage.name)

    trainer.run()
    assert checked == [stage.name for stage in trainer.stages]
