"""Standalone bundles, and the zoo that holds them."""
