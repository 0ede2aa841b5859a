from typing import Any


def compare(
    data: str | None = None,
    *,
    output_dir: str = "comparison",
    bundle: str = "stamp_left_atrium",
    methods: str | list | None = None,
    labeled: int | str | list = "all",
    seeds: int | list = 3,
    overlays: str | list | None = None,
    score_on: str = "auto",
    validation: int | None = None,
    folds: int | None = None,
    offset: int = 0,
    against: str | None = None,
    jobs: int = 1,
    table_only: bool = False,
    **options: Any,
) -> None:
    """Find out whether the unlabelled scans help, or compare any methods over label counts and seeds.

    Run it as `fewlabel compare DATA`. Repeat the command to resume, or to add methods, label counts or seeds.

    Args:
        data: a data set's folder or manifest.
        output_dir: where the runs, the table and the plot go.
        bundle: stamp_left_atrium or eranet_meniscus.
        methods: such as default,labels_only,ua_mt,mine.yaml; a+b applies both. By default the first two.
        labeled: how many scans' labels to use, such as 2,8,all.
        seeds: how many, or a list such as 3,4.
        overlays: for every method, such as paper, or none. On a CPU the default is cpu.
        score_on: test, validation, folds, or hidden for the training scans whose labels no run saw.
        validation: hold the last N labelled patients out, and score on them.
        folds: cross-validate by patient in this many folds.
        offset: pass over the first N labelled scans, for another choice of labels.
        against: the method that the others are compared with; by default labels_only.
        jobs: how many runs go on at once, each in a worker process.
        table_only: train nothing, and write the table and the plot from the finished runs.
        options: any option of training, such as --max_steps 3000.
    """
    from ..runtime.errors import as_flag, as_path
    from ..runtime.startup import heavy_imports

    if options.keys() & {"help", "h"}:  # Fire takes them for options of training
        from ..__main__ import main

        main(["compare", "--", "--help"])
    elif as_flag(table_only, "table_only"):
        from ..reports.comparison import write_comparison

        write_comparison(as_path(output_dir, "output_dir"), against)
    else:
        source = as_path(data, "DATA")
        with heavy_imports():
            from ..workflows.comparison.study import compare

        grid, scoring = (bundle, methods, labeled, seeds, overlays), (score_on, validation, folds, offset, against)
        compare(source, output_dir, *grid, *scoring, jobs, options)
