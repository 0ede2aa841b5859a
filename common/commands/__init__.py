"""The verbs of `fewlabel`, one a file. Each imports what it needs when called, so that `--help` stays quick."""
