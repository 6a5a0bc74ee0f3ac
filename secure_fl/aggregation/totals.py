"""The coordinator's running sum. Uploads are added as they arrive, and never kept."""

from collections.abc import Sequence

import numpy as np

from secure_fl.aggregation.fixed_point import Lanes
from secure_fl.errors import FormatError

Packed = tuple[bytes, ...]
"""A vector on the wire."""


def pack(lanes: Lanes) -> Packed:
    return (lanes.astype("<u4", copy=False).tobytes(),)


class MaskedTotal:
    def __init__(self, length: int) -> None:
        self.lanes: Lanes = np.zeros(length, np.uint32)

    def add(self, vector: Sequence[bytes]) -> None:
        """Add all of an upload or, if it is malformed, none of it."""
        if [len(part) for part in vector] != [self.lanes.nbytes]:
            raise FormatError("An upload does not have the plan's length.")
        self.correct(np.frombuffer(vector[0], "<u4"))

    def correct(self, lanes: Lanes) -> None:
        """Add lanes that the coordinator knows."""
        self.lanes += lanes

    def pack(self) -> Packed:
        return pack(self.lanes)
