"""Which level of a tree of folders holds the classes, and which the crops."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from secure_fl.errors import SecureFLError
from secure_fl.photos.idle import Chain, telling
from secure_fl.photos.names import crop_and_class, is_diseased, is_healthy, key, spellings
from secure_fl.photos.photo import Skipped


@dataclass
class Labels:
    names: dict[Path, tuple[str, str]] = field(default_factory=dict)  # crop and class
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_levels(
    root: Path, paths: Collection[Path], crops: Collection[str], classes: Collection[str]
) -> Labels:
    """`crops` and `classes` are the keys of names that are known to be such, if any are."""
    depth, known = len(root.parts), {*crops, *classes}
    folders = {path: path.parts[depth:-1] for path in paths}
    chains = {folder: telling(folder, known) for folder in set(folders.values())}

    plain = {chain for chain in chains.values() if chain and not joint(chain)}
    level = _class_level(plain, classes)
    crop_level = _best_level({chain[:level] for chain in plain}, lambda name: key(name) in crops)
    if crop_level is None and level and not _wrapped(root, plain, level):
        crop_level = level - 1
    root_crop = own_crop(root, crops)

    def read(folder: Chain, chain: Chain) -> tuple[str, str] | None:
        if chain not in plain:
            return joint(chain)
        if len(chain) <= level:
            return None
        if any(map(is_healthy, chain[level + 1 :])) and not is_healthy(chain[level]):
            raise SecureFLError(
                f"In {root}, {chain[level]!r} stands among the classes but holds healthy photos "
                f"({'/'.join(folder)!r}): put every class at one depth, or give a sheet of labels."
            )
        return root_crop if crop_level is None else chain[crop_level], chain[level]

    names = {folder: read(folder, chain) for folder, chain in chains.items()}
    labels = Labels(notes=_explain(plain, level, crop_level, crops))
    for path, folder in folders.items():
        if name := names[folder]:
            labels.names[path] = name
        else:
            labels.skipped.append(Skipped(path, "it is in no class folder"))
    return labels


def own_crop(root: Path, crops: Collection[str]) -> str:
    """The known crop that the root itself names, as beans/ and beans/train/ do."""
    own = telling(root.resolve().parts[-2:], crops)[-1:]
    return own[0] if own and key(own[0]) in crops else ""


def joint(chain: Chain) -> tuple[str, str] | None:
    """The crop and class, if one folder names both."""
    return next(filter(None, map(crop_and_class, chain)), None)


def sounds_like_a_class(name: str) -> bool:
    return is_healthy(name) or is_diseased(name)


def _names(chains: Collection[Chain], level: int) -> list[str]:
    """The different names at that level."""
    return sorted(spellings({chain[level] for chain in chains if len(chain) > level}).values())


def _best_level(chains: Collection[Chain], fits: Callable[[str], bool]) -> int | None:
    """The outermost of the levels with the most names that fit."""
    depth = max(map(len, chains), default=0)
    counts = [sum(map(fits, _names(chains, level))) for level in range(depth)]
    return counts.index(max(counts)) if any(counts) else None


def _class_level(chains: Collection[Chain], classes: Collection[str]) -> int:
    """By the known classes, else by what names say, else by the shape of the folders."""
    if (level := _best_level(chains, lambda name: key(name) in classes)) is not None:
        return level
    for level in range(max(map(len, chains), default=0)):
        names = _names(chains, level)
        if len(names) > 1 and any(map(is_healthy, names)):
            return level
    if (level := _best_level(chains, sounds_like_a_class)) is not None:
        return level
    shallowest = min(map(len, chains), default=1) - 1
    wrappers = next((n for n in range(shallowest) if len(_names(chains, n)) > 1), shallowest)
    return min(wrappers + 1, shallowest)


def _wrapped(root: Path, chains: Collection[Chain], level: int) -> bool:
    """Whether all that lies above the classes is a ZIP and the one folder that was zipped."""
    return root.is_file() and level == 1 and len(_names(chains, 0)) == 1


def _explain(
    chains: Collection[Chain], level: int, crop_level: int | None, crops: Collection[str]
) -> list[str]:
    notes = []
    labelled = [chain for chain in chains if len(chain) > level]
    if crop_level is not None:
        names = _names(labelled, crop_level)
        if any(key(name) not in crops for name in names):
            notes.append(
                f"Read {some(names)} as crops and {some(_names(labelled, level))} as classes. "
                "If that is wrong, give the labels in a sheet."
            )
    if below := _names(labelled, level + 1):
        notes.append(f"Photos in {some(below)} take the class of the folder above.")
    return notes


def some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:4])) + " and others" * (len(names) > 4)
