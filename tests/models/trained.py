"""Closed-form runs on real weights, through fixed point but without the masks."""

from functools import cache

from secure_fl.aggregation.fixed_point import FixedPoint
from secure_fl.models.backbones import pin
from secure_fl.models.model import Model
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.classes import crops_of
from secure_fl.photos.scan import scan
from secure_fl.training.closed_form import ClosedForm
from secure_fl.training.recipe import Holdings
from secure_fl.training.settings import Settings


def settings_for(crops, **changes):
    usual = {"recipe": "closed-form", "members": 5, "max_photos": 200_000}
    return Settings(**usual | changes, backbone=pin(DEFAULT_BACKBONE), crops=crops)


def summed(layout, members, terms):
    encoding = FixedPoint(layout, members)
    return encoding.decode(sum(encoding.encode(term) for term in terms))


def train(settings, hands, rival=None):
    """The model and the report of members with these holdings."""
    recipe = ClosedForm(settings)
    state = recipe.start(rival)
    for index, step in enumerate(recipe.steps):
        terms = [recipe.contribute(index, recipe.broadcast(index, state), hand) for hand in hands]
        state = recipe.finish(index, state, summed(step.layout, settings.members, terms))
    return Model.from_bytes(recipe.model(state)), recipe.report(state)


def holdings_of(photos):
    return Holdings([photo for index, photo in enumerate(photos) if index % 5], photos[::5])


@cache
def drawn_model(drawn):
    photos = scan(drawn / "train").photos
    return train(settings_for(crops_of(photos)), [holdings_of(photos)])[0]
