def measure(
    masks: str,
    *,
    output_dir: str | None = None,
    labels: dict | None = None,
    meshes: bool = False,
    volume: str | None = None,
) -> None:
    """Measure the structures in masks: volumes, and the sizes and shapes of menisci and atria.

    Args:
        masks: one mask, a folder of masks, or a data set, whose test labels are taken if it has any.
        output_dir: where cases.csv and summary.json go; by default a folder `measurements` beside the masks.
        labels: the structures, such as '{"medial_meniscus": 82}', or a preset; by default as the masks name them.
        meshes: also write each structure's surface as an STL file.
        volume: which volume to take from masks that hold several.
    """
    from ..workflows.measurement import measure

    measure(masks, output_dir, labels, meshes, volume)
