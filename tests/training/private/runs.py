"""Private recipes driven step by step, as one member with seeded noise."""

import numpy as np

from secure_fl.models.backbones import pin
from secure_fl.photos.classes import crops_of
from secure_fl.training.recipes import build
from secure_fl.training.settings import Settings
from secure_fl.training.tuning import Tuning


def recipe_for(photos, name="head", epsilon=4.0, backbone=None, rival=None, **tuning):
    return build(
        Settings(
            recipe=name,
            backbone=backbone or pin("mobilenetv3-large"),
            crops=crops_of(photos),
            members=5,
            max_photos=50_000,
            epsilon=epsilon,
            tuning=Tuning(**tuning),
            rival=rival,
        )
    )


def states_of(recipe, holdings, rival=None, excess=1.0):
    """The state before each step, and the last."""
    rng, states = np.random.default_rng(0), [recipe.start(rival)]
    for number, step in enumerate(recipe.steps):
        term = recipe.contribute(number, recipe.broadcast(number, states[-1]), holdings)
        total = {
            name: term[name] + rng.normal(0, excess * block.noise, block.shape)
            for name, block in step.layout.items()
        }
        states.append(recipe.finish(number, states[-1], total))
    return states


def loss_between(step, one, other):
    """The μ² with which the step's noise lets these two terms be told apart."""
    return sum(
        (((one[name] - other[name]) / block.noise) ** 2).sum()
        for name, block in step.layout.items()
    )
