"""Leaves each round's time and weights in a folder, and waits there while they are scored."""

import time
from pathlib import Path

import numpy as np
from flwr.app import Context
from flwr.common import NDArrays, Scalar, ndarrays_to_parameters
from flwr.server import LegacyContext, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp import Grid, ServerApp

from benchmarks.flower import MEMBERS

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    folder, resumed = Path(str(context.run_config["folder"])), time.perf_counter()

    def hand_over(number: int, weights: NDArrays, _config: dict[str, Scalar]) -> None:
        nonlocal resumed
        if number:
            seconds = time.perf_counter() - resumed
            np.savez(folder / "draft.npz", np.array(seconds), *weights)
            result = (folder / "draft.npz").rename(folder / "round.npz")
            while result.exists():
                time.sleep(0.1)
        resumed = time.perf_counter()

    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=MEMBERS,
        min_available_clients=MEMBERS,
        initial_parameters=ndarrays_to_parameters(list(np.load(folder / "first.npz").values())),
        on_fit_config_fn=lambda number: {"round": number},
        evaluate_fn=hand_over,
    )
    # The default range of ±8 would clip some of the pretrained weights.
    secure = SecAggPlusWorkflow(MEMBERS, MEMBERS - 1, clipping_range=32.0, quantization_range=2**26)
    legacy = LegacyContext(context, ServerConfig(num_rounds=1000), strategy)
    DefaultWorkflow(fit_workflow=secure)(grid, legacy)
