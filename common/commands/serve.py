def serve(
    studies: str,
    *,
    bundle: str | None = None,
    labels: dict | None = None,
    options: dict | None = None,
    output_dir: str | None = None,
    device: str | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
) -> None:
    """Start a MONAI Label server, to label scans in 3D Slicer, train on them, and be offered the next.

    Args:
        studies: a folder of scans. Their labels are in its labels/final.
        bundle: what to start from: stamp_left_atrium (the default), eranet_meniscus, the starter model knee, a run,
            or an unzipped bundle.
        labels: the structures to segment, such as '{"left_atrium": 1}', or a preset.
        options: of training, such as '{"max_steps": 2000}'.
        output_dir: where the trained models and these settings are kept; by default fewlabel/ in the studies.
        device: cpu, cuda or cuda:N; by default the best one present.
        host: the address to listen on. The server has no password.
        port: 0 takes any free one.
    """
    from ..label.server import serve

    serve(studies, output_dir, host, port, bundle=bundle, labels=labels, options=options, device=device)
