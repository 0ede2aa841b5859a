import contextlib

import pytest
import torch
from ignite.engine import Events

from tests.helpers import BUNDLES, workflow

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("bundle", BUNDLES)
@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_captured_and_resumed_steps_follow_the_eager_loss_curve(datasets, tmp_path, bundle, precision):
    def losses(folder, graphs, stop_at=None):
        options = {"device": "cuda", "max_steps": 40, "learning_rate": 5e-4, "train#trainer#checkpoint_seconds": 0}
        options["precision"] = precision
        trainer, seen = workflow(bundle, datasets[bundle], tmp_path / folder, graphs=graphs, **options).trainer, []

        @trainer.on(Events.ITERATION_COMPLETED)
        def record():
            seen.append(trainer.state.output["loss"].item())
            if len(seen) == stop_at:
                raise KeyboardInterrupt

        with contextlib.suppress(KeyboardInterrupt):
            trainer.run()
        return seen

    eager = losses("eager", graphs=False)
    assert losses("captured", True, stop_at=7) + losses("captured", True) == pytest.approx(eager, rel=0.01)
