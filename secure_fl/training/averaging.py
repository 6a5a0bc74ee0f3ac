"""FedAvg and FedAvgM through the secure sum. Nobody learns what any one member weighs."""

import math
from collections.abc import Mapping

import numpy as np

from secure_fl.aggregation.fixed_point import Block, Layout, Tensors
from secure_fl.models.model import Array

SMALLEST = 0.01  # the least size of a tensor, so that one of zeros can move too
REACH = 4.0  # how far a value may move in a round, in units of its tensor's size


def size_of(values: Array) -> float:
    """The unit of a tensor's steps and updates, so that one learning rate suits every backbone.

    It is the root mean square, as a power of two: members and coordinator then agree exactly.
    """
    square = max(float(np.square(values, dtype=np.float64).mean()), SMALLEST**2)
    return math.ldexp(1, round(math.log2(square) / 2))


def layout(shapes: Mapping[str, tuple[int, ...]], members: int, max_photos: int) -> Layout:
    # Dividing by the photos of all members divides the rounding too, so one lane is plenty.
    resolution = REACH * members / 1024
    blocks = {name: Block(shape, REACH * max_photos, resolution) for name, shape in shapes.items()}
    return blocks | {"weight": Block((), max_photos), "shortened": Block((), 1)}


def weighted_update(start: Tensors, end: Tensors, photos: int) -> Tensors:
    """One member's term. An update beyond reach is shortened as a whole, and counted."""
    moves = {name: (end[name] - values) / size_of(values) for name, values in start.items()}
    furthest = np.max([np.abs(move).max() for move in moves.values()])
    for move in moves.values():
        if np.isfinite(furthest):
            move *= photos * REACH / max(furthest * 1.001, REACH)  # room for float32's rounding
        else:
            move[...] = 0
    return moves | {"weight": np.array(photos), "shortened": np.array(int(not furthest <= REACH))}


def advance(
    start: Tensors, velocity: Tensors, total: Tensors, momentum: float
) -> tuple[Tensors, Tensors]:
    """The next round's tensors and the server's velocity, which is empty without momentum."""
    weight = max(float(total["weight"]), 1)
    steps = {
        name: (total[name] * (size_of(values) / weight)).astype(np.float32)
        + momentum * velocity.get(name, 0)
        for name, values in start.items()
    }
    return {name: start[name] + step for name, step in steps.items()}, steps if momentum else {}
