def package(
    run: str,
    *,
    output_dir: str = "zoo",
    name: str | None = None,
    version: str | None = None,
    test_data: str | None = None,
    overlay: str | None = None,
    authors: str | None = None,
    data_source: str | None = None,
    changes: str | None = None,
    base_url: str | None = None,
) -> None:
    """Zip a trained model, or an untrained recipe, as a MONAI bundle that needs no installation of this project.

    Args:
        run: the output_dir of a finished training run, a bundle's folder, or the name of a bundle or a starter.
        output_dir: the zoo, which gets the zip, its checksum and an entry in model_info.json.
        name: of the packaged bundle; by default that of the recipe.
        version: such as 1.0.0; by default the one after the zoo's latest.
        test_data: a data set on whose test scans the model is scored for its card.
        overlay: for a recipe, the overlay that becomes its default, such as cpu.
        authors: who made the model.
        data_source: the training data, with their credit and licence.
        changes: this version's line in the changelog.
        base_url: where the zoo will be served, for the index.
    """
    from ..runtime.startup import heavy_imports

    with heavy_imports():
        from ..packaging.build import package

    package(run, output_dir, name, version, test_data, overlay, authors, data_source, changes, base_url)
