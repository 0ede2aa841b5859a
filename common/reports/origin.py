"""What a model learnt on, where a reader must be told."""

from collections.abc import Mapping
from typing import Any


def origin(metadata: Mapping[str, Any]) -> str:
    """From a bundle's metadata. Nothing, for a model that learnt on real scans alone."""
    scans = metadata.get("training_scans", {})
    if not scans.get("generated"):
        return ""
    if scans["labeled"]:
        return "This model learnt on generated images as well as on labelled scans."
    advice = "Take its masks as drafts, and look at each."
    if scans["unlabeled"]:
        return f"This model learnt on generated images, and was then adapted to scans without labels. {advice}"
    return f"This model learnt on generated images alone, and has never seen a real scan. {advice}"
