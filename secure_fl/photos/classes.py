"""Match the names on a member's photos to agreed crops and classes, by name alone."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from secure_fl.errors import SecureFLError
from secure_fl.photos.names import is_healthy, key, spellings, words
from secure_fl.photos.photo import Crop, Photo

NO_ALIASES: Mapping[str, str] = MappingProxyType({})

Spellings = dict[str, str]  # agreed names, by the keys that mean them


class UnknownName(SecureFLError):
    """A crop or class that is not agreed. An alias from `name` to `nearest` may put it right."""

    def __init__(self, kind: str, name: str, known: Sequence[str], example: Photo) -> None:
        self.name = name
        self.nearest = nearest(name, known)
        super().__init__(
            f"Unknown {kind} {name!r} ({example.path}). {suggestion(name, known)} "
            "Rename it, record an alias, or move its photos out."
        )


def suggestion(name: str, known: Sequence[str]) -> str:
    if len(known) == 1:
        return f"The only one is {known[0]!r}."
    return f"The nearest is {nearest(name, known)!r} (known: {', '.join(known)})."


def nearest(name: str, known: Sequence[str]) -> str:
    def likeness(other: str) -> tuple[bool, float]:
        ratio = difflib.SequenceMatcher(None, words(name), words(other)).ratio()
        return is_healthy(name) == is_healthy(other), ratio

    return max(known, key=likeness)


def crops_of(photos: Iterable[Photo]) -> tuple[Crop, ...]:
    """The crops and classes that the photos name, sorted, each in its commonest spelling."""
    names = []
    labels = defaultdict(list)
    for photo in photos:
        names.append(photo.crop)
        labels[key(photo.crop)].append(photo.label)
    crops = []
    for crop, name in sorted(spellings(names).items()):
        classes = tuple(label for _, label in sorted(spellings(labels[crop]).items()))
        crops.append(Crop(name=name, classes=classes, healthy=tuple(filter(is_healthy, classes))))
    named = tuple(crop for crop in crops if crop.name)
    if "" in labels and len(_holders(labels[""], _classes(named, NO_ALIASES))) == 1:
        return named  # the photos without a crop plainly belong to one of these
    return tuple(crops)


def conform(
    photos: Iterable[Photo], crops: Sequence[Crop], aliases: Mapping[str, str] = NO_ALIASES
) -> list[Photo]:
    """The same photos in the crops' own spellings. Aliases rename crops as well as classes."""
    photos = list(photos)
    examples: dict[tuple[str, str], Photo] = {}
    for photo in photos:
        examples.setdefault((photo.crop, photo.label), photo)
    classes = _classes(crops, aliases)
    crop_names = by_key(classes, aliases)
    # "healthy" alone fits any crop; the classes beside it may tell which is meant.
    likely = _holders([label for crop, label in examples if not key(crop)], classes) or classes

    def place(photo: Photo) -> tuple[str, str]:
        crop = "" if classes.keys() == {""} else crop_names.get(key(photo.crop))
        if crop is None and key(photo.crop):
            raise UnknownName("crop", photo.crop, list(filter(None, classes)), photo)
        if crop is None:
            crop = _crop_by_class(photo, likely)
        if key(photo.label) not in classes[crop]:
            raise _unknown_class(photo, [classes[crop]])
        return crop, classes[crop][key(photo.label)]

    places = {names: place(photo) for names, photo in examples.items()}
    return [
        replace(photo, crop=crop, label=label)
        for photo in photos
        for crop, label in [places[photo.crop, photo.label]]
    ]


def by_key(names: Iterable[str], aliases: Mapping[str, str]) -> Spellings:
    """Each name under its own key and those of its aliases. No alias hides an agreed name."""
    own = {key(name): name for name in names}
    return {key(alias): own[key(to)] for alias, to in aliases.items() if key(to) in own} | own


def _classes(crops: Iterable[Crop], aliases: Mapping[str, str]) -> dict[str, Spellings]:
    return {crop.name: by_key(crop.classes, aliases) for crop in crops}


def _holders(labels: Iterable[str], classes: dict[str, Spellings]) -> dict[str, Spellings]:
    """The crops that have all of these classes."""
    keys = set(map(key, labels))
    return {crop: known for crop, known in classes.items() if keys <= known.keys()}


def _crop_by_class(photo: Photo, classes: dict[str, Spellings]) -> str:
    holders = list(_holders([photo.label], classes))
    if not holders:
        raise _unknown_class(photo, classes.values())
    if len(holders) > 1:
        raise SecureFLError(
            f"The class {photo.label!r} ({photo.path}) could be of {' or '.join(holders)}: "
            "put its folder inside one named after the crop."
        )
    return holders[0]


def _unknown_class(photo: Photo, classes: Iterable[Spellings]) -> UnknownName:
    known = dict.fromkeys(label for each in classes for label in each.values())
    return UnknownName("class", photo.label, list(known), photo)
