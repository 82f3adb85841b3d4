"""Folded mixtures, whitening, cues, and descriptors that ignore turns, against naive versions."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from support import ENCODERS, texture

from scenebow import DenseSIFTExtractor, FisherVectorEncoder, LocalFeatures, read_image
from scenebow._codebooks.mixture import Mixture
from scenebow._loops import byte_products
from scenebow._loops.projection import multiply_bytes, pack

RAW = {"power": 1, "block_norm": 0, "norm": None, "random_state": 0}
sides = st.integers(14, 60)
TURNS = [lambda a, k=k, f=f: np.rot90(a[:, ::f], k) for k in range(4) for f in (1, -1)]


def described(picture, **params):
    return DenseSIFTExtractor(**params).transform([picture])[0].compute()


def mixture_of(encoder):
    return encoder.weights_, encoder.means_, encoder.variances_, encoder.n_odd_


def check_folded(n_pairs, width, count, cut=1e-4):
    random, order = np.random.default_rng(count), np.arange(width)[::-1]
    train, test = (
        random.normal(size=(n, width)) + random.integers(3, size=(n, 1)) for n in (900, count)
    )
    encoder = FisherVectorEncoder(n_pairs, fold_mirror=True, min_posterior=cut, **RAW)
    encoder.fit([LocalFeatures(train, mirror_order=order)])
    points = (test - encoder.pca_mean_) @ encoder.pca_components_.T
    expected = naive.folded_fisher_vector(points, *mixture_of(encoder), cut).ravel()
    found = encoder.transform([LocalFeatures(test, mirror_order=order)])[0]
    assert encoder.n_odd_ == width // 2
    assert_allclose(found, expected, atol=2e-3 * abs(expected).max())


@pytest.mark.loops
@given(st.integers(1, 70), st.integers(2, 19), st.integers(1, 55), st.sampled_from([1e-4, 0.1]))
def test_a_folded_vector_matches_the_naive_version(n_pairs, width, count, cut):
    check_folded(n_pairs, width, count, cut)


@pytest.mark.loops
@pytest.mark.parametrize("n_odd", [0, 3, 4])
@pytest.mark.parametrize(("spread", "far"), [(1, 1), (1e-3, 1), (1e-2, 300), (1e4, 1)])
def test_rough_costs_lose_no_gaussian_however_narrow_or_far(n_odd, spread, far):
    random = np.random.default_rng(n_odd)
    means = np.repeat(random.normal(size=(10, 16)), 5, axis=0)  # runs of close rivals
    deviations = spread * np.repeat(random.choice([1, 30], (10, 1)), 5, axis=0) * np.ones(16)
    means += 0.2 * deviations * random.normal(size=means.shape)
    points = (means + far * deviations * random.normal(size=means.shape)).astype("f")
    given = np.full(50, 0.02, "f"), means.astype("f"), deviations.astype("f") ** 2
    mixture, cells = Mixture(*given, n_odd, 0.1), np.zeros(50, int)
    masses, sums = mixture.zeros(1)
    mixture.add(points, (cells, cells), masses, sums)
    if n_odd:
        expected = naive.folded_fisher_vector(points, *given, n_odd, 0.1)[0]
    else:
        expected = naive.fisher_vector(points, *given, 0.1)[0]
    assert_allclose(sums[0, :, 0] / 50 / 0.02**0.5, expected, atol=2e-2 * abs(expected).max())


@pytest.mark.loops
@given(st.integers(1, 70), st.integers(0, 5), st.integers(1, 55))
def test_the_likeliest_gaussian_matches_the_naive_version(n_words, n_odd, count):
    random = np.random.default_rng(count)
    points, means = (random.normal(size=(n, 8)).astype("f") for n in (count, n_words))
    weights, variances = (random.uniform(0.5, 2, s).astype("f") for s in (n_words, means.shape))
    sides = np.array([points, points * np.where(np.arange(8) < n_odd, -1, 1)])[:, :, None]
    costs = ((sides - means) ** 2 / variances + np.log(2 * np.pi * variances)).sum(axis=3) / 2
    costs = costs.min(axis=0) - np.log(weights)
    words, least = Mixture(weights, means, variances, n_odd, 0.1).likeliest(points)
    assert_allclose([least, costs[range(count), words]], [costs.min(axis=1)] * 2, rtol=1e-5)


def test_the_cue_of_size_does_not_tell_a_files_shape():
    settings = {"working_size": 64, "scales": (1, 0.42), "bin_size": 3, "cues": True}
    sizes = [
        described(texture(shape), **settings).cues[[0, -1], 0] for shape in [(64, 64), (59, 83)]
    ]
    assert_allclose(*sizes, atol=1e-5)


def check_byte_projection(count, width, n_columns):
    random = np.random.default_rng(count)
    rows = random.choice(np.uint8([0, 7, 255]), (count, width))
    weights = random.choice([-64, -3, 64], (width, n_columns + -n_columns % 8))
    out, offsets = (
        np.ones(shape, np.float32) for shape in [(count, weights.shape[1]), weights.shape[1]]
    )
    multiply_bytes(rows, pack(weights), offsets, np.float32(0.5), out)
    assert_array_equal(out, rows @ weights / 2 - 1)


@pytest.mark.loops
@pytest.mark.skipif(not byte_products.AVAILABLE, reason="this CPU takes BLAS")
@given(st.integers(1, 30), st.sampled_from([4, 36, 128]), st.integers(1, 90))
def test_the_product_of_bytes_is_exact(count, width, n_columns):
    check_byte_projection(count, width, n_columns)


@pytest.mark.loops
@pytest.mark.parametrize("with_byte_loop", [True, False])
def test_folding_whitening_coordinates_and_cues_together(with_byte_loop, monkeypatch):
    monkeypatch.setattr(byte_products, "AVAILABLE", byte_products.AVAILABLE and with_byte_loop)
    found = described(texture((70, 81)), step=3, scales=(1, 0.7), root=True, cues=True)
    options = {"whiten": 0.5, "coordinates": True, "cue_weight": 0.3, "fold_mirror": True}
    encoder = FisherVectorEncoder(3, 9, **options, **RAW).fit([found])
    projected = (found.descriptors - encoder.pca_mean_) @ encoder.pca_components_.T
    deviations = np.sqrt(np.square(projected).mean(axis=0))
    assert_allclose(encoder.whitening_**-2 / deviations.max(), deviations, rtol=1e-3)
    row, column = ((found.positions + 0.5) / found.shape - 0.5).T
    cues = 0.3 * (found.cues - found.cues.mean(axis=0)) / found.cues.std(axis=0)
    points = np.column_stack([column, naive.unit_rows(projected / deviations**0.5), row, cues])
    expected = naive.folded_fisher_vector(points, *mixture_of(encoder))
    assert_allclose(encoder.transform([found])[0], expected.ravel(), atol=2e-3)


@pytest.mark.parametrize("pyramid", [((1, 1),), ((2, 2), (1, 3))])
def test_mirrored_features_get_the_same_folded_row(pyramid):
    both = described(texture((70, 83)), step=3, mirror=True, cues=True)
    arrays = {n: np.split(getattr(both, n), 2) for n in ("descriptors", "positions", "cues")}
    halves = [
        LocalFeatures(
            **{n: a[i] for n, a in arrays.items()}, shape=both.shape, mirror_order=both.mirror_order
        )
        for i in range(2)
    ]
    options = {"coordinates": True, "cue_weight": 0.3, "pyramid": pyramid, "power": 1}
    rows = ENCODERS["fisher"](fold_mirror=True, **options).fit(halves[:1]).transform(halves)
    assert_allclose(*rows, atol=1e-4)
    assert not np.allclose(
        *ENCODERS["fisher"](**options).fit(halves[:1]).transform(halves), atol=0.01
    )


@pytest.mark.loops
@given(sides, sides, st.integers(1, 7), st.integers(1, 4), st.sampled_from([0, 0.003, 0.1]))
def test_the_floor_and_the_cues_match_naive_versions(height, width, step, bin_size, floor):
    image = read_image(texture((height, width))).astype(float)
    found = described(image, step=step, bin_size=bin_size, contrast_floor=floor, cues=True)
    settings = image, step, bin_size, "flat", floor * image.std()
    assert abs(found.descriptors.astype(int) - naive.dense_sift(*settings)[1]).max() <= 1
    contrasts = np.linalg.norm(naive.sift_cells(*settings)[1], axis=1) / (2 * bin_size**2)
    assert_allclose(
        found.cues, naive.cues(image, found.positions, found.sizes, contrasts), atol=2e-3
    )


def test_cues_do_not_follow_gain_or_size():
    picture, settings = (
        texture((60, 80)),
        {"cues": True, "working_size": 69, "contrast_floor": 0.01},
    )
    expected = described(picture, **settings)
    assert_allclose(described(picture / 9000, **settings).cues, expected.cues, atol=1e-3)
    doubled = described(picture.repeat(2, 0).repeat(2, 1), **settings)
    assert_allclose(doubled.cues[:, 0], expected.cues[:, 0], atol=1e-5)


def test_each_scale_can_have_its_own_bin_size():
    picture = texture((50, 60))
    apart = [described(picture, bin_size=size).descriptors for size in (2, 5)]
    assert_array_equal(
        described(picture, scales=(1, 1), bin_size=(2, 5)).descriptors, np.vstack(apart)
    )


@pytest.mark.loops
@given(st.integers(0, 99))
def test_a_turned_descriptor_is_the_best_of_its_eight_forms(seed):
    patch, angles = texture((13, 13), seed), (np.arange(8) - 0.5) * np.pi / 4
    forms = np.array([described(turn(patch), bin_size=4).descriptors[0] for turn in TURNS], int)
    scores = forms.reshape(8, 16, 8).sum(axis=1) @ (np.cos(angles) + np.cos(2 * angles))
    near_best = forms[scores > scores.max() - 10]  # values may differ by 1 between the forms
    for turn in TURNS:
        (found,) = described(turn(patch), bin_size=4, upright=False).descriptors
        assert abs(near_best - found).max(axis=1).min() <= 1


@pytest.mark.parametrize("name", ENCODERS)
def test_any_encoder_can_ignore_turns(name):
    stripes = texture((20, 61)).repeat(4, axis=0)[:61]
    for upright in (False, True):
        model = make_pipeline(DenseSIFTExtractor(step=3, upright=upright), ENCODERS[name]())
        rows = model.fit([stripes, stripes.T]).transform([turn(stripes) for turn in TURNS])
        assert ((rows @ rows[0]).min() > 0.98) != upright


@pytest.mark.parametrize(
    ("params", "change", "cause"),
    [
        ({"cue_weight": 0.3}, {"cues": None}, "cue_weight needs cues"),
        ({"cue_weight": 0.3}, {"cues": np.ones((49, 2))}, "number of cues"),
        ({"cue_weight": 0.3}, {"cues": np.full((49, 3), np.nan)}, "cues contain NaN"),
        ({"fold_mirror": True}, {"mirror_order": None}, "fold_mirror needs"),
        ({"nuisance": 3}, {}, "nuisance needs the pictures"),
    ],
)
def test_what_the_options_need(params, change, cause):
    found = described(texture((40, 40)), cues=True)
    with pytest.raises(ValueError, match=cause):
        ENCODERS["fisher"](**params).fit([found, replace(found, **change)])


def test_a_mirror_order_must_undo_itself():
    with pytest.raises(ValueError, match="mirror_order"):
        ENCODERS["fisher"](fold_mirror=True).fit([LocalFeatures(np.eye(3), mirror_order=[1, 2, 0])])
