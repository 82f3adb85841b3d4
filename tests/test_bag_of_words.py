import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import texture

from scenebow import BagOfWordsEncoder, BlankPictureWarning, DenseSIFTExtractor
from scenebow._extraction.items import read_item
from scenebow._transformers import sampling


@pytest.mark.parametrize(
    ("norm", "expected"),
    [
        (None, [3, 4, 0]),
        ("l1", [3 / 7, 4 / 7, 0]),
        ("l2", [0.6, 0.8, 0]),
        ("hellinger", np.sqrt([3 / 7, 4 / 7, 0])),
    ],
)
def test_norms(norm, expected):
    encoder = BagOfWordsEncoder(vocabulary=[[0.25], [10], [20]], norm=norm)
    rows = encoder.fit_transform([np.array([[0], [1], [2], [9], [9], [11], [12]])])
    assert rows.dtype == encoder.vocabulary_.dtype == np.float32
    assert_allclose(rows[0], expected, rtol=1e-6)
    assert encoder.vocabulary_[0, 0] == 0.25


@pytest.mark.loops
@pytest.mark.parametrize("grids", [((1, 1), (2, 2), (4, 4)), ((3, 1), (2, 5)), ((1, 1),)])
def test_each_region_counts_the_nearest_words_inside_it(grids):
    records = DenseSIFTExtractor(step=3, scales=(1, 0.6)).transform([texture((64, 91))])
    encoder = BagOfWordsEncoder(7, norm=None, pyramid=grids, random_state=0).fit(records)
    positions, descriptors, shape = records[0].compute()
    words = naive.nearest_words(descriptors, encoder.vocabulary_)
    expected = []
    for grid in grids:
        regions = ((positions.astype(float) + 0.5) * grid // shape).astype(int)
        for region in np.ndindex(grid):
            expected += list(np.bincount(words[(regions == region).all(axis=1)], minlength=7))
    assert_array_equal(encoder.transform(records)[0], expected)


@pytest.mark.loops
@pytest.mark.parametrize("grids", [((1, 1),), ((1, 1), (2, 1))])
def test_scale_groups_encode_runs_of_scales_apart(grids):
    words = np.random.default_rng(0).integers(99, size=(7, 128))

    def counts(step, scales, groups=1):
        records = DenseSIFTExtractor(step, scales=scales, mirror=True).transform(
            [texture((64, 91))]
        )
        encoder = BagOfWordsEncoder(vocabulary=words, norm=None, pyramid=grids, scale_groups=groups)
        return encoder.fit_transform(records)

    apart = [counts((5, 4), (1, 0.7)), counts(2, (0.5,))]
    assert_array_equal(counts((5, 4, 2), (1, 0.7, 0.5), groups=2), np.hstack(apart))
    with pytest.raises(ValueError, match="scale_groups must be at most"):
        counts(5, (1,), groups=2)


def test_only_words_learned_from_bytes_are_rounded():
    descriptors = np.random.default_rng(0).integers(0, 256, (300, 5))
    for dtype, whole in [(np.uint8, True), (np.float64, False)]:
        words = BagOfWordsEncoder(4).fit([descriptors.astype(dtype)]).vocabulary_
        assert np.array_equal(words, words.round()) == whole


def test_words_are_the_centres_of_clear_clusters():
    random = np.random.default_rng(0)
    sets = [random.normal(centre, 1, (500, 2)) for centre in (0, 50)]
    words = BagOfWordsEncoder(2, random_state=0).fit(sets).vocabulary_
    assert_allclose(np.sort(words, axis=0), [[0, 0], [50, 50]], atol=1.5)


@pytest.fixture
def sample_of(monkeypatch):
    def sample_of(sets, **params):
        seen = []
        monkeypatch.setattr(BagOfWordsEncoder, "_learn", lambda _, s, seed: seen.append(s) or {})
        BagOfWordsEncoder(random_state=0, **params).fit(sets)
        return seen[0].descriptors[:, 0].astype(int)

    return sample_of


def numbered_sets(count, size):
    return [np.broadcast_to(np.float32(index), (size, 1)) for index in range(count)]


@pytest.mark.parametrize(("samples", "each"), [(20, 20), (None, 50), (80, 50)])
def test_samples_per_image(sample_of, samples, each):
    sample = sample_of(numbered_sets(4, 50), vocab_size=2, samples_per_image=samples)
    assert np.bincount(sample).tolist() == [each] * 4


def test_the_auto_sample_is_capped_fair_and_reads_only_its_pictures(sample_of, monkeypatch):
    read = []
    monkeypatch.setattr(sampling, "read_item", lambda *of: read.append(1) or read_item(*of))
    sample = sample_of(numbered_sets(10_000, 200), vocab_size=10_000)
    assert len(sample) == sampling.MAX_AUTO_SAMPLE
    assert len(read) == len(set(sample)) < 3000
    assert_allclose(np.bincount(sample // 2500) / len(sample), 0.25, atol=0.03)


def test_the_auto_sample_makes_up_for_small_and_uneven_pictures(sample_of):
    assert len(sample_of(numbered_sets(5000, 10), vocab_size=10)) == sampling.auto_total(10, 1)
    uneven = [np.ones((5000, 1))] + [np.empty((0, 1))] * 999
    assert len(sample_of(uneven, vocab_size=500)) >= 500


def test_a_vocabulary_from_one_step_encodes_another(toy):
    words = BagOfWordsEncoder(9).fit(DenseSIFTExtractor(step=5).transform(toy[0])).vocabulary_
    records = DenseSIFTExtractor(step=2).transform(toy[0][:2])
    counts = BagOfWordsEncoder(vocabulary=words, norm=None).fit_transform(records)
    assert counts.shape == (2, 9)
    assert counts[0].sum() == len(records[0].descriptors)


def test_sets_without_descriptors_give_zeros():
    with pytest.warns(BlankPictureWarning, match="3 of 4"):
        rows = BagOfWordsEncoder(2).fit_transform([np.eye(4), np.empty((0, 4)), None, []])
    assert rows.any(axis=1).tolist() == [True, False, False, False]
