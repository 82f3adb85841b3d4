"""Uploads, damaged files, streams and narrow ranges get the right pixels, or their own error."""

import io
import os
import struct
import tarfile
import zipfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFilter
from support import as_tiff, features, saved, texture

from scenebow import (
    OneVsAllSVM,
    ScenePipeline,
    TinyImageTransformer,
    find_unreadable,
    label_pictures,
    read_image,
)
from scenebow._networks.inputs import to_square
from scenebow._pictures.pixels import standard_pixels, to_bytes
from scenebow.datasets import load_image_folder
from scenebow.report._pictures import thumbnail

GREY, RGB = texture((48, 64)), texture((48, 64, 3), seed=1)


@pytest.fixture(scope="module")
def model(toy):
    return ScenePipeline([("tiny", TinyImageTransformer()), ("svm", OneVsAllSVM())]).fit(*toy)


@pytest.mark.parametrize("hold", [bytes, bytearray, memoryview, np.bytes_, io.BytesIO])
def test_bytes_that_spell_a_path_tell_nothing_of_it(hold, model, toy_files):
    bodies = [os.fsencode(toy_files[0][0]), b"/no/such/file.png", b"/"]
    present, missing, folder = label_pictures(model, map(hold, bodies))
    assert present.error == missing.error == folder.error
    assert "Bytes are always" in present.error
    assert present.name == "picture 0"
    with pytest.raises(ValueError, match="single picture"):
        label_pictures(model, os.fsencode(Path(toy_files[0][0]).parent))


def test_a_tiff_opens_no_file_that_it_names(monkeypatch):
    xml = tifffile.TiffFile(io.BytesIO(as_tiff(GREY, ome=True).getvalue())).ome_metadata
    other = '<UUID FileName="secret.tif">urn:uuid:1</UUID></TiffData>'
    xml = xml.replace('PlaneCount="1"/>', f'PlaneCount="1">{other}')
    assert "secret" in xml
    file, opened, real = as_tiff(GREY, description=xml, metadata=None), [], tifffile.FileHandle.open
    monkeypatch.setattr(tifffile.FileHandle, "open", lambda h: (opened.append(h._file), real(h))[1])
    find_unreadable([file])
    assert opened
    assert not any("secret" in str(each) for each in opened)


def with_hot_pixel(values, value):
    values[5, 5] = value
    return values


@pytest.mark.parametrize(
    "array",
    [
        51200 + 3 * GREY.astype(np.uint16),
        280 + GREY / 10,
        with_hot_pixel(4 * GREY.astype(np.uint16), 65535),
        with_hot_pixel(51200 + 3 * GREY.astype(np.uint16), 0),
        GREY / 255,
        257 * GREY.astype(np.uint16),
    ],
    ids=["thermal", "kelvins", "hot pixel", "dead pixel", "float", "16 bits"],
)
def test_narrow_ranges_become_bytes_as_8_bits_do(array):
    pixels = standard_pixels(array)
    assert abs(to_bytes(pixels).astype(int) - GREY).mean() < 6
    ours, expected = (to_square(p, 32, "bicubic").astype(int) for p in (pixels, GREY))
    assert abs(ours - expected).mean() < 6
    assert len(thumbnail(array)) == pytest.approx(len(thumbnail(GREY)), rel=0.1)


def test_a_faint_picture_is_the_same_in_any_type():
    faint = 100 + GREY // 8
    for array in (faint / 255, 257 * faint.astype(np.uint16)):
        assert_array_equal(to_bytes(standard_pixels(array)), faint)
    assert_array_equal(to_bytes(np.full((9, 9), 0.401, np.float32)), 102)


@pytest.mark.parametrize("shape", [(48, 72, 37), (37, 48, 72)])
def test_a_cube_is_refused_with_its_number_of_bands(shape):
    with pytest.raises(ValueError, match="37 bands"):
        read_image(as_tiff(np.ones(shape, np.uint16)))


@pytest.mark.parametrize(("mode", "planar"), [("LAB", False), ("LAB", True), ("YCbCr", True)])
def test_jpeg_tiffs_in_other_colour_spaces_are_right_or_refused(mode, planar):
    image = Image.fromarray(RGB).convert(mode)
    if planar:
        options = {"photometric": "rgb", "planarconfig": "separate", "compression": "jpeg"}
        file = as_tiff(np.moveaxis(np.asarray(image), 2, 0), **options)
        file.seek(0)
        with tifffile.TiffFile(file) as tiff:
            tiff.pages[0].tags["PhotometricInterpretation"].overwrite(8 if mode == "LAB" else 6)
    else:
        file = saved(image, "TIFF", compression="jpeg", quality=95)
    if not find_unreadable([file]):
        assert abs(read_image(file, color=True) - RGB / 255).mean() < 0.02


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_12_bit_jpeg_is_turned_upright(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data, tag = imagecodecs.jpeg8_encode(RGB * np.uint16(16), 99, bitspersample=12), exif.tobytes()
    tagged = data[:2] + b"\xff\xe1" + struct.pack(">H", len(tag) + 2) + tag + data[2:]
    assert_allclose(read_image(tagged), read_image(saved(RGB, "PNG", exif=exif)), atol=0.02)


def test_a_mask_after_an_overview():
    file, is_valid = io.BytesIO(), GREY > 40
    with tifffile.TiffWriter(file) as tiff:
        tiff.write(np.where(is_valid, GREY / 255, 1e9))
        tiff.write(GREY[::2, ::2], subfiletype=1)
        tiff.write(is_valid[::2, ::2], subfiletype=5, photometric="mask")
        tiff.write(is_valid, subfiletype=4, photometric="mask")
    assert_allclose(read_image(file)[is_valid], GREY[is_valid] / 255, atol=1e-6)


def mattes():
    text, disc = (Image.new("L", (64, 48)) for _ in range(2))
    ImageDraw.Draw(text).text((2, 2), "Some thin\nlines of text\nwith edges", 255, font_size=11)
    ImageDraw.Draw(disc).ellipse((8, 8, 50, 40), 255)
    radius = np.hypot(*np.ogrid[-1:1:48j, -1:1:64j]) / 2**0.5
    soft = [disc.filter(ImageFilter.GaussianBlur(blur)) for blur in (1, 6)]
    return [*map(np.asarray, (text, disc, *soft)), np.uint8(255 * (1 - radius)), 0 * GREY + 128]


@pytest.mark.parametrize("alpha", mattes())
def test_real_opacity_in_an_array_still_works(alpha):
    rgba, opacity = np.dstack([RGB, alpha]), alpha[..., None] / 255
    for source in (rgba, rgba / 255, as_tiff(rgba)):
        assert_allclose(read_image(source, True), RGB / 255 * opacity + 1 - opacity, atol=1e-5)


def test_a_bare_channels_first_array_is_ambiguous():
    planes = np.moveaxis(RGB, 2, 0)
    with pytest.raises(ValueError, match="channels-first picture or 3 grey"):
        TinyImageTransformer().transform(planes)
    assert len(TinyImageTransformer().transform(list(planes))) == 3


def bare_tiff(**changes):
    """A header that promises a picture, and 8 bytes of it."""
    tags = {256: 512, 257: 512, 258: 8, 259: 1, 262: 1, 273: 8, 277: 1, 279: 8}
    tags |= {int(name[1:]): value for name, value in changes.items()}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    return b"II*\0" + struct.pack("<I8xH", 16, len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (bare_tiff(t32997=16000, t279=0), "would take 4.2 GB"),
        (bare_tiff(t256=13000, t257=13000, t258=64, t277=3, t262=2), "would take 4.1 GB"),
        (bare_tiff(t322=2**20, t323=2**20, t324=8, t325=8), "would take 1,099.5 GB"),
        (bare_tiff(t32997=100, t279=0), "ends before"),
        (bare_tiff(t256=2, t257=4, t262=3), "no palette"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        (b"<!DOCTYPE html>\n<html>Not found</html>", "text, such as a web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_one_error_that_names_the_cause(data, cause, model):
    bad, good = label_pictures(model, [data, GREY])
    assert cause in bad.error
    assert "pillow-heif" not in bad.error
    assert good.error is None


@pytest.mark.parametrize("kind", [MemoryError, AttributeError, ZeroDivisionError])
def test_whatever_a_decoder_raises_is_that_files_error(kind, model, monkeypatch):
    def fail(*arguments, **options):
        raise kind

    files = [as_tiff(GREY), saved(GREY, "PNG"), GREY]
    monkeypatch.setattr(tifffile.TiffPage, "asarray", fail)
    monkeypatch.setattr(Image.Image, "has_transparency_data", property(fail))
    assert list(find_unreadable(files)) == [0, 1]
    assert [result.error is None for result in label_pictures(model, files)] == [False, False, True]


def test_members_of_archives(model):
    tar, zipped, data = io.BytesIO(), io.BytesIO(), saved(GREY, "PNG").getvalue()
    with tarfile.open(fileobj=tar, mode="w:gz") as archive:
        for name in ("a.png", "b.png"):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    with tarfile.open(fileobj=io.BytesIO(tar.getvalue()), mode="r|*") as stream:
        rows = features("tiny").transform(stream.extractfile(entry) for entry in stream)
    assert_array_equal(rows, features("tiny").transform([GREY, GREY]))
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a.png", data)
    damaged = zipfile.ZipFile(io.BytesIO(zipped.getvalue().replace(b"IDAT", b"IDAX")))
    assert "CRC" in next(label_pictures(model, [damaged.open("a.png")])).error


@pytest.mark.parametrize("address", ["s3://bucket/1.jpg", Path("s3://bucket/1.jpg")])
def test_an_address_is_called_one(address, model):
    for call in (read_image, load_image_folder, lambda folder: label_pictures(model, folder)):
        with pytest.raises(FileNotFoundError, match="is a URL"):
            call(address)
