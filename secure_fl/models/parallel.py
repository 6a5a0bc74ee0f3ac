"""`map` on several threads, in order, and only a little ahead of the reader."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
U = TypeVar("U")

DECODERS = min(8, os.cpu_count() or 1)
PIXELS = 4 * 224**2  # of the inputs that run side by side, since each holds its activations


def ahead(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """For decoding, while the reader runs the network."""
    return _map(ThreadPoolExecutor(DECODERS), work, items, lead=16)


def side_by_side(work: Callable[[T], U], items: Iterable[T], size: int) -> Iterator[U]:
    """For a network with inputs of `size`. Cores that share a small layer wait for each other."""
    if torch.cuda.is_available():  # cuDNN would plan its kernels anew for each thread
        yield from map(work, items)
        return
    cores = torch.get_num_threads()
    workers = max(1, min(cores, PIXELS // size**2))
    pool = ThreadPoolExecutor(workers, "", torch.set_num_threads, (cores // workers,))
    try:
        yield from _map(pool, work, items, lead=2 * workers)
    finally:
        torch.set_num_threads(cores)  # the workers' number would hold for every new thread


def _map(
    pool: ThreadPoolExecutor, work: Callable[[T], U], items: Iterable[T], lead: int
) -> Iterator[U]:
    with pool:
        pending: deque[Future[U]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > lead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
