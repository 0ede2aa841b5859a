"""A training schedule that is cut to the time that is left."""

import time


def shares_done(deadline, clock=time.time):
    """Before each step, the share of the schedule that is done. There is one step at least, and no more than fit."""
    began, steps = clock(), 1
    yield 0.0
    while (now := clock()) + (now - began) / steps <= deadline:
        yield (now - began) / (deadline - began)
        steps += 1
