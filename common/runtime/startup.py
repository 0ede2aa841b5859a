"""Starting a command sooner."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Keep the garbage collector off the many objects that importing MONAI makes. It would add half to the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
