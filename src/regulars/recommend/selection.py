"""Picks the largest few of many values without sorting them."""

import numpy as np

from regulars.jit import Index, subkernel
from regulars.recommend.histories import Floats, Products


@subkernel
def keep_largest(items: Products, values: Floats, size: int, most: Index) -> int:
    """Move the `most` largest of the first `size` non-negative values, and their items, to the front.

    They keep their order, and of equal values the earlier stay. Gives how many there are.
    """
    if size <= most:
        return size
    # The bits of a non-negative float order as the float does, so the threshold can be found bit by bit.
    bits = values[:size].view(np.int32)
    threshold = np.int32(0)
    for bit in range(30, -1, -1):
        trial = np.int32(threshold | (1 << bit))
        reached = np.int32(0)
        for at in range(size):
            reached = np.int32(reached + (bits[at] >= trial))
        if reached >= most:
            threshold = trial
            if reached == most:
                break
    ties = int(most)
    for at in range(size):
        ties -= bits[at] > threshold
    kept = 0
    for at in range(size):
        if bits[at] > threshold or (bits[at] == threshold and ties > 0):
            ties -= bits[at] == threshold
            items[kept], values[kept] = items[at], values[at]
            kept += 1
    return kept
