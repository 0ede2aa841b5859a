"""The `fewlabel` command line. Each verb imports what it needs, so that `--help` and `evaluate` skip PyTorch."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import fire

from .runtime.errors import report_input_errors_briefly


def demo(*, output_dir: str = "demo", max_steps: int | None = None) -> None:
    """Train on generated phantoms, and score the result on held-out ones.

    Args:
        output_dir: where the phantoms, runs and masks go.
        max_steps: the length of each training run.
    """
    from .workflows.demo import demo

    demo(output_dir, max_steps)


def check(
    data: str,
    *,
    output_dir: str = "check",
    labels: dict | None = None,
    volume: str | None = None,
    trust_labels: bool = False,
) -> None:
    """List what a data set holds and what would spoil training, and draw its labels over their scans.

    Args:
        data: a data set's folder or manifest.
        output_dir: where the pictures go.
        labels: the structures to segment, such as '{"left_atrium": 1}', or a preset.
        volume: which volume to take from a 4D file or a DICOM folder of several series.
        trust_labels: accept labels that are empty, drawn on few slices, or partly outside their scans.
    """
    from .workflows.checking import check

    check(data, output_dir, labels, volume, trust_labels)


def predict(
    run: str,
    scans: str,
    *,
    output_dir: str = "masks",
    device: str | None = None,
    stage: str | None = None,
    overwrite: bool = False,
    volume: str | None = None,
) -> None:
    """Segment scans with a trained model.

    Args:
        run: the output_dir of a finished training run.
        scans: one scan, a folder of scans, or a data set, whose test scans are taken.
        output_dir: where the masks go.
        device: cpu, cuda or cuda:N; by default the best one present.
        stage: use the weights that this stage of the run ended on.
        overwrite: replace masks that exist and differ.
        volume: which volume to take from a 4D file or a DICOM folder of several series; by default as in training.
    """
    from .workflows.prediction import predict

    predict(run, scans, output_dir, device, stage, overwrite, volume)


def evaluate(
    masks: str, truth: str, *, output_dir: str | None = None, labels: dict | None = None, volume: str | None = None
) -> None:
    """Score masks against references of the same name.

    Args:
        masks: one mask, or a folder of masks.
        truth: one reference, a folder of references, or a data set, whose test labels are taken.
        output_dir: where cases.csv and summary.json go; by default beside the masks.
        labels: the structures to score, such as '{"left_atrium": 1}', or a preset.
        volume: which volume to take from references that hold several.
    """
    from .workflows.evaluation import evaluate

    evaluate(masks, truth, output_dir, labels, volume)


def main(arguments: list[str] | None = None) -> None:
    report_input_errors_briefly()
    chosen: list[Callable[[], None]] = []

    def deferred(verb: Callable[..., None]) -> Callable[..., None]:
        # Fire would run the verb first, and only then complain about a mistyped option.
        @wraps(verb)
        def choose(*args: Any, **kwargs: Any) -> None:
            chosen.append(partial(verb, *args, **kwargs))

        return choose

    fire.Fire({verb.__name__: deferred(verb) for verb in (demo, check, predict, evaluate)}, arguments, name="fewlabel")
    for call in chosen:
        call()


if __name__ == "__main__":
    main()
