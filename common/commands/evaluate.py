def evaluate(
    masks: str, truth: str, *, output_dir: str | None = None, labels: dict | None = None, volume: str | None = None
) -> None:
    """Score masks against references of the same name.

    Args:
        masks: one mask, or a folder of masks.
        truth: one reference, a folder of references, or a data set, whose test labels are taken.
        output_dir: where cases.csv, summary.json and report.html go; by default beside the masks.
        labels: the structures to score, such as '{"left_atrium": 1}', or a preset.
        volume: which volume to take from references that hold several.
    """
    from ..workflows.evaluation import evaluate

    evaluate(masks, truth, output_dir, labels, volume)
