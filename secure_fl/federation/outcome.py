"""From an opened sum to the run's next state, at the coordinator or at a decrypting member."""

import numpy as np
import safetensors.numpy

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.errors import FormatError
from secure_fl.federation.messages import Outcome
from secure_fl.federation.plan import ENERGY
from secure_fl.training.recipe import Recipe


def write_tensors(tensors: Tensors) -> bytes:
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in tensors.items()})


def read_tensors(data: bytes) -> Tensors:
    try:
        return safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:  # or numpy can't hold it
        raise FormatError("The run's state is damaged.") from error


def before(recipe: Recipe, step: int | None, state: Tensors) -> Outcome:
    report = recipe.report(state)
    if step is None:
        return Outcome(step=None, report=report, model=recipe.model(state))
    broadcast = {} if recipe.steps[step].exact else recipe.broadcast(step, state)
    return Outcome(
        step=step, state=write_tensors(state), broadcast=write_tensors(broadcast), report=report
    )


def after(recipe: Recipe, step: int, state: bytes, total: Tensors) -> Outcome:
    sums = {name: values for name, values in total.items() if name != ENERGY}
    finished = recipe.finish(step, read_tensors(state), sums)
    outcome = before(recipe, recipe.following(step, finished), finished)
    return outcome.replace(joules=float(total[ENERGY]))
