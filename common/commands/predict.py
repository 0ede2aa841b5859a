def predict(
    run: str,
    scans: str,
    *,
    output_dir: str = "masks",
    mask_format: str = "nifti",
    device: str | None = None,
    stage: str | None = None,
    overwrite: bool = False,
    volume: str | None = None,
    side: str | None = None,
) -> None:
    """Segment scans with a trained model.

    Args:
        run: knee, the starter model that needs no training; or the output_dir of a finished training run.
        scans: one scan, a folder of scans, or a data set, whose test scans are taken.
        output_dir: where the masks go, with report.html and flags.csv.
        mask_format: nifti, nrrd (a 3D Slicer segmentation) or, for DICOM scans, dicom (DICOM SEG).
        device: cpu, cuda or cuda:N; by default the best one present.
        stage: use the weights that this stage of the run ended on.
        overwrite: replace masks that exist and differ.
        volume: which volume to take from a 4D file or a DICOM folder of several series; by default as in training.
        side: left or right, if all the scans are of that knee; by default it is worked out for each.
    """
    from ..runtime.startup import heavy_imports

    with heavy_imports():
        from ..workflows.prediction import predict

    predict(run, scans, output_dir, device, stage, overwrite, volume, mask_format, side)
