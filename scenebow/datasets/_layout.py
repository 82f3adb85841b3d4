"""Which folders are classes or splits. A place is the folders' names from the root down."""

import os
import re
from collections import Counter, defaultdict
from itertools import takewhile
from pathlib import Path

from ._files import folders_in

type Place = tuple[str, ...]
_TRAIN, _TEST, _VAL = "train(?:ing)?", "test(?:ing)?", "e?val(?:id|idation|uation)?|dev"
_SPLIT = re.compile(f"{_TRAIN}|{_TEST}|{_VAL}")


def classes_at(depth: int, places: set[Place]) -> dict[Place, str]:
    """The class of each place that lies in a folder at this depth."""
    return {place: place[depth - 1] for place in places if len(place) >= depth}


def find_copies(pictures: list[tuple[Place, str]]) -> set[Place]:
    """The folders that repeat a top folder further down, as ``backup/coast`` does ``coast``.

    Most of their files have the same names. Since names like 1.jpg are common, the files must also
    have the same sizes, or the folder must have a neighbour that is a copy too.
    """
    by_place: dict[Place, dict[str, str]] = defaultdict(dict)
    for place, path in pictures:
        by_place[place][os.path.basename(path)] = path
    levels = zip(*filter(None, by_place), strict=False)
    n_wrappers = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    twins: dict[Place, list[tuple[str, str]]] = defaultdict(list)
    sizes = Counter[Place]()
    for place, files in by_place.items():
        for start in range(n_wrappers + 1, len(place)):
            originals = by_place.get(place[:n_wrappers] + place[start:], {})
            sizes[place[: start + 1]] += len(files)
            twins[place[: start + 1]] += [
                (files[n], originals[n]) for n in files.keys() & originals
            ]
    named_alike = [place for place, pairs in twins.items() if 2 * len(pairs) > sizes[place]]
    neighbours = Counter(place[:-1] for place in named_alike)
    return {
        place
        for place in named_alike
        if neighbours[place[:-1]] > 1
        or all(os.path.getsize(a) == os.path.getsize(b) for a, b in twins[place])
    }


def find_classes(root: Path, places: set[Place]) -> dict[Place, str]:
    """The class of each of the places that hold pictures, if it has one."""
    places = places - {()}
    tops = {place[0] for place in places}
    _check_no_splits(root, places, tops)
    letters = {top for top in tops if len(top) == 1 and top.isalpha()}
    filed = {place for place in places if place[0] in letters and place[1:]}
    n_strays = sum((letter,) in places for letter in letters)
    if len(filed) > 2 * n_strays and all(map(_is_filed_by_letter, filed)):
        others = {place: place[0] for place in places if place[0] not in letters}
        return others | {place: "/".join(place[1:]) for place in filed}
    if len(tops) == 1 and min(map(len, places)) > 1:  # as unzipping often leaves it
        (top,) = tops
        inner = find_classes(root / top, {place[1:] for place in places})
        return {(top, *place): name for place, name in inner.items()}
    return classes_at(1, places)


def find_splits(root: Path) -> list[Path]:
    """The training folder, and then the first test or val that has classes; or no folder."""
    inside = folders_in(root)
    if len(inside) == 1 and not inside[0].is_symlink():  # as unzipping often leaves it
        return find_splits(inside[0])
    trains, tests, vals = (  # such as Train, or seg_train
        [folder for folder in inside if re.fullmatch(rf"(?i)(.*[\W_])?({name})", folder.name)]
        for name in (_TRAIN, _TEST, _VAL)
    )
    if len(trains) != 1 or not (tests + vals) or not folders_in(trains[0]):
        return []
    return trains + [each for each in tests + vals if folders_in(each)][:1]


def _is_filed_by_letter(place: Place) -> bool:
    """Whether a class is under its initial, as in SUN397 and Places365: c/church/indoor."""
    return place[1].lower().startswith(place[0].lower())


def _check_no_splits(root: Path, places: set[Place], tops: set[str]) -> None:
    """Raise if the folders are splits, like seg_train and seg_test. A lone train can be a class."""
    patterns = {name: _SPLIT.sub("*", name.lower(), count=1) for name in tops}
    counts = Counter(patterns.values())
    splits = sorted(name for name in tops if "*" in patterns[name] and counts[patterns[name]] > 1)
    trains = [name for name in tops if re.fullmatch(rf"{_TRAIN}[\W_\d]*", name.lower())]
    holds_classes = len({place[1] for place in places if place[0] in trains and place[1:]}) > 1
    if list(counts) == ["*"] or (holds_classes and len(tops) <= 3):
        splits = sorted(tops)
    n_others = len(tops) - len(splits)
    are_nested = any((name,) not in places for name in splits) and len(splits) > n_others
    if splits and (counts["*"] > 1 or not n_others or are_nested):
        error = ValueError(
            f"{root} holds {' and '.join(name + '/' for name in splits)}, which look like splits "
            f"rather than classes, so give each by itself, such as {root / splits[0]}."
        )
        error.add_note("Or say with depth= where the classes are.")
        raise error
