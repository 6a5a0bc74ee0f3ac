"""Flower's own programs, on loopback and without TLS."""

import subprocess
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from flwr.common import NDArrays

from benchmarks.processes import (
    LOOPBACK,
    SCRIPTS,
    environment,
    free_port,
    listens,
    running,
    threads_for,
    wait_for,
)
from benchmarks.proxy import proxy_to
from secure_fl.errors import SecureFLError

PROJECT = """
[project]
name = "peer"
version = "1.0.0"
description = "The peer"
license = "MIT"

[tool.flwr.app]
publisher = "benchmarks"
components.serverapp = "benchmarks.flower.server:app"
components.clientapp = "benchmarks.flower.client:app"
config.folder = '{folder}'
"""
CONNECTION = """
[superlink]
default = "peer"
peer.address = "{address}"
peer.insecure = true
"""


@dataclass(frozen=True)
class Round:
    """Time and bytes run from the start of the first round. Scoring is off the clock."""

    seconds: float
    uploaded: float  # by one member, on the wire
    weights: NDArrays


def rounds(
    folder: Path, photos: Sequence[Path | None], first: NDArrays
) -> Generator[Round, None, None]:
    """Train for as long as rounds are asked for. Close it to stop the processes."""
    port, project, result = free_port(), folder / "app", folder / "round.npz"
    project.mkdir(parents=True)
    (project / "pyproject.toml").write_text(PROJECT.format(folder=folder))
    (folder / "config.toml").write_text(CONNECTION.format(address=f"{LOOPBACK}:{port}"))
    np.savez(folder / "first.npz", *first)
    with ExitStack() as stack:

        def start(name: str, program: str, own_port: int, *options: str) -> None:
            command = [SCRIPTS / program, "--insecure", "--host", LOOPBACK, "--port", own_port]
            log, threads = folder / f"{name}.log", threads_for(len(photos))
            stack.enter_context(
                running([*command, *options], log, FLWR_HOME=folder / name, OMP_NUM_THREADS=threads)
            )
            wait_for(lambda: listens(own_port), limit=300)

        start("link", "flower-superlink", port, "--disable-runtime-dependency-installation")
        proxy = stack.enter_context(proxy_to(port))
        for number, each in enumerate(photos):
            link = f"--superlink={LOOPBACK}:{proxy.port}"
            settings = f"--node-config=photos='{each or ''}'"
            start(f"node-{number}", "flower-supernode", free_port(), link, settings)
        order = [str(SCRIPTS / "flwr"), "run", str(project), "peer"]
        subprocess.run(order, env=environment(FLWR_HOME=folder), check=True, capture_output=True)

        elapsed, weights = 0.0, first
        while wait_for(result.exists):
            with np.load(result) as file:
                earlier, (seconds, *weights) = weights, file.values()
            if all(map(np.array_equal, earlier, weights)):
                raise SecureFLError(f"A round of Flower's failed: see the logs in {folder}.")
            elapsed += float(seconds)
            yield Round(elapsed, proxy.uploaded / len(photos), weights)
            result.unlink()
