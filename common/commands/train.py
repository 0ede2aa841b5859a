from typing import Any


def train(
    data: str | None = None,
    *,
    output_dir: str = "run",
    start: str | None = None,
    bundle: str | None = None,
    overlays: str | list | None = None,
    **options: Any,
) -> None:
    """Train a model on a few labelled scans and many unlabelled ones, at a size that suits this machine.

    Run it as `fewlabel train DATA`. If it is interrupted, repeat the command.

    Args:
        data: a data set's folder or manifest. With --start knee, a folder of scans without labels will do.
        output_dir: where the run goes.
        start: a model to train on from: the starter knee, a finished run, or an unzipped bundle.
        bundle: stamp_left_atrium or eranet_meniscus. By default that of --start, else ERANet for menisci and for thick
            slices, else STAMP.
        overlays: such as no_era or mine.yaml. On a CPU they follow cpu, unless one is paper, demo or none.
        options: any option of training, such as --max_steps 3000.
    """
    from ..runtime.errors import as_items
    from ..runtime.startup import heavy_imports

    if options.keys() & {"help", "h"}:  # Fire takes them for options of training
        from ..__main__ import main

        return main(["train", "--", "--help"])
    with heavy_imports():
        from ..workflows.training import train

    train(data, output_dir, bundle, start, list(map(str, as_items(overlays, "overlays"))) if overlays else [], options)
