"""The same methods as they are usually written: float32, eager, with MONAI's own transforms, loader and windows."""
