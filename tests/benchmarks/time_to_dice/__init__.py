"""Dice against wall time, for ours and for other tools. See docs/other-tools.md."""
