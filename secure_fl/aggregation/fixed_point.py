"""Named arrays of reals as 32-bit lanes whose sum over the members can't wrap."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secure_fl.errors import SecureFLError

Tensors = dict[str, NDArray[Any]]
Lanes = NDArray[np.uint32]

CHECK_LANES = 4  # known zeros: masks that don't cancel pass once in 2¹²⁸
NOISE_REACH = 16  # room for noise, in standard deviations
NOISE_UNITS = 16  # ring units that one member's noise spans at least, so rounding hides nothing


class RangeError(SecureFLError):
    """A value does not fit the plan's public bounds."""


class CorruptSumError(SecureFLError):
    """What was opened is not a sum of the members' vectors."""


@dataclass(frozen=True)
class Block:
    """One array of a sum. The defaults suit counts, which come out exact."""

    shape: tuple[int, ...]
    bound: float  # on the size of each value at one member, before noise
    resolution: float = 1.0  # the coarsest rounding step that will do
    noise: float = 0.0  # under DP, the standard deviation that honest members must add in all

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Layout = Mapping[str, Block]


class _Slot:
    """A block's place among the lanes, and the finest power-of-two scale that fits there."""

    def __init__(self, name: str, block: Block, start: int, members: int) -> None:
        self.name, self.block, self.start = name, block, start
        self.limit = block.bound + NOISE_REACH * block.noise
        resolution = block.resolution
        if block.noise:
            resolution = min(resolution, block.noise / math.sqrt(members) / NOISE_UNITS)
        room = (2**31 - 1) // members  # for one member's term of a signed lane
        self.low_bits = 0
        if self._scale(room) * resolution < 1:
            self.low_bits = 32 - (members - 1).bit_length()
            room = min((room - 1) << self.low_bits, 2**53 // members)  # floats stay exact
        self.scale = self._scale(room)
        if self.scale * resolution < 1:
            raise RangeError(f"'{name}' needs more than two lanes: lower the photo limit.")
        self.stop = start + block.size * (2 if self.low_bits else 1)

    def _scale(self, room: int) -> float:
        return math.ldexp(1, math.frexp(room / self.limit)[1] - 1)

    def write(self, values: NDArray[Any], lanes: Lanes) -> None:
        if values.shape != self.block.shape:
            raise RangeError(f"'{self.name}' has shape {values.shape}, not {self.block.shape}.")
        if not (-self.limit <= values.min(initial=0) and values.max(initial=0) <= self.limit):
            raise RangeError(f"'{self.name}' is not a number, or is beyond ±{self.limit:g}.")
        scaled = np.multiply(values.ravel(), self.scale, dtype=np.float64)
        np.rint(scaled, out=scaled)
        place = lanes[self.start : self.stop]
        if self.low_bits:
            high, low = np.divmod(scaled.astype(np.int64), 1 << self.low_bits)
            place[:] = np.concatenate([high, low])
        else:
            place.view(np.int32)[:] = scaled

    def read(self, lanes: Lanes) -> NDArray[np.float64]:
        place, size = lanes[self.start : self.stop], self.block.size
        values = place[:size].view(np.int32).astype(np.float64)
        if self.low_bits:
            values = values * 2.0**self.low_bits + place[size:]
        values /= self.scale
        return values.reshape(self.block.shape)


class FixedPoint:
    """The encoding of one layout, for sums of up to `members` vectors."""

    def __init__(self, layout: Layout, members: int) -> None:
        self._slots: list[_Slot] = []
        self.length = CHECK_LANES
        for name, block in layout.items():
            self._slots.append(_Slot(name, block, self.length, members))
            self.length = self._slots[-1].stop

    def encode(self, values: Tensors) -> Lanes:
        lanes = np.zeros(self.length, np.uint32)
        for slot in self._slots:
            slot.write(np.asarray(values[slot.name]), lanes)
        return lanes

    def decode(self, total: Lanes) -> Tensors:
        if len(total) != self.length or total[:CHECK_LANES].any():
            raise CorruptSumError("The members' masks did not cancel: start the run again.")
        return {slot.name: slot.read(total) for slot in self._slots}
