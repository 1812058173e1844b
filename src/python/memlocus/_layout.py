from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple


class Layout(NamedTuple):
    """Where the elements of an array lie."""

    first: int  # the address of the element whose indices are all 0
    item_size: int
    shape: Sequence[int]
    strides: Sequence[int] | None  # in bytes; None if there are no gaps

    def bounds(self) -> tuple[int, int]:
        """The address of its lowest byte, and the length up to and including its highest."""
        shape = [int(count) for count in self.shape]
        if self.strides is None or 0 in shape:
            return self.first, self.item_size * math.prod(shape)
        if len(self.strides) != len(shape):
            raise ValueError(f"it has {len(shape)} dimensions but {len(self.strides)} strides")
        reaches = [(count - 1) * int(stride) for count, stride in zip(shape, self.strides)]
        below = sum(reach for reach in reaches if reach < 0)
        return self.first + below, sum(map(abs, reaches)) + self.item_size
