"""Synthetic MRI with exact labels, for tests and demonstrations that need no download."""

from .dataset import write_dataset
from .heart import ATRIUM_LABELS, atrium
from .leg import KNEE_LABELS, knee
from .scanner import Phantom

__all__ = ["ATRIUM_LABELS", "KNEE_LABELS", "Phantom", "atrium", "knee", "write_dataset"]
