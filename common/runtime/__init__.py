"""Errors, files, devices and seeds. Only `devices` and `seeds` import PyTorch."""
