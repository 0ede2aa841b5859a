"""Ignite evaluators that segment whole scans: one writes the masks, the other scores them."""

from .predictor import Predictor
from .scans import ScanEvaluator
from .validator import Validator

__all__ = ["Predictor", "ScanEvaluator", "Validator"]
