"""What each tool is given on each data set."""

# Both sets in the Decathlon's layout. `options` are those of `fewlabel train`.
DATA_SETS = {
    "la2018": {"labeled": 8, "classes": 2, "options": []},
    "acdc": {"labeled": 14, "classes": 4, "options": ["--bundle", "eranet", "--slice_axis", "2"]},
}

OURS = "fewlabel"
# Axes run from the slices' to the fastest, as both peers read them. `width` is that of the network's first level.
_ATRIUM = {"spacing": [1.875, 1.875, 1.875], "patch": [32, 48, 48], "width": 16, "batch": 2}
PEERS = {
    "nnunet": {
        "title": "nnU-Net, plans made small",
        "module": "nnunet",
        "la2018": _ATRIUM | {"configuration": "3d_fullres"},
        "acdc": {"configuration": "2d", "spacing": [1.5, 1.5], "patch": [128, 128], "width": 16, "batch": 4},
    },
    "nnunet_planned": {
        "title": "nnU-Net as it plans itself",
        "module": "nnunet",
        "la2018": {"configuration": "2d"},
        "acdc": {"configuration": "2d"},
    },
    "pymic": {
        "title": "PyMIC's URPC",
        "module": "pymic",
        "la2018": _ATRIUM | {"unlabeled_batch": 1},
        "acdc": {"spacing": [None, 1.5, 1.5], "patch": [1, 128, 128], "width": 16, "batch": 4, "unlabeled_batch": 2},
    },
}
TITLES = {OURS: "fewlabel train"} | {name: peer["title"] for name, peer in PEERS.items()}
