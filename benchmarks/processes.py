"""Child processes that end with their `with` block, and what they have used."""

import os
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import psutil

from benchmarks.rows import MB
from services.web import listen

LOOPBACK = "127.0.0.1"
SCRIPTS = Path(sysconfig.get_path("scripts"))
SECURE_FL = SCRIPTS / "secure-fl"
PYTHON = Path(sys.executable)

T = TypeVar("T")


def environment(**settings: object) -> dict[str, str]:
    ours = {
        "PATH": os.pathsep.join([str(SCRIPTS), os.environ["PATH"]]),
        "PYTHONPATH": Path(__file__).parents[1],
        "no_proxy": LOOPBACK,
    }
    return {**os.environ, **{name: str(value) for name, value in (ours | settings).items()}}


def threads_for(members: int) -> int:
    """Members on one machine share its cores, ours and the peer's alike."""
    return max(1, (os.cpu_count() or 1) // members)


@contextmanager
def running(command: Sequence[object], log: Path, **settings: object) -> Iterator[psutil.Popen]:
    """Stops the whole family, since Flower's helpers detach themselves."""
    with log.open("ab") as file:
        process = psutil.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            env=environment(**settings),
        )
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()


def afresh(function: Callable[..., T], *arguments: Any) -> T:
    """Call it in a new process, which has imported nothing and remembers nothing."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def free_port() -> int:
    with listen(LOOPBACK, 0) as listener:
        return int(listener.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_for(condition: Callable[[], T | None], pause: float = 0.1, limit: float = 1800) -> T:
    """The condition's first true value."""
    end = time.monotonic() + limit
    while not (value := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"Waited {limit:g} s in vain.")
        time.sleep(pause)
    return value


def peak_megabytes(pid: int) -> float:
    """The most memory that a process has held, as Linux records it."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MB
