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
    from ..workflows.checking import check

    check(data, output_dir, labels, volume, trust_labels)
