import naive
import numpy as np
import pytest
import skimage.feature
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from peer_mixture import as_scikit_learn
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from support import ENCODERS, texture

from scenebow import (
    ColorHistogramTransformer,
    DenseSIFTExtractor,
    FisherVectorEncoder,
    VLADEncoder,
)

RAW = {"power": 1, "block_norm": 0, "norm": None, "random_state": 0}
shapes = st.integers(1, 70), st.integers(1, 19), st.integers(1, 40)


def points(count, width, seed=0):
    random = np.random.default_rng(seed)
    return (random.normal(size=(count, width)) + random.integers(3, size=(count, 1))).astype("f")


def mixture_of(encoder):
    return encoder.weights_, encoder.means_, encoder.variances_


@pytest.mark.loops
@given(*shapes)
def test_vlad_matches_the_naive_version(n_words, width, count):
    encoder = VLADEncoder(n_words, **RAW).fit([points(200, width)])
    test = points(count, width, seed=1)
    expected = naive.vlad(test, encoder.vocabulary_)
    assert_allclose(encoder.transform([test])[0], expected.ravel(), atol=1e-4)


@pytest.mark.loops
@given(*shapes)
def test_fisher_matches_the_naive_version(n_gaussians, width, count):
    encoder = FisherVectorEncoder(n_gaussians, **RAW).fit([points(500, width)])
    test = points(count, width, seed=1)
    expected = naive.fisher_vector(test, *mixture_of(encoder)).ravel()
    assert_allclose(encoder.transform([test])[0], expected, atol=2e-3 * abs(expected).max())


def test_shrinkage_counts_as_pictures_that_show_the_whole_sample():
    sets = [points(300, 5, seed) for seed in range(6)]
    plain, shrunk = (FisherVectorEncoder(4, shrinkage=s, **RAW).fit(sets) for s in (0, 2))
    whole = np.vstack(sets)
    assert_allclose(shrunk.means_, (6 * plain.means_ + 2 * whole.mean(axis=0)) / 8, atol=1e-3)
    expected = (6 * plain.variances_ + 2 * whole.var(axis=0)) / 8
    assert_allclose(shrunk.variances_, expected, atol=1e-3)


def test_both_match_vlfeat(vlfeat):
    train, test = points(3000, 20), points(400, 20, seed=1)
    vlad = VLADEncoder(9, power=1, block_norm=0, random_state=0).fit([train])
    assert_allclose(vlad.transform([test])[0], vlfeat.vlad(test, vlad.vocabulary_), atol=1e-5)
    for params, flags in [(RAW, 0), ({"block_norm": 0, "random_state": 0}, 3)]:
        fisher = FisherVectorEncoder(9, **params).fit([train])
        expected = vlfeat.fisher_vector(test, *mixture_of(fisher), flags)
        assert_allclose(fisher.transform([test])[0], expected, atol=2e-4)


def test_fisher_matches_scikit_image():
    encoder = FisherVectorEncoder(9, **RAW).fit([points(3000, 20)])
    test = points(400, 20, seed=1)
    theirs = skimage.feature.fisher_vector(test, as_scikit_learn(encoder))
    # It starts with the weights' gradients, and gives the deviations' with the other sign.
    expected = theirs[9:].reshape(2, -1) * [[1], [-1]]
    assert_allclose(encoder.transform([test])[0], expected.ravel(), atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_mixture_is_as_likely_as_scikit_learns():
    random = np.random.default_rng(0)
    sample = random.normal(size=(6000, 6)) * random.choice([0.5, 1, 3], (6000, 1)) + points(6000, 6)
    ours = as_scikit_learn(FisherVectorEncoder(8, random_state=0).fit([sample]))
    theirs = GaussianMixture(8, covariance_type="diag", max_iter=10, random_state=0).fit(sample)
    assert ours.score(sample) > theirs.score(sample) - 0.1


@pytest.mark.loops
@pytest.mark.parametrize(("power", "block_norm"), [(0.5, 0.5), (0.3, 1), (1, 0)])
def test_pca_coordinates_pyramid_and_norms_together(power, block_norm):
    records = DenseSIFTExtractor(step=3).transform([texture((60, 71))])
    encoder = FisherVectorEncoder(
        3, 5, coordinates=True, pyramid=((1, 1), (2, 1)), power=power, block_norm=block_norm
    )
    row = encoder.set_params(random_state=0).fit_transform(records)[0]
    positions, descriptors, shape = records[0].compute()
    pca = PCA(5, svd_solver="full").fit(descriptors)
    assert_allclose(abs(encoder.pca_components_ @ pca.components_.T), np.eye(5), atol=1e-3)
    place = (positions + 0.5) / shape - 0.5
    projected = (descriptors - encoder.pca_mean_) @ encoder.pca_components_.T
    joined = np.hstack([projected, place * encoder.coordinate_scale_])
    regions = []
    for inside in (place[:, 0] < 1, place[:, 0] < 0, place[:, 0] >= 0):
        raw = naive.fisher_vector(joined[inside], *mixture_of(encoder))
        powered = np.sign(raw) * abs(raw) ** power
        lengths = np.sqrt(np.square(powered).sum(axis=(0, 2), keepdims=True))
        regions.append(naive.unit_rows((powered / lengths**block_norm).ravel()))
    assert_allclose(row, naive.unit_rows(np.concatenate(regions)), atol=2e-3)


@pytest.mark.filterwarnings("ignore::scenebow.BlankPictureWarning")
@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("n_textured", [0, 1])
def test_blank_pictures_and_repeats_never_break_a_fit(name, n_textured):
    pictures = [np.full((50, 50), 9, np.uint8)] * 5 + [texture((16, 16))] * n_textured
    extras = {} if name == "words" else {"pca_components": 20}
    encoder = ENCODERS[name](vocab_size=8, **extras).fit(DenseSIFTExtractor().transform(pictures))
    rows = encoder.transform(DenseSIFTExtractor().transform([*pictures, texture((40, 40), 1)]))
    assert np.isfinite(rows).all()
    assert rows[-1].any()


@pytest.mark.parametrize("name", ENCODERS)
def test_append_adds_the_transformers_own_features(name, toy):
    records, color = DenseSIFTExtractor().transform(toy[0]), ColorHistogramTransformer()
    encoder = ENCODERS[name](append=color)
    expected = np.hstack([ENCODERS[name]().fit_transform(records), color.transform(toy[0])])
    assert_array_equal(encoder.fit_transform(records), expected)
    assert encoder.get_feature_names_out()[-1] == color.get_feature_names_out()[-1]


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2", "f4", ">f8"])
def test_other_libraries_descriptors(name, dtype):
    sets = [np.random.default_rng(n).integers(0, 99, (n, 61)) for n in (40, 1, 25)]
    encoder = ENCODERS[name]().fit([s.astype(float) for s in sets])
    given = [np.asfortranarray(s.astype(dtype)) for s in sets]
    assert_allclose(encoder.transform(given), encoder.transform(sets), atol=1e-6)
    assert np.isfinite(ENCODERS[name]().fit_transform(given)).all()
