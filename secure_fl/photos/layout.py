"""Read crops and classes from the names of folders, and of the ZIPs among them."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path

from secure_fl.photos.archive import is_archive
from secure_fl.photos.idle import Chain, is_split, telling
from secure_fl.photos.levels import Labels, joint, own_crop, read_levels, some, sounds_like_a_class
from secure_fl.photos.names import is_healthy, key


def from_folders(
    root: Path, paths: Collection[Path], crops: Collection[str], classes: Collection[str]
) -> Labels:
    """As `read_levels` does, but a ZIP of class folders reads the same in a folder as alone."""
    zips = _whole_zips(root, paths, crops, classes)
    zipped = {path for alone in zips.values() for path in alone.names}
    zipped |= {file.path for alone in zips.values() for file in alone.skipped}
    labels = read_levels(root, [path for path in paths if path not in zipped], crops, classes)
    for archive, crop in _crops_of_zips(root, zips, labels, crops, classes).items():
        alone = zips[archive]
        labels.names |= {path: (own or crop, label) for path, (own, label) in alone.names.items()}
        labels.skipped += alone.skipped
        labels.notes += alone.notes
        if crop and key(crop) not in crops and not all(own for own, _ in alone.names.values()):
            labels.notes.append(f"Read {crop!r} as the crop of {archive}.")
    labels.names = {path: labels.names[path] for path in paths if path in labels.names}
    folders = {name for path in paths for name in path.parts[len(root.parts) : -1]}
    splits = sorted(filter(is_split, folders))
    if len(splits) > 1:
        labels.notes.insert(0, f"The folders {some(splits)} are used together, as one set.")
    labels.notes = list(dict.fromkeys(labels.notes))
    return labels


def _whole_zips(
    root: Path, paths: Collection[Path], crops: Collection[str], classes: Collection[str]
) -> dict[Path, Labels]:
    """The ZIPs below the root that hold class folders, each read as if it were given alone."""

    def likeness(name: str) -> tuple[bool, bool]:
        return key(name) in classes, sounds_like_a_class(name)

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
        alone = read_levels(archive, inside, crops, classes)
        found = {label for _, label in alone.names.values()}
        above = telling(archive.relative_to(root).parts, {*crops, *classes})
        if joint(above) or not found:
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
        above = telling(archive.relative_to(root).parts, crops)
        known = [name for name in (own_crop(root, crops), *above) if key(name) in crops]
        names[archive] = known[-1] if known else next(iter(above[-2:]), "")
    if classes:
        named = any(key(name) in crops for name in names.values())
    else:
        others = {crop for crop, _ in loose.names.values()}
        named = all(others) and (bool(others) or len(set(map(key, names.values()))) > 1)
    return names if named else dict.fromkeys(names, "")
