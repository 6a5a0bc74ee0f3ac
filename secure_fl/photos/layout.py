"""Read crops and classes from the names of folders."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from secure_fl.errors import SecureFLError
from secure_fl.photos.archive import is_archive
from secure_fl.photos.names import is_diseased, is_healthy, key, words
from secure_fl.photos.photo import Skipped

SPLIT = re.compile(
    r"(train|training|val|valid|validation|test|testing) ?(set|data)?"
    r"|treino|validacao|teste|entrenamiento|validacion|prueba|entrainement"
)
CONTAINER = re.compile(
    r"dcim|camera|(whats ?app )?images|photos|fotos|\d{3} ?(apple|andro|canon)"
    r"|(week|day|batch|visit|plot|field|farm|site) \d+"
)
MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
YEAR = r"(19|20)\d\d"
DATE = re.compile(
    rf"{YEAR}( \d\d?)?|(\d\d? )?({MONTH})( \d+)*|{YEAR} ({MONTH})( \d\d?)?|\d\d? {YEAR}"
    rf"|({YEAR} \d\d? \d\d?|{YEAR}[01]\d[0-3]\d|\d\d? \d\d? ({YEAR}|\d\d))( .*)?"
)
JOINT = "___"  # PlantVillage's Crop___Disease

Chain = tuple[str, ...]  # the folders above a photo, outermost first


@dataclass
class Labels:
    names: dict[Path, tuple[str, str]] = field(default_factory=dict)  # crop and class
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def from_folders(
    root: Path, paths: Collection[Path], crops: Collection[str], classes: Collection[str]
) -> Labels:
    """`crops` and `classes` are the keys of names that are known to be such, if any are."""
    zips = _whole_zips(root, paths, crops, classes)
    zipped = {path for alone in zips.values() for path in alone.names}
    zipped |= {file.path for alone in zips.values() for file in alone.skipped}
    labels = _read(root, [path for path in paths if path not in zipped], crops, classes)
    for archive, crop in _crops_of_zips(root, zips, labels, crops, classes).items():
        alone = zips[archive]
        labels.names |= {path: (own or crop, label) for path, (own, label) in alone.names.items()}
        labels.skipped += alone.skipped
        labels.notes += alone.notes
        if crop and key(crop) not in crops and not all(own for own, _ in alone.names.values()):
            labels.notes.append(f"Read {crop!r} as the crop of {archive}.")
    labels.names = {path: labels.names[path] for path in paths if path in labels.names}
    folders = {name for path in paths for name in path.parts[len(root.parts) : -1]}
    splits = sorted(name for name in folders if SPLIT.fullmatch(words(name)))
    if len(splits) > 1:
        labels.notes.insert(0, f"The folders {_some(splits)} are used together, as one set.")
    labels.notes = list(dict.fromkeys(labels.notes))
    return labels


def _whole_zips(
    root: Path, paths: Collection[Path], crops: Collection[str], classes: Collection[str]
) -> dict[Path, Labels]:
    """The ZIPs below the root that hold class folders, each read as if it were given alone."""

    def likeness(name: str) -> tuple[bool, bool]:
        return key(name) in classes, is_healthy(name) or is_diseased(name)

    @cache
    def archive_of(folder: Chain) -> Path | None:
        above = (root.joinpath(*folder[: n + 1]) for n in range(len(folder)))
        return next(filter(is_archive, above), None)

    contents = defaultdict(list)
    for path in paths:
        if archive := archive_of(path.parts[len(root.parts) : -1]):
            contents[archive].append(path)
    zips = {}
    for archive, inside in contents.items():
        alone = _read(archive, inside, crops, classes)
        found = {label for _, label in alone.names.values()}
        above = _telling(archive.relative_to(root).parts, {*crops, *classes})
        if _joint(above) or not found:
            continue
        # rust.zip/north/ is no such ZIP: its class is outside.
        outside = max(map(likeness, above), default=(False, False))
        if max(map(likeness, found)) > outside or (len(found) > 1 and any(map(is_healthy, found))):
            zips[archive] = alone
    return zips


def _crops_of_zips(
    root: Path,
    zips: dict[Path, Labels],
    loose: Labels,
    crops: Collection[str],
    classes: Collection[str],
) -> dict[Path, str]:
    """For photos with no crop inside their ZIP. Its name counts only where it tells crops apart."""
    names = {}
    for archive in zips:
        above = _telling(archive.relative_to(root).parts, crops)
        known = [name for name in (_own_crop(root, crops), *above) if key(name) in crops]
        names[archive] = known[-1] if known else next(iter(above[-2:]), "")
    if classes:
        telling = any(key(name) in crops for name in names.values())
    else:
        zipped = {key(label) for alone in zips.values() for _, label in alone.names.values()}
        others = set(loose.names.values())
        additions = {key(label) for _, label in others} < zipped  # such as a clinic's
        several = len(set(map(key, names.values()))) > 1
        telling = all(crop for crop, _ in others) and (several or not additions)
    return names if telling else dict.fromkeys(names, "")


def _own_crop(root: Path, crops: Collection[str]) -> str:
    own = _telling(root.resolve().parts[-2:], crops)[-1:]  # as in beans/ or beans/train/
    return own[0] if own and key(own[0]) in crops else ""


def _read(
    root: Path, paths: Collection[Path], crops: Collection[str], classes: Collection[str]
) -> Labels:
    labels = Labels()
    depth = len(root.parts)
    folders = {path: path.parts[depth:-1] for path in paths}
    chains = {folder: _telling(folder, {*crops, *classes}) for folder in set(folders.values())}

    plain = {chain for chain in chains.values() if chain and not _joint(chain)}
    level = _class_level(plain, classes)
    crop_level = _best_level({chain[:level] for chain in plain}, lambda name: key(name) in crops)
    if crop_level is None and level and not _wrapped(root, plain, level):
        crop_level = level - 1
    own_crop = _own_crop(root, crops)

    def read(folder: Chain, chain: Chain) -> tuple[str, str] | None:
        if chain not in plain:
            return _joint(chain)
        if len(chain) <= level:
            return None
        if any(map(is_healthy, chain[level + 1 :])) and not is_healthy(chain[level]):
            raise SecureFLError(
                f"In {root}, {chain[level]!r} stands among the classes but holds healthy photos "
                f"({'/'.join(folder)!r}): put every class at one depth, or give a sheet of labels."
            )
        return own_crop if crop_level is None else chain[crop_level], chain[level]

    names = {folder: read(folder, chain) for folder, chain in chains.items()}
    for path, folder in folders.items():
        if name := names[folder]:
            labels.names[path] = name
        else:
            labels.skipped.append(Skipped(path, "it is in no class folder"))
    labels.notes += _explain(plain, level, crop_level, crops)
    return labels


def _telling(folders: Iterable[str], known: Collection[str]) -> Chain:
    """Without the levels that say nothing about a photo's class."""
    chain: list[str] = []
    dated = zipped = False
    for folder in folders:
        name = re.sub(r"(?i)\.zip$", "", folder)
        text = words(name)
        repeats = zipped and bool(chain) and key(name) == key(chain[-1])  # rust.zip/rust/
        zipped = name != folder
        dated = bool(DATE.fullmatch(text) or (dated and re.fullmatch(r"\d\d", text)))
        dated = dated and not is_healthy(name) and not is_diseased(name)
        idle = dated or SPLIT.fullmatch(text) or CONTAINER.fullmatch(text) or not name.strip()
        if not repeats and (key(name) in known or not idle):
            chain.append(name)
    return tuple(chain)


def crop_and_class(name: str) -> tuple[str, str] | None:
    crop, _, label = name.partition(JOINT)
    return (crop, label.strip("_")) if crop.strip("_ ") and label.strip("_ ") else None


def _joint(chain: Chain) -> tuple[str, str] | None:
    return next(filter(None, map(crop_and_class, chain)), None)


def _names(chains: Collection[Chain], level: int) -> list[str]:
    return sorted({key(c[level]): c[level] for c in sorted(chains) if len(c) > level}.values())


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
    level = _best_level(chains, lambda name: is_healthy(name) or is_diseased(name))
    if level is not None:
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
                f"Read {_some(names)} as crops and {_some(_names(labelled, level))} as classes. "
                "If that is wrong, give the labels in a sheet."
            )
    if below := _names(labelled, level + 1):
        notes.append(f"Photos in {_some(below)} take the class of the folder above.")
    return notes


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:4])) + " and others" * (len(names) > 4)
