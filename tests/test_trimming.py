"""Plain margins are cut off, whatever their widths."""

import numpy as np
import pytest
from changes import changed
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from removed import MARGINS, on_backdrop
from support import saved, texture

from scenebow import DenseSIFTExtractor, make_scene_classifier
from scenebow._extraction.record import picture_of
from scenebow.datasets import load_image_folder

widths = st.tuples(st.integers(0, 90), st.integers(0, 90))


def trimmed(picture, **params):
    return DenseSIFTExtractor(trim=True, **params).transform([picture])[0]


@pytest.mark.loops
@given(widths, widths, st.sampled_from([0, 128, 255]), st.sampled_from([(), (3,)]), st.booleans())
def test_margins_are_cut_off_exactly(rows, columns, shade, channels, as_floats):
    picture = texture((30, 41, *channels))
    framed = np.pad(picture, [rows, columns, (0, 0)][: picture.ndim], constant_values=shade)
    found = trimmed(framed / 255 if as_floats else framed)
    assert found.shape == (30, 41)
    assert_array_equal(found.descriptors, trimmed(picture).descriptors)


def test_each_side_may_have_its_own_colour():
    picture = np.pad(texture((30, 40)), [(5, 9), (0, 0)], constant_values=(0, 255))
    assert trimmed(picture).shape == (30, 40)


@pytest.mark.loops
def test_grain_and_dust_are_margin():
    random = np.random.default_rng(0)
    page = np.pad(texture((100, 120)), [(50, 250), (90, 200)], constant_values=240)
    page = (page + random.normal(0, 3, page.shape)).clip(0, 255)
    page[[10, 300], [30, 350]] = 60
    assert trimmed(page.astype(np.uint8)).shape == (100, 120)


def test_bars_in_a_frame_in_a_reduced_jpeg():
    picture = np.pad(np.pad(texture((400, 640)), [(64, 64), (0, 0)]), 32, constant_values=255)
    assert trimmed(saved(picture, "JPEG", quality=90), max_side=100).shape == (400, 640)


def test_a_bordered_jpegs_subject_is_decoded_large_enough():
    page = np.pad(texture((448, 592)), [(800, 800), (1024, 1024)], constant_values=255)
    file = saved(page, "JPEG", quality=95)
    found, expected = (trimmed(p, working_size=256) for p in (file, np.asarray(Image.open(file))))
    assert found.shape == expected.shape == (448, 592)
    assert picture_of(found).pixels.size >= 256**2
    assert np.corrcoef(found.descriptors.ravel(), expected.descriptors.ravel())[0, 1] > 0.97


@pytest.mark.loops
def test_stripes_and_blank_pictures_stay_whole():
    flag = np.kron(np.uint8([[0, 255, 90]]), np.ones((40, 20), np.uint8))
    for picture in (flag, flag.T, np.zeros((20, 30)), np.zeros((1, 1))):
        assert trimmed(picture).shape == picture.shape


def test_a_speck_keeps_enough_to_describe():
    assert trimmed(np.pad(np.eye(2), 30)).shape == (8, 8)


def test_margins_cost_a_preset_no_accuracy(real_data):
    X, y = load_image_folder(real_data / "sun8", return_X_y=True)
    model = make_scene_classifier("fast", 2, 0).fit(X[::8], y[::8])
    X_test, y_test = X[4::8], y[4::8]
    for name in ("one black bar", "a Polaroid's frame"):
        found = model.score(changed(X_test, MARGINS[name]), y_test)
        assert found >= model.score(X_test, y_test) - 0.03
    centred, moved = (changed(X_test[::5], lambda i, s=s: on_backdrop(i, shift=s)) for s in (0, 55))
    assert_array_equal(model.predict(moved), model.predict(centred))
