"""`make bench`: every feature's time and peak memory, beside a plain baseline. docs/speed.md has the method."""
