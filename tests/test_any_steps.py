"""A ScenePipeline gives what a Pipeline gives, and labelling takes tags and numbers."""

import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import ENCODERS, features

from scenebow import (
    BagOfWordsEncoder,
    DenseSIFTExtractor,
    OneVsAllSVM,
    ScenePipeline,
    TinyImageTransformer,
    explain,
    label_pictures,
)
from scenebow._transformers import base
from scenebow.plot import ConfusionDisplay, WordMapDisplay
from scenebow.report import write_report


class Negated(TinyImageTransformer):
    def transform(self, X):
        return -super().transform(X)


class Reversed(BagOfWordsEncoder):
    def transform(self, X):
        return super().transform(X)[:, ::-1]

    def fit_transform(self, X, y=None):
        return self.fit(X).transform(X)


class Turned(DenseSIFTExtractor):
    def transform(self, X):
        return super().transform([np.rot90(picture) for picture in X])


class Doubled(Pipeline):
    def transform(self, X):
        return 2 * super().transform(X)


class InLists(OneVsAllSVM):
    def predict(self, X):
        return self.classes_[self.decision_function(X).to_numpy().argmax(axis=1)].tolist()

    def decision_function(self, X):
        return pd.DataFrame(super().decision_function(X))


def centred(rows):
    return rows - rows.mean(axis=0)


STEPS = {
    "transformer": lambda: [Negated(), OneVsAllSVM()],
    "encoder": lambda: [DenseSIFTExtractor(), Reversed(12, random_state=0), OneVsAllSVM()],
    "extractor": lambda: [Turned(), ENCODERS["words"](), OneVsAllSVM()],
    "pipeline": lambda: [Doubled(features("words").steps), OneVsAllSVM()],
    "resampler": lambda: [
        features("words"),
        imblearn.pipeline.make_pipeline(RandomOverSampler(), StandardScaler(), OneVsAllSVM()),
    ],
}
MIXING = {
    "function": lambda: [features("words"), FunctionTransformer(centred), OneVsAllSVM()],
    "union": lambda: [features("words"), make_union(FunctionTransformer(centred)), OneVsAllSVM()],
}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(base, "_PART_BYTES", 5 * 4 * 12)


def both(steps, X, y):
    model = ScenePipeline(make_pipeline(*steps).steps).fit(X, y)
    return model, Pipeline(model.steps)


@pytest.fixture(scope="module")
def tags(toy):
    return np.c_[toy[1] == "brick", toy[1] != "grass"].astype(int)


@pytest.mark.parametrize("name", STEPS | MIXING)
def test_any_steps_give_what_a_pipeline_gives(name, toy, tmp_path):
    (X, y), (ours, plain) = toy, both((STEPS | MIXING)[name](), *toy)
    assert_allclose(ours.decision_function(X), plain.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(X), plain.predict(X))
    page = write_report(ours, X, y, tmp_path / "report.html").read_text("utf-8")
    assert f'"accuracy">{plain.score(X, y):.1%}<' in page
    if name in STEPS:
        assert [result.label for result in label_pictures(ours, X)] == list(plain.predict(X))


def test_outputs_keep_their_form(toy, tags):
    X, y = toy
    ours, plain = both([features("words"), KNeighborsClassifier(3)], X, tags)
    assert_array_equal(ours.predict_proba(X), plain.predict_proba(X), strict=True)
    ours, plain = both([features("words"), InLists()], X, y)
    assert ours.predict(X) == plain.predict(X)
    pd.testing.assert_frame_equal(ours.decision_function(X), plain.decision_function(X), atol=1e-5)
    steps = features("words"), OneVsRestClassifier(OneVsAllSVM())
    ours, plain = both(steps, X, sparse.csr_array(tags))
    assert_array_equal(ours.predict(X).toarray(), plain.predict(X).toarray())
    labels = [result.label for result in label_pictures(ours, X)]
    assert labels == plain.predict(X).toarray().tolist()


def test_imbalanced_learns_pipeline_is_labelled_and_explained(toy):
    steps = *features("words"), RandomOverSampler(), OneVsAllSVM()
    (X, _), model = toy, imblearn.pipeline.make_pipeline(*steps).fit(*toy)
    assert [result.label for result in label_pictures(model, X)] == list(model.predict(X))
    assert explain(model, X[0]).score == pytest.approx(model.decision_function(X[:1]).max(), 1e-4)


def test_an_overridden_encoder_is_not_explained(toy):
    with pytest.raises(ValueError, match="overridden transform"):
        explain(both(STEPS["encoder"](), *toy)[0], toy[0][0])


@pytest.mark.parametrize(
    "last",
    [
        OneVsRestClassifier(LogisticRegression()),
        RidgeClassifier(),
        KNeighborsClassifier(),
        RidgeCV(),
    ],
)
def test_tags_and_numbers_are_labelled_and_the_rest_says_why_not(last, toy, tags, tmp_path):
    X, y = toy[0], np.linspace(0, 1, len(tags)) if isinstance(last, RidgeCV) else tags
    model, plain = both([*features("words"), last], X, y)
    *results, bad = label_pictures(model, [*X, "missing.jpg"])
    assert_allclose([result.label for result in results], plain.predict(X), atol=1e-5)
    assert (results[0].probability, bad.label, bool(bad.error)) == (None, None, True)
    assert WordMapDisplay.from_estimator(model, X[0]).words.size
    with pytest.raises(ValueError, match=r"one-vs-all classifier|several tags"):
        explain(model, X[0])
    with pytest.raises(ValueError, match="one class for each picture"):
        write_report(model, X, y, tmp_path / "report.html")
    with pytest.raises(ValueError, match=r"classif|continuous|multilabel"):
        ConfusionDisplay.from_estimator(model, X, y)


def test_clusters_are_labelled(toy):
    model, plain = both([features("words"), KMeans(3, random_state=0)], *toy)
    assert [result.label for result in label_pictures(model, toy[0])] == list(plain.predict(toy[0]))
