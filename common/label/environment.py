"""Making MONAI Label importable beside this project's libraries, here and in the processes that it starts."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from ..runtime.errors import InputError

STAND_INS = Path(__file__).parent / "stand_ins"


def prepare_monai_label() -> None:
    if not all(map(find_spec, ("monailabel", "uvicorn"))):
        raise InputError(
            "MONAI Label is not installed. In the project's folder, run `make install`, or "
            "`pip install '.[label]' && pip install --no-deps monailabel==0.8.5`."
        )
    sys.path.insert(0, str(STAND_INS))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STAND_INS), os.environ.get("PYTHONPATH")]))
    os.environ["PYTHONUNBUFFERED"] = "1"  # training's messages reach the server through a pipe
