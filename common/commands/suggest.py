def suggest(
    run: str,
    scans: str,
    *,
    output_dir: str | None = None,
    top: int = 10,
    device: str | None = None,
    volume: str | None = None,
) -> None:
    """Rank unlabelled scans by how unstable the model's masks are. Label the first ones next.

    Args:
        run: the starter model knee, a finished run, or an unzipped bundle that is trained.
        scans: a folder of scans, or a data set, whose unlabelled training scans are taken.
        output_dir: where suggestions.csv goes, with every scan; by default nothing is written.
        top: how many scans to print.
        device: cpu, cuda or cuda:N; by default the best one present.
        volume: which volume to take from a 4D file or a DICOM folder of several series; by default as in training.
    """
    from ..runtime.startup import heavy_imports

    with heavy_imports():
        from ..workflows.suggestion import suggest

    suggest(run, scans, output_dir, top, device, volume)
