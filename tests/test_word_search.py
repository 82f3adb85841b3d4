import platform

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import run_python, texture

from scenebow import dense_sift
from scenebow._codebooks import words as words_module
from scenebow._codebooks.words import WordSearch
from scenebow._loops import byte_products

pytestmark = pytest.mark.loops
KINDS = ["sift", "uniform", "extreme", "close"]


def byte_rows(kind, count, width, random):
    if kind == "sift" and width == 128:
        pool = dense_sift(texture((60, 60)), step=2)[1]
        return pool[random.integers(len(pool), size=count)]
    values = {"extreme": [0, 255], "close": [179, 180, 181]}.get(kind, range(256))
    return random.choice(values, (count, width)).astype(np.uint8)


def check_bytes(kind, count, n_words, width=128):
    random = np.random.default_rng([count, n_words])
    descriptors, words = (byte_rows(kind, n, width, random) for n in (count, n_words))
    words[-1] = words[n_words // 2]  # a tie
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words_module, "_MOST_LEFT_OUT", 1)  # the loop must be right for any
        others = WordSearch(byte_rows("sift", n_words, width, random).astype(np.float32))
        for like in (None, others):
            found, distances = WordSearch(words.astype("f"), like).with_distances(descriptors)
            assert_array_equal(found, naive.nearest_words(descriptors, words))
            gaps = descriptors.astype(int) - words[found]
            assert_allclose(distances, np.square(gaps).sum(axis=1), rtol=1e-6)


@pytest.mark.parametrize("with_byte_loop", [True, False])
@given(
    st.sampled_from(KINDS),
    st.integers(0, 70),
    st.integers(1, 150),
    st.sampled_from([128, 128, 128, 1, 33, 486]),
)
def test_bytes_get_exactly_the_nearest_word(with_byte_loop, kind, count, n_words, width):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(byte_products, "AVAILABLE", byte_products.AVAILABLE and with_byte_loop)
        check_bytes(kind, count, n_words, width)


@pytest.mark.parametrize("n_words", [51, 300, 2600])
@pytest.mark.parametrize("kind", KINDS)
def test_each_length_of_sketch_is_exact(kind, n_words):
    check_bytes(kind, 60, n_words)


@given(st.integers(1, 300), st.integers(1, 140), st.integers(1, 40), st.sampled_from([0, 1e4]))
def test_floats_get_the_nearest_word_even_far_from_zero(count, n_words, width, offset):
    random = np.random.default_rng(count)
    points, words = (
        (offset + random.normal(size=(n, width))).astype(np.float32) for n in (count, n_words)
    )
    found, expected = WordSearch(words)(points), naive.nearest_words(points, words)
    squared = [np.square(points - words[chosen]).sum(axis=1) for chosen in (found, expected)]
    assert_allclose(*squared, rtol=1e-4, atol=1e-5)


def test_fractional_words_are_not_rounded():
    words = np.array([[0.4] * 128, [0.1] * 128], np.float32)
    assert WordSearch(words)(np.zeros((1, 128), np.uint8)).tolist() == [1]


def test_the_vnni_loop_with_its_instructions_spelled_out(tmp_path):
    """So that its layout and arithmetic are checked on CPUs that lack the instruction."""
    script = """
        from llvmlite import ir
        from scenebow._loops import byte_products, byte_search, projection, shortlist
        from scenebow._loops.vectors import pick
        from test_invariance import check_byte_projection, check_folded
        from test_word_search import KINDS, check_bytes

        def spelled_out(builder, sums, unsigned, signed):
            narrow, wide = (ir.VectorType(ir.IntType(bits), 64) for bits in (8, 32))
            products = builder.mul(
                builder.zext(builder.bitcast(unsigned, narrow), wide),
                builder.sext(builder.bitcast(signed, narrow), wide),
            )
            for byte in range(4):
                sums = builder.add(sums, pick(builder, products, products, range(byte, 64, 4)))
            return sums

        def halves_spelled_out(builder, sums, unsigned, signed):
            narrow, wide = (ir.VectorType(ir.IntType(bits), 64) for bits in (8, 16))
            products = builder.mul(
                builder.zext(builder.bitcast(unsigned, narrow), wide),
                builder.sext(builder.bitcast(signed, narrow), wide),
            )
            even, odd = (pick(builder, products, products, range(at, 64, 2)) for at in (0, 1))
            pairs = builder.add(even, odd)
            return builder.bitcast(builder.add(builder.bitcast(sums, pairs.type), pairs), sums.type)

        def shorts_spelled_out(builder, sums, left, right):
            halves = [
                [pick(builder, v, v, range(at, at + 8)) for v in (sums, left, right)]
                for at in (0, 8)
            ]
            parts = (byte_products._plain_shorts(builder, *half) for half in halves)
            return pick(builder, *parts, range(16))

        byte_products._WITH_VNNI.update(
            whole=spelled_out, halves=halves_spelled_out, shorts=shorts_spelled_out
        )
        byte_products.VNNI = byte_products.AVAILABLE = True
        byte_products.TILE = byte_search.TILE = shortlist.TILE = 32
        projection.LANES = 64
        for kind in KINDS:
            for count, n_words in [(1, 1), (37, 63), (70, 64), (33, 200)]:
                check_bytes(kind, count, n_words)
        check_byte_projection(37, 128, 70)
        check_folded(70, 9, 50)
        print(len(byte_search.search.signatures))
    """
    assert run_python(script, NUMBA_CACHE_DIR=str(tmp_path)) == "1"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs LLVM for x86")
def test_the_vnni_loop_compiles_to_its_instruction(tmp_path):
    script = """
        from numba import typeof
        from numpy import eye, ones
        from scenebow._codebooks.mixture import Mixture
        from scenebow._loops import byte_search, moments, projection

        def count(instructions, loop, *given):
            loop.compile(tuple(map(typeof, given)))
            print(sum(map(next(iter(loop.inspect_asm().values())).count, instructions)))

        rows, floats, cells = ones((1, 128), "u1"), ones(1, "f"), ones(1, int)
        sketcher = byte_search.make_sketcher(floats, eye(31, 128))
        arrays = rows.astype("i2"), sketcher.tiles, rows.astype("u2")
        words = byte_search.PackedWords(*arrays, 1.0, 1.0)
        count(["vpmaddubsw\\t%zmm"], byte_search.search, rows, sketcher, words, cells, floats)
        tiles, out = sketcher.tiles, ones((1, 8), "f")
        count(["vpdpbusd"], projection.multiply_bytes, rows, tiles, floats, 1.0, out)
        mixture = Mixture(floats, *ones((2, 1, 8), "f"), 1, 0.1)
        given = out, mixture._gaussians, (cells, cells), *mixture.zeros(1), ones(0)
        count(["vpdpwssd", "vpmaddwd"], moments.add_moments, *given)
    """
    cpu = {"NUMBA_CPU_NAME": "cascadelake", "NUMBA_CPU_FEATURES": "+avx512bw,+avx512vnni"}
    counts = run_python(script, NUMBA_CACHE_DIR=str(tmp_path), **cpu).split()
    # One instruction for each register of sums. LLVM may unroll a loop, but not with bounds checks.
    in_search, in_projection, in_moments = map(int, counts)
    assert in_search >= 2 * byte_products.RUN
    assert in_projection >= 4 * 4
    assert in_moments >= 4 * byte_products.RUN
