"""The four commands. Each checks all that it can before any long work."""

import os
import sys
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from .._pictures.errors import name_of
from .._runtime.extras import import_extra
from .._runtime.files import check_writable
from .._runtime.labels import warn_of_unknown
from .._runtime.pipelines import set_everywhere
from .._runtime.progress import only_bars
from ..auditing import _audit, find_duplicates
from ..datasets import list_pictures
from ..datasets._files import is_picture
from ..labelling import label_pictures, pictures_in
from ..pipeline import takes_pictures
from ..presets import make_scene_classifier
from ..report._audit import write_audit
from ..report._page import evaluate_and_write
from ..storage import load_model, save_model
from .folders import (
    Pictures,
    check_readable,
    check_same_classes,
    load_splits,
    load_test,
    load_with_any_labels,
    unreadable_among,
)
from .output import LabelTable, print_accuracy, print_line, print_table, share
from .sorting import Sorter
from .training import fit_and_test, hold_out


def run(command: str, options: dict[str, Any]) -> None:
    """Run a command, with bars for only its long stages."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    commands: Any = {"train": train, "evaluate": evaluate, "predict": predict, "audit": audit}
    with only_bars("Checking", "Reading", "Encoding", "Labelling"):
        commands[command](**options)


def train(folder: str, output: str, preset: str, unlabelled: str | None, **switches: bool) -> None:
    """``scenebow train``."""
    labelled, *given_test = load_splits(folder)
    sizes = Counter(labelled.labels.tolist())
    if len(sizes) < 2:
        raise ValueError(f"{folder} has only the class {min(sizes)!r}, and a model needs two.")
    if os.path.isfile(output) and is_picture(output):
        raise ValueError(f"{output} is a picture, which the model would replace.")
    learned, test = (labelled, *given_test) if given_test else hold_out(labelled)
    if given_test:
        check_same_classes(sizes, test, folder)
    check_writable(output)
    if unlabelled is not None:  # it may hold the labelled pictures too, and so the held-out ones
        known = {os.path.realpath(path) for path in (*learned.paths, *test.paths)}
        others = np.array(
            [p for p in list_pictures(unlabelled) if os.path.realpath(p) not in known], object
        )
        learned = Pictures.joined([learned, Pictures(others, np.full(len(others), None))])
    model = make_scene_classifier(preset, -1, 0, semi_supervised=unlabelled is not None, **switches)
    model._check_room(*Pictures.joined([learned] if given_test else [learned, test]))
    check_readable(np.concatenate([learned.paths, test.paths]))
    predicted = fit_and_test(set_everywhere(model, verbose=True), learned, test, not given_test)
    save_model(set_everywhere(model, verbose=False), output)
    warn_of_unknown(test.labels, model)
    is_right = predicted == test.labels
    rows = (
        (name, size, np.sum(test.labels == name), share(is_right[test.labels == name]))
        for name, size in sorted(sizes.items())
    )
    print_table(("class", "pictures", "test" if given_test else "held out", "accuracy"), rows)
    print_accuracy(test.labels, predicted)
    print_line("Model:", output)


def evaluate(model: str, folder: str, report: str | None) -> None:
    """``scenebow evaluate``."""
    loaded, test = _load_classifier(model), load_test(folder)
    check_same_classes(loaded.classes_.tolist(), test, folder)
    _check_report(report)
    paths, labels = test
    names = {str(label): label for label in loaded.classes_.tolist()}  # they may be numbers
    check_readable(paths)
    if loaded.classes_.dtype.kind in "iub" and names.keys() >= set(labels):
        labels = np.array([names[label] for label in labels])
    if report is None:
        warn_of_unknown(labels, loaded)
        predicted = loaded.predict(paths)
    else:
        predicted = evaluate_and_write(loaded, paths, labels, report, n_jobs=-1)
    truth, predicted = labels.astype(str), predicted.astype(str)
    is_right = truth == predicted
    rows = (
        (
            name,
            np.sum(truth == name),
            share(is_right[truth == name]),
            share(is_right[predicted == name]),
        )
        for name in np.union1d(truth, predicted)
    )
    print_table(("class", "pictures", "accuracy", "precision"), rows)
    print_accuracy(truth, predicted)
    if report is not None:
        print_line("Report:", report)


def predict(model: str, paths: list[str], copy_to: str | None) -> None:
    """``scenebow predict``."""
    loaded = _load_classifier(model)
    for path in paths:
        os.lstat(path)  # a mistyped name is the user's mistake, and no bad file
    files = [file for path in paths for file in _files_at(path, copy_to)]
    if not files:
        raise ValueError(f"there are no pictures in {', '.join(paths)}.")
    sorter = None if copy_to is None else Sorter(copy_to, loaded.classes_.tolist())
    results, table, n_errors = label_pictures(loaded, files), LabelTable(), 0
    for result, file in zip(results, files, strict=True):
        table.add(result)
        n_errors += result.error is not None
        if sorter and result.error is None:
            sorter.add(file, result)
    if n_errors:
        warnings.warn(
            f"{n_errors:,} of {len(files):,} files could not be read; see the column error.",
            stacklevel=1,
        )


def audit(folder: str, report: str | None) -> None:
    """``scenebow audit``."""
    _check_report(report)
    paths, labels = load_with_any_labels(folder)
    problems = unreadable_among(paths)
    unreadable = {paths[index]: cause for index, cause in problems.items()}
    paths, labels = (np.delete(each, list(problems)) for each in (paths, labels))
    has_classes = len(set(labels)) > 1
    if has_classes:
        groups, suspects = _audit(paths, labels, None, -1, verbose=True)
    else:
        groups, suspects = find_duplicates(paths, n_jobs=-1, verbose=True) if len(paths) else [], []
    if report is not None:  # first, since the reader of the list may stop early
        write_audit(report, folder, paths, unreadable, groups, suspects)
    print(f"Unreadable files: {len(unreadable):,}")
    for path, cause in unreadable.items():
        print_line(f"  {name_of(path)}: {cause}")
    print(f"\nPictures with copies: {len(groups):,}")
    for first, *others in groups:
        print_line(" ", name_of(paths[first]))
        for other in others:
            print_line("    =", name_of(paths[other]))
    print(f"\nSuspect labels: {len(suspects):,}" if has_classes else "\nNo classes to check.")
    for _, name, label, suggested, probability in suspects:
        print_line(f"  {probability:4.0%} wrong  {name}: not {label}, but {suggested}?")
    if report is not None:
        print()
        print_line("Report:", report)


def _files_at(path: str, copies: str | None) -> list[Any]:
    """Without the copies of an earlier run, if their folder lies inside this one."""
    if not os.path.isdir(path):
        return [path]
    files = pictures_in(path)
    if copies is None or Path(path).resolve() not in (left_out := Path(copies).resolve()).parents:
        return files
    return [f for f in files if isinstance(f, OSError) or left_out not in Path(f).resolve().parents]


def _load_classifier(path: str) -> Any:
    model = load_model(path)
    check_is_fitted(model, msg=f"{path} holds a model that was never fitted.".replace("%", "%%"))
    if not (is_classifier(model) and takes_pictures(model)):
        raise ValueError(f"{path} holds no classifier of pictures.")
    return set_everywhere(model, n_jobs=-1, verbose=True)


def _check_report(report: str | None) -> None:
    if report is not None:
        import_extra("jinja2")
        check_writable(report)
        with suppress(FileNotFoundError), open(report, "rb") as file:
            if file.read(1) not in (b"", b"<"):
                raise ValueError(f"the report would replace {report}, which is no web page.")
