"""Where this package's own files are, and the bundles that ship with it."""

from pathlib import Path

from .runtime.errors import InputError

CODE = Path(__file__).parent
IS_COPY = CODE.name != "common"  # a packaged bundle carries the package under a name of its own
MODEL = "models/model.pt"  # in any bundle that is trained
CODE_SUFFIXES = (".py", ".html", ".css")
# What a copy leaves out: the recipes and the verbs that need them, and the MONAI Label app.
NOT_COPIED = (
    *("bundles/", "packaging/", "label/"),
    *(f"commands/{verb}.py" for verb in ("compare", "demo", "package", "serve")),
)


def shipped_bundles() -> dict[str, Path]:
    """An installed package holds the bundles inside it; a checkout, beside it."""
    root = CODE / "bundles" if (CODE / "bundles").is_dir() else CODE.parent / "bundles"
    found = {path.parents[1].name: path.parents[1] for path in sorted(root.glob("*/configs/train.yaml"))}
    if not found:
        raise InputError("This needs the recipes of fewlabel-bundles. Install that package, and use `fewlabel`.")
    return found


def bundle_config(bundle: str, name: str) -> Path:
    return shipped_bundles()[bundle] / "configs" / name


def code_files(package: Path = CODE) -> dict[str, bytes]:
    """The modules and templates that a packaged bundle carries, by their path inside the package."""
    names = sorted(path.relative_to(package).as_posix() for path in package.rglob("*") if path.suffix in CODE_SUFFIXES)
    return {
        name: (package / name).read_bytes()
        for name in names
        if not name.startswith(NOT_COPIED) and not any(part.startswith(".") for part in name.split("/"))
    }
