"""Where the bundles that ship with the package are."""

from pathlib import Path


def bundle_config(bundle: str, name: str) -> Path:
    """An installed package holds the bundles inside it; a checkout, beside it."""
    package = Path(__file__).parent
    root = package / "bundles" if (package / "bundles").is_dir() else package.parent / "bundles"
    return root / bundle / "configs" / name
