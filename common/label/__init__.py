"""The MONAI Label app that `fewlabel serve` starts."""
