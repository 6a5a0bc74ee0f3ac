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
    if "" in labels and len(labels) == 2:
        other = max(labels)
        if set(map(key, labels[other])) <= set(map(key, labels[""])):  # as a clinic files photos
            labels[other] += labels.pop("")
            names = [name for name in names if key(name)]
    crops = []
    for crop, name in sorted(spellings(names).items()):
        classes = tuple(label for _, label in sorted(spellings(labels[crop]).items()))
        crops.append(Crop(name=name, classes=classes, healthy=tuple(filter(is_healthy, classes))))
    named = [crop for crop in crops if crop.name]
    if "" in labels and len(_holders(set(labels[""]), named, NO_ALIASES)) == 1:
        return tuple(named)  # the photos without a crop plainly belong to one of these
    return tuple(crops)


def conform(
    photos: Iterable[Photo], crops: Sequence[Crop], aliases: Mapping[str, str] = NO_ALIASES
) -> list[Photo]:
    """The same photos in the crops' own spellings. Aliases rename crops as well as classes."""
    photos = list(photos)
    aliases = {key(name): target for name, target in aliases.items()}
    examples = {(photo.crop, photo.label): photo for photo in reversed(photos)}
    # "healthy" alone fits any crop; the classes beside it may tell which is meant.
    likely = _holders({label for crop, label in examples if not key(crop)}, crops, aliases)
    places = {}
    for names, photo in reversed(examples.items()):
        crop = _crop(photo, crops, aliases) or _crop_by_class(photo, likely or crops, aliases)
        label = _match(photo.label, crop.classes, aliases)
        if label is None:
            raise UnknownName("class", photo.label, crop.classes, photo)
        places[names] = crop.name, label
    return [
        replace(photo, crop=crop, label=label)
        for photo in photos
        for crop, label in [places[photo.crop, photo.label]]
    ]


def _match(name: str, known: Sequence[str], aliases: Mapping[str, str]) -> str | None:
    spelling = {key(other): other for other in known}
    return spelling.get(key(name), spelling.get(key(aliases.get(key(name), name))))


def _holders(labels: set[str], crops: Sequence[Crop], aliases: Mapping[str, str]) -> list[Crop]:
    return [
        crop
        for crop in crops
        if None not in (_match(name, crop.classes, aliases) for name in labels)
    ]


def _crop(photo: Photo, crops: Sequence[Crop], aliases: Mapping[str, str]) -> Crop | None:
    """The crop that the photo names, or None if it names none."""
    by_name = {crop.name: crop for crop in crops}
    name = "" if list(by_name) == [""] else _match(photo.crop, list(by_name), aliases)
    if name is None and key(photo.crop):
        raise UnknownName("crop", photo.crop, list(filter(None, by_name)), photo)
    return None if name is None else by_name[name]


def _crop_by_class(photo: Photo, crops: Sequence[Crop], aliases: Mapping[str, str]) -> Crop:
    holders = _holders({photo.label}, crops, aliases)
    if not holders:
        classes = dict.fromkeys(label for crop in crops for label in crop.classes)
        raise UnknownName("class", photo.label, list(classes), photo)
    if len(holders) > 1:
        raise SecureFLError(
            f"The class {photo.label!r} ({photo.path}) could be of "
            f"{' or '.join(crop.name for crop in holders)}: "
            "put its folder inside one named after the crop."
        )
    return holders[0]
