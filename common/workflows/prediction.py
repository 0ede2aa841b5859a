"""Running a finished run's own inference config from Python."""

from pathlib import Path

from ..bundle_files import model_folder, starters_hint
from ..runtime.errors import InputError, as_path
from .config import open_workflow


def predict(
    run: str | Path,
    scans: str | Path,
    output_dir: str | Path,
    device: str | None = None,
    stage: str | None = None,
    overwrite: bool = False,
    volume: object = None,
    mask_format: str = "nifti",
    side: str | None = None,
) -> Path:
    """Segment `scans` with the model of `run`, or with the weights that one of its stages ended on."""
    run, output = model_folder(run), as_path(output_dir, "output_dir")
    config = run / "configs/inference.json"
    if not config.is_file():
        raise InputError(f"{run} is not a run: it has no configs/inference.json. {starters_hint()}")
    options: dict = {"dataset_dir": as_path(scans, "scans"), "output_dir": output, "overwrite": overwrite}
    options["evaluator#mask_format"] = mask_format  # a run from an earlier release has no option of that name
    if side is not None:
        options["evaluator#side"] = side
    if device is not None:
        options["device"] = device
    if volume is not None:
        options["volume"] = volume
    if stage is not None:
        options["weights"] = run / "stages" / str(stage) / "model.pt"
    open_workflow([config], workflow_type="infer", **options).run()
    return output
