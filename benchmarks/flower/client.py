"""Flower starts a process for each message, so torch is imported only to train."""

from pathlib import Path

from flwr.app import Context
from flwr.client import Client, NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import NDArrays, Scalar


class Cooperative(NumPyClient):
    def __init__(self, photos: str) -> None:
        self._photos = photos

    def fit(
        self, parameters: NDArrays, config: dict[str, Scalar]
    ) -> tuple[NDArrays, int, dict[str, Scalar]]:
        if not self._photos:  # the secure sum alone
            return [values + 0.1 for values in parameters], 1, {}
        from benchmarks.flower.learning import train

        return *train(parameters, Path(self._photos), int(config["round"])), {}


def _client(context: Context) -> Client:
    return Cooperative(str(context.node_config["photos"])).to_client()


app = ClientApp(client_fn=_client, mods=[secaggplus_mod])
