"""The custom parts of the fewlabel bundles."""
