def demo(*, output_dir: str = "demo", max_steps: int | None = None) -> None:
    """Train on generated phantoms, and score the result on held-out ones.

    Args:
        output_dir: where the phantoms, runs and masks go.
        max_steps: the length of each training run.
    """
    from ..runtime.startup import heavy_imports

    with heavy_imports():
        from ..workflows.demo import demo

    demo(output_dir, max_steps)
