"""scikit-learn's contract, for every public estimator."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted
from support import ENCODERS, SMALL_NETWORK, tiles

import scenebow
from scenebow import (
    DenseSIFTExtractor,
    FeatureRecord,
    FunctionExtractor,
    IntersectionKernel,
    NetworkExtractor,
    NetworkTransformer,
    OneVsAllSVM,
    ScenePipeline,
    SemiSupervisedSVM,
    TinyImageTransformer,
)

PUBLIC = [getattr(scenebow, name) for name in scenebow.__all__]
ESTIMATORS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
ESTIMATORS.remove(ScenePipeline)  # it holds others, and has tests of its own
NETWORKS = (NetworkExtractor, NetworkTransformer)
ON_ROWS = (IntersectionKernel, OneVsAllSVM, SemiSupervisedSVM)
REQUIRED = {FunctionExtractor: {"function": tiles}}
REQUIRED |= {
    kind: {"model": SMALL_NETWORK, "size": 64, "precision": "float32"} for kind in NETWORKS
}
SMALL = {type(make()): make for make in ENCODERS.values()}
TRANSFORMERS = [kind for kind in ESTIMATORS if hasattr(kind, "transform")]


def every(kinds):
    marks = dict.fromkeys(NETWORKS, pytest.mark.network)
    return pytest.mark.parametrize("kind", [pytest.param(k, marks=marks.get(k, ())) for k in kinds])


every_estimator, every_transformer = every(ESTIMATORS), every(TRANSFORMERS)


@pytest.fixture
def estimator(kind):
    return SMALL.get(kind, kind)(**REQUIRED.get(kind, {}))


@pytest.fixture
def data(kind, toy_files):
    X, y = toy_files
    if kind in SMALL:
        return DenseSIFTExtractor().transform(X), y
    return (abs(TinyImageTransformer().transform(X)) if kind in ON_ROWS else X), y


def as_rows(output):
    records = isinstance(output[0], FeatureRecord)
    return np.array([item.descriptors.ravel() for item in output]) if records else output


def output(estimator, X):
    is_svm = isinstance(estimator, OneVsAllSVM)
    return as_rows(estimator.decision_function(X) if is_svm else estimator.transform(X))


@every_estimator
def test_parameters_are_only_stored(kind):
    default = kind(**REQUIRED.get(kind, {}))
    markers = {name: object() for name in default.get_params()}
    assert vars(kind(**markers)) == markers
    assert clone(default).set_params(**markers).get_params() == markers
    assert repr(default) == f"{kind.__name__}()" or kind in REQUIRED
    assert kind.__name__ in default._repr_html_()


@every_estimator
def test_fit_leaves_the_parameters_and_a_clone_forgets_it(estimator, data):
    before = dict(vars(estimator))
    assert estimator.fit(*data) is estimator
    assert all(vars(estimator)[name] is value for name, value in before.items())
    assert all(name.endswith("_") for name in vars(estimator).keys() - before.keys())
    assert vars(clone(estimator)) == before
    assert_array_equal(output(clone(estimator).fit(*data), data[0]), output(estimator, data[0]))


@every_estimator
def test_every_bad_parameter_is_named(estimator, data):
    for name in estimator.get_params():
        for value in (object(), -2.5, float("nan"), [[]], {1: -1}):
            with pytest.raises((ValueError, TypeError), match=name):
                clone(estimator).set_params(**{name: value}).fit(*data)


@every_estimator
def test_tags_say_whether_fitting_is_needed(estimator, data):
    tags = get_tags(estimator)
    assert tags.input_tags.two_d_array == isinstance(estimator, ON_ROWS)
    assert tags.requires_fit == (type(estimator) in (*SMALL, *ON_ROWS))
    if tags.requires_fit:
        with pytest.raises(NotFittedError):
            output(estimator, data[0])
        estimator.fit(*data)
    check_is_fitted(estimator)
    assert len(output(estimator, data[0])) == len(data[0])


@every_estimator
def test_a_pickle_holds_plain_values_under_a_public_name(estimator, data, tmp_path):
    stored = pickle.dumps(estimator.fit(*data), protocol=2)
    assert_array_equal(output(pickle.loads(stored), data[0]), output(estimator, data[0]))
    names = {name for code, name, _ in pickletools.genops(stored) if code.name == "GLOBAL"}
    (ours,) = (name for name in names if not name.startswith(("numpy", "_codecs", "support")))
    assert ours.startswith("scenebow.")
    assert "._" not in ours
    assert str(tmp_path).encode() not in stored


@every_estimator
def test_a_row_does_not_depend_on_its_batch(estimator, data):
    X = data[0]
    rows = output(estimator.fit(*data), X)
    tolerance = 1e-5 if isinstance(estimator, (OneVsAllSVM, *NETWORKS)) else 0
    assert_allclose(output(estimator, X[::-1]), rows[::-1], rtol=0, atol=tolerance)
    assert_allclose(output(estimator, X[5:6]), rows[5:6], rtol=0, atol=tolerance)


@every_transformer
def test_fit_transform_is_fit_then_transform(estimator, data):
    expected = output(clone(estimator).fit(*data), data[0])
    X = data[0] if isinstance(estimator, ON_ROWS) else iter(data[0])
    assert_array_equal(as_rows(estimator.fit_transform(X, data[1])), expected)


@every_transformer
def test_feature_names_and_pandas_output(estimator, data):
    kind = pd.DataFrame if isinstance(estimator, ON_ROWS) else pd.Series
    X = kind(data[0], index=range(100, 100 - len(data[0]), -1))
    expected = estimator.fit_transform(X)
    names = estimator.get_feature_names_out()
    table = clone(estimator.set_output(transform="pandas")).fit_transform(X)
    assert table.index.equals(X.index)
    if isinstance(estimator, DenseSIFTExtractor | FunctionExtractor | NetworkExtractor):
        assert isinstance(expected, list)
        assert len(set(names)) == (expected[0].settings.width or 1)
    else:
        assert expected.dtype == np.float32
        assert list(table.columns) == list(names)
        assert table.columns.is_unique
        assert_array_equal(table, expected)


@every_estimator
def test_progress_is_shown_only_when_asked_for(estimator, data, capsys):
    output(estimator.fit(*data), data[0])
    assert capsys.readouterr() == ("", "")
    if "verbose" in estimator.get_params():
        output(estimator.set_params(verbose=True).fit(*data), data[0])
        shown = capsys.readouterr().err
        assert "100%" in shown
        assert "<00:00" in shown
