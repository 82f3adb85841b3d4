"""The same scene gives the same pixels and features, however it arrives."""

import io
import struct
import zlib
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support import FEATURES, as_tiff, features, saved, texture

from scenebow import (
    BlankPictureWarning,
    TinyImageTransformer,
    dense_sift,
    read_image,
)

GREY, RGB = texture((40, 52)), texture((40, 52, 3), seed=1)
LUMA = RGB @ [0.299, 0.587, 0.114] / 255


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


ARRAYS = {
    "uint16": lambda a: a.astype(np.uint16) * 257,
    "big-endian": lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
    "int64": lambda a: a.astype(np.int64),
    "float64 to 1": lambda a: a / 255,
    "float32 to 1": lambda a: (a / 255).astype(np.float32),
    "float to 255": lambda a: a.astype(np.float32),
    "float16 to 255": lambda a: a.astype(np.float16),
    "read-only": read_only,
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "another channel": lambda a: np.dstack([a, np.full(a.shape[:2], 255, "u1")][: a.ndim - 1]),
}


@pytest.mark.loops
@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("picture", [GREY, RGB], ids=["grey", "rgb"])
def test_every_kind_of_array(kind, picture):
    array = ARRAYS[kind](picture)
    before = array.copy()
    for color in (False, True):
        result = read_image(array, color=color)
        assert result.dtype == np.float32
        assert not np.shares_memory(result, array)
        assert_array_equal(result, read_image(picture, color=color))
    assert_array_equal(array, before)


def test_the_documented_range_and_grey_weights():
    assert_allclose(read_image(GREY), GREY / 255, atol=1e-7)
    assert_allclose(read_image(RGB), LUMA, atol=1e-6)
    assert_array_equal(read_image(np.dstack([GREY] * 3)), read_image(GREY))
    assert_array_equal(read_image(GREY > 99), GREY > 99)
    assert_allclose(read_image(np.array([[-0.1, 0.4, 1.1]])), [[0, 5 / 12, 1]], atol=1e-6)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP", "GIF", "WEBP", "JPEG"])
def test_every_format_whatever_the_extension(format, tmp_path):
    path = tmp_path / "plage été 海.dat"
    path.write_bytes(saved(GREY, format, lossless=True).getvalue())
    assert_allclose(read_image(path), GREY / 255, atol=0.1 if format == "JPEG" else 1e-6)


def test_cmyk_palette_and_one_bit():
    cmyk, palette = Image.fromarray(RGB).convert("CMYK"), Image.fromarray(RGB).quantize(200)
    assert_allclose(read_image(saved(cmyk, "TIFF")), LUMA, atol=1e-6)
    assert_allclose(read_image(saved(cmyk, "JPEG", quality=98)), LUMA, atol=0.03)
    colors = np.reshape(palette.getpalette(), (-1, 3))[np.asarray(palette)]
    assert_allclose(read_image(saved(palette, "PNG"), color=True), colors / 255, atol=1e-6)
    assert_array_equal(read_image(saved(GREY > 99, "PNG")), GREY > 99)


def test_transparency_lies_over_white():
    expected = GREY / 255 * 0.2 + 0.8
    alpha = np.full(GREY.shape, 51, np.uint8)
    rgba = np.dstack([GREY, GREY, GREY, alpha])
    for source in (rgba, rgba / 255, saved(rgba, "PNG"), saved(np.dstack([GREY, alpha]), "PNG")):
        assert_allclose(read_image(source), expected, atol=1e-6)
    for mode in ("L", "P"):
        keyed = saved(Image.fromarray(GREY).convert(mode), "PNG", transparency=0)
        assert_allclose(read_image(keyed), np.where(GREY, GREY / 255, 1), atol=1e-6)


def as_16_bit_colour_png(array, *more_chunks):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    kind = {2: 4, 3: 2}[array.shape[2]]
    header = struct.pack(">IIBBBBB", array.shape[1], array.shape[0], 16, kind, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in array)
    chunks = b"IHDR" + header, *more_chunks, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


@pytest.mark.parametrize("gain", [257, 16, 1])
def test_16_bit_files_keep_their_range(gain):
    grey, rgb = GREY.astype(np.uint16) * gain, RGB.astype(np.uint16) * gain
    for file in (saved(grey, "PNG"), as_tiff(grey), as_tiff(grey, byteorder=">")):
        assert_allclose(read_image(file), grey / 65535, rtol=1e-6)
        assert abs(dense_sift(file)[1].astype(int) - dense_sift(GREY)[1]).max() <= 1
    for file in (as_16_bit_colour_png(rgb), as_tiff(rgb), as_tiff(rgb, compression="zlib")):
        assert_allclose(read_image(file, color=True), rgb / 65535, rtol=1e-6)
    opened = Image.open(io.BytesIO(as_16_bit_colour_png(rgb)))
    assert_allclose(read_image(opened, color=True), rgb / 65535, rtol=1e-6)
    with_alpha = as_16_bit_colour_png(np.dstack([grey, np.full_like(grey, 65535)]))
    assert_allclose(read_image(with_alpha), grey / 65535, rtol=1e-6)


def test_16_bit_transparency():
    grey = GREY.astype(np.uint16) * 16
    keyed_rgb = as_16_bit_colour_png(np.dstack([grey] * 3), b"tRNS" + bytes(6))
    for file in (saved(grey, "PNG", transparency=0), keyed_rgb):
        assert_allclose(read_image(file), np.where(grey, grey / 65535, 1), rtol=1e-6)
    cast = np.dstack([RGB, np.full_like(GREY, 255)]).astype(np.uint16)
    assert_allclose(read_image(cast), LUMA / 257, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
def test_any_tiff_is_read_in_full(dtype):
    top = np.iinfo(dtype).max if dtype[0] in "ui" else 1
    low = np.iinfo(dtype).min if dtype[0] == "i" else 0
    grey, rgb = ((low + a / 256 * (float(top) - low)).astype(dtype) for a in (GREY, RGB))
    planes = {"photometric": "rgb", "planarconfig": "separate"}
    layouts = [
        (grey, {}, GREY),
        (grey, {"photometric": "miniswhite"}, 255 - GREY),
        (rgb, {"photometric": "rgb"}, LUMA),
        (np.moveaxis(rgb, 2, 0), planes, LUMA),
    ]
    for (array, layout, expected), order, compression in product(layouts, "<>", [None, "zlib"]):
        file = as_tiff(array, byteorder=order, compression=compression, **layout)
        assert np.corrcoef(read_image(file).ravel(), expected.ravel())[0, 1] > 0.9999


@pytest.mark.parametrize("name", FEATURES)
def test_a_part_of_the_range_gives_the_same_features(name):
    model = features(name).fit([GREY, RGB])
    faint = [saved((GREY * gain).astype(np.float32), "TIFF") for gain in (1e-9, 1 / 255, 1, 1e4)]
    rows = model.transform([*faint, RGB.astype(np.uint16) * 16])
    assert_allclose(rows, model.transform([GREY] * 4 + [RGB]), atol=0.02)


STORED_AS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).T,
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_orientation_is_applied_exactly_once(format, orientation, tmp_path):
    exif, path = Image.Exif(), tmp_path / "turned"
    exif[0x0112] = orientation
    options = {"JPEG": {"quality": 100}, "WEBP": {"lossless": True}}.get(format, {})
    Image.fromarray(STORED_AS[orientation](GREY).copy()).save(path, format, exif=exif, **options)
    with Image.open(path) as opened:
        for source in (path, opened, opened):
            assert_allclose(read_image(source), GREY / 255, atol=0.02)
    with Image.open(path) as opened:
        rows = TinyImageTransformer().transform(iter([opened, GREY]))
    assert_allclose(rows[0], rows[1], atol=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "damage", [b"rubbish!", b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\0\x09"]
)
def test_damaged_exif_does_not_block_a_picture(format, damage):
    damaged = saved(GREY, format, exif=b"Exif\0\0" + damage)
    assert_array_equal(read_image(damaged), read_image(saved(GREY, format)))


def reusing_one_buffer(pictures):
    buffer = np.empty_like(pictures[0])
    for picture in pictures:
        buffer[:] = picture
        yield buffer


def closing_each(paths, opener):
    for path in paths:
        with opener(path) as opened:
            yield opened


@pytest.mark.parametrize("name", FEATURES)
def test_every_container(name, tmp_path):
    pictures = [texture((40, 52, 3), seed) for seed in range(3)]
    paths = [str(tmp_path / f"é{index}.png") for index in range(3)]
    for picture, path in zip(pictures, paths, strict=True):
        Image.fromarray(picture).save(path)
    expected = features(name).fit_transform(pictures)
    for X in (
        tuple(map(Path, paths)),
        np.array(paths),
        np.array(paths, dtype=object)[:, None],
        pd.Series(paths, index=[9, 0, 4]),
        pd.DataFrame({"path": paths}),
        np.stack(pictures),
        np.fromiter(pictures, object),
        [Image.fromarray(picture) for picture in pictures],
        [saved(picture, "PNG") for picture in pictures],
        [paths[0], pictures[1], Path(paths[2]).read_bytes()],
        reusing_one_buffer(pictures),
        closing_each(paths, Image.open),
        closing_each(paths, lambda path: open(path, "rb")),  # noqa: SIM115
    ):
        assert_array_equal(features(name).fit_transform(X), expected)


def test_a_stack_of_grey_pictures_is_as_many_pictures():
    for count in (1, 2, 5):
        assert len(TinyImageTransformer().transform(np.stack([GREY] * count))) == count


@pytest.mark.loops
@pytest.mark.parametrize("name", FEATURES)
def test_blank_pictures_keep_a_finite_row_and_share_one_warning(name, tmp_path):
    Image.new("RGB", (60, 50), "gray").save(tmp_path / "gray.png")
    with pytest.warns(BlankPictureWarning, match=r"index 1 \(.*gray.png\), 3 \(array") as caught:
        rows = features(name).fit_transform([GREY, tmp_path / "gray.png", RGB, GREY[:1, :1]])
    assert [warning.message.indices for warning in caught] == [(1, 3)]
    assert len(rows) == 4
    assert np.isfinite(rows).all()


def test_tiny_images_are_anti_aliased_with_zero_mean_and_unit_length():
    stripes = np.tile([0, 0.5], (160, 80))
    ramp = np.linspace(0, 0.5, 160)[:, None] + np.zeros(160)
    rows = TinyImageTransformer(size=16).transform([stripes + ramp, ramp])
    assert_allclose(rows.mean(axis=1), 0, atol=1e-7)
    assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-5)
    assert_allclose(rows[0], rows[1], atol=5e-3)
