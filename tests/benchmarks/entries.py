"""Every entry by group and name. Each is a function from a `Bench` to its figures."""

from functools import partial

from . import cold, commands, predictions, steps
from .scans import ATRIUM, ERANET, KNEE, STAMP, WHOLE_ATRIUM, WHOLE_KNEE

SIZES = {"": ATRIUM, "_whole_atrium": WHOLE_ATRIUM, "_whole_knee": WHOLE_KNEE}

_stamp = partial(steps.step, scans=ATRIUM, stage="meta_train", what="patches of 112x112x80, against the classic V-Net")
_eranet = partial(steps.step, scans=KNEE, stage="u1", what="U1, the same network")

GROUPS = {
    "headline": {
        "stamp_step": _stamp,
        "eranet_step": _eranet,
        "stamp_predict": partial(predictions.prediction, scans=ATRIUM),
        "eranet_predict": partial(predictions.prediction, scans=KNEE),
    },
    "steps": {
        "stamp_step_classic": partial(_stamp, what="the paper's step and V-Net on both sides", **steps.AS_THE_BASELINE),
        "stamp_step_float32": partial(_stamp, precision="float32"),
        "eranet_step_float32": partial(_eranet, precision="float32"),
        "stamp_pretrain_step": partial(_stamp, stage="pretrain"),
        "eranet_u3_step": partial(_eranet, stage="u3", what="U3 and U4, the same network"),
    },
    "curves": {
        "stamp_curves": partial(steps.curves, scans=ATRIUM, stage="meta_train"),
        "eranet_curves": partial(steps.curves, scans=KNEE, stage="u1"),
    },
    "whole": {
        "stamp_predict_whole": partial(predictions.prediction, scans=WHOLE_ATRIUM),
        "eranet_predict_whole": partial(predictions.prediction, scans=WHOLE_KNEE),
    },
    "preprocessing": {
        f"{name}{size}": partial(steps.preparation, scans=scans, cache=cache)
        for size, scans in SIZES.items()
        for name, cache in (("preprocess_first", "empty"), ("preprocess_cached", "full"))
    },
    "scale": {
        "tenfold_step": steps.tenfold_step,
        "tenfold_step_streamed": partial(steps.tenfold_step, pool_gb=0.08),
        "tenfold_preprocess": steps.tenfold_preparation,
    },
    "commands": {"startup": commands.startup, "package": commands.package}
    | {
        f"{verb.__name__}{size}": partial(verb, scans=scans)
        for verb in (commands.check, commands.predict, commands.evaluate, commands.measure, commands.label_inference)
        for size, scans in SIZES.items()
    },
    "real": {
        "equal_dice": predictions.equal_dice,
        "stamp_cold_training": partial(cold.cold_training, bundle=STAMP),
        "eranet_cold_training": partial(cold.cold_training, bundle=ERANET),
    },
    "tests": {"gpu_tests": cold.gpu_tests},
}
ENTRIES = {name: entry for group in GROUPS.values() for name, entry in group.items()}
