"""Deep files, bands, missing pixels, previews and other files that are easy to misread."""

import io
import mmap
import subprocess

import imagecodecs
import joblib
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFile
from support import as_tiff, features, run_python, saved, texture

from scenebow import DenseSIFTExtractor, TinyImageTransformer, find_unreadable, read_image

GREY, RGB = texture((40, 52)), texture((40, 52, 3), seed=1)
DEEP = RGB.astype(np.uint16) * 16 + np.uint16(GREY[..., None] % 16)  # 12 bits
HOLE = np.zeros(GREY.shape, bool)
HOLE[:2, :2] = True
AS_SLICES = {"metadata": {"axes": "ZYX"}}


def no_data(marker):
    return {"extratags": [(42113, "s", 0, marker)]}


@pytest.mark.parametrize(
    ("dtype", "white", "value", "marker"),
    [
        ("f4", 1, -3.4e38, "-3.4e38"),
        ("f4", 1, np.finfo("f4").min, "-3.4e38"),
        ("f8", 1, np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("f4", 1, np.nan, "nan"),
        ("f4", 1, -9999, "-9999"),
        ("i2", 255, -32768, "-32768"),
        ("u2", 255, 65535, "65535"),
    ],
)
@pytest.mark.parametrize("picture", [GREY, RGB], ids=["grey", "rgb"])
def test_missing_pixels_are_left_out_of_the_range(picture, dtype, white, value, marker):
    clean = (picture * (white / 255)).astype(dtype)
    holed = clean.copy()
    holed[HOLE] = value
    masked = np.ma.array(holed, mask=holed != clean)
    photometric = "rgb" if picture.ndim == 3 else "minisblack"
    for source in (as_tiff(holed, photometric=photometric, **no_data(marker)), masked):
        found, expected = read_image(source), read_image(clean)
        assert_allclose(found[~HOLE], expected[~HOLE], atol=1e-6)
        assert_allclose(found[HOLE], expected.mean(), rtol=0.02)


def test_a_mask_page_and_a_marker_that_is_also_a_colour():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as tiff:
        tiff.write(np.where(HOLE, 1e9, GREY / 255))
        tiff.write(~HOLE, subfiletype=4, photometric="mask")
    assert_allclose(read_image(file)[~HOLE], GREY[~HOLE] / 255, atol=1e-6)
    red = RGB.clip(1) * np.uint8([1, 0, 0])
    assert_array_equal(read_image(as_tiff(red, **no_data("0"))), read_image(red))
    assert not read_image(as_tiff(np.full((9, 9), -1.0), **no_data("-1"))).any()


def test_an_undeclared_marker_is_refused():
    with pytest.raises(ValueError, match=r"-3.4e\+38.*missing"):
        read_image(as_tiff(np.where(HOLE, -3.4e38, GREY).astype("f4")))


def heic(picture, mode, **options):
    file = io.BytesIO()
    pillow_heif.from_bytes(mode, picture.shape[1::-1], picture.tobytes()).save(file, **options)
    return file.getvalue()


DEEP_FILES = {
    "PNG": (lambda: imagecodecs.png_encode(DEEP), 65535),
    "TIFF in LZW tiles": (lambda: as_tiff(DEEP, compression="lzw", tile=(16, 16)), 65535),
    "BigTIFF": (lambda: as_tiff(DEEP, bigtiff=True, byteorder=">"), 65535),
    "JPEG 2000": (lambda: imagecodecs.jpeg2k_encode(DEEP, 0), 65535),
    "code stream": (lambda: imagecodecs.jpeg2k_encode(DEEP, 0, codecformat="j2k"), 65535),
    "12-bit JPEG 2000": (lambda: imagecodecs.jpeg2k_encode(DEEP, 0, bitspersample=12), 4095),
    "PPM": (lambda: b"P6 52 40 65535\n" + DEEP.astype(">u2").tobytes(), 65535),
    "12-bit PPM": (lambda: b"P6\n# a\n52 40\n4095\n" + DEEP.astype(">u2").tobytes(), 4095),
    "text PPM": (lambda: b"P3 52 40 4095 " + " ".join(map(str, DEEP.flat)).encode(), 4095),
    "PFM": (lambda: b"PF\n52 40\n-1.0\n" + (DEEP[::-1] / 4095).astype("<f4").tobytes(), 4095),
    "JPEG": (lambda: imagecodecs.jpeg8_encode(DEEP, lossless=True, bitspersample=12), 4095),
    "AVIF": (lambda: imagecodecs.avif_encode(DEEP, 100, bitspersample=12), 4095),
    "HEIC": (
        lambda: heic(DEEP >> 2 << 6, "RGB;16", quality=-1, chroma=444, matrix_coefficients=0),
        4096,
    ),
}


@pytest.mark.parametrize("kind", DEEP_FILES)
def test_deep_colour_is_read_in_full_and_refused_when_cut(kind):
    make, white = DEEP_FILES[kind]
    file = make()
    data = file.getvalue() if isinstance(file, io.BytesIO) else bytes(file)
    tolerance = {"HEIC": 4, "AVIF": 2}.get(kind, 0.01) / white
    assert_allclose(read_image(data, color=True), DEEP / white, rtol=0, atol=tolerance)
    assert 0 in find_unreadable([data[: len(data) // 2]])


def test_deep_formats_without_a_decoder_are_refused():
    cards = ["SIMPLE  = T", "BITPIX  = 16", "NAXIS   = 2", "NAXIS1  = 52", "NAXIS2  = 40", "END"]
    header = "".join(card.ljust(80) for card in cards).ljust(2880).encode()
    for file in (saved(RGB, "SGI", bpc=2), header + DEEP[..., 0].astype(">i2").tobytes()):
        with pytest.raises(OSError, match="more than 8 bits"):
            read_image(file)
    assert_array_equal(read_image(saved(RGB, "SGI")), read_image(RGB))


@pytest.mark.parametrize("compression", [None, "webp", "jpeg2000", "png", "lerc", "jpeg"])
def test_8_bit_tiffs_of_any_codec(compression):
    file = as_tiff(RGB, compression=compression, bigtiff=True, byteorder=">", **no_data("None"))
    assert_allclose(read_image(file), read_image(RGB), atol=0.04 if compression == "jpeg" else 0)


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "CMYK", "YCbCr"])
def test_8_bit_tiffs_of_any_mode(mode):
    image = Image.fromarray(RGB).convert(mode)
    for compression in ("group4" if mode == "1" else "tiff_lzw", "packbits"):
        found = read_image(saved(image, "TIFF", compression=compression), color=True)
        assert_allclose(found, read_image(image, color=True), atol=0.01)


def test_deep_cmyk_palette_and_orientation():
    ink = np.dstack([65535 - DEEP, np.zeros_like(GREY, np.uint16)])
    assert_allclose(
        read_image(as_tiff(ink, photometric="separated"), True), DEEP / 65535, atol=1e-6
    )
    colormap = np.tile(np.arange(65536, dtype=np.uint16)[::-1], (3, 1))
    indexed = as_tiff(DEEP[..., 0], photometric="palette", colormap=colormap)
    assert_allclose(read_image(indexed), 1 - DEEP[..., 0] / 65535, atol=1e-6)
    turned = as_tiff(np.rot90(DEEP), extratags=[(274, "H", 1, 6)])
    assert_array_equal(read_image(turned), read_image(DEEP))


@pytest.mark.parametrize("opaque", [4095, 65535])
@pytest.mark.parametrize("shape", ["mask", "ramp", "full"])
def test_true_transparency_in_12_bit_data(opaque, shape):
    ramp = np.linspace(0, 1, 52) + np.zeros((40, 1))
    alpha = ({"mask": GREY > 99, "ramp": ramp, "full": ramp >= 0}[shape] * opaque).astype("u2")
    opacity = alpha[..., None] / opaque
    expected = DEEP / (65535 if shape == "full" else opaque) * opacity + 1 - opacity
    straight, premultiplied = (np.dstack([c, alpha]).astype("u2") for c in (DEEP, DEEP * opacity))
    for source in (
        straight,
        imagecodecs.png_encode(straight),
        as_tiff(straight, extrasamples=["unassalpha"]),
        as_tiff(premultiplied, extrasamples=["assocalpha"]),
    ):
        assert_allclose(read_image(source, color=True), expected, atol=1.01 / opaque)


def test_bands_that_are_not_colours_are_refused():
    infrared = GREY.astype(np.uint16) * 4095.0 / 255
    four, planes = np.dstack([DEEP, infrared]).astype(np.uint16), np.moveaxis(DEEP, 2, 0)
    for source in (
        four,
        np.dstack([DEEP, DEEP[..., 0] * 16]),
        np.dstack([DEEP, 51200 + 3 * GREY.astype(np.uint16)]),
        np.dstack([RGB, GREY]),
        np.dstack([RGB, GREY]) / 255,
        as_tiff(np.dstack([RGB, GREY])),
        as_tiff(planes, photometric="minisblack"),
        as_tiff(planes, imagej=True, truncate=True, metadata={"axes": "CYX"}),
        np.where(HOLE[..., None], np.uint16(65535), four),
        as_tiff(np.dstack([DEEP, DEEP]), photometric="minisblack"),
        as_tiff(planes, photometric="minisblack", metadata={"axes": "CYX"}),
        four.astype(np.float32),
        four / 10_000,
        np.dstack([DEEP, np.full_like(GREY, 2000, np.uint16)]),
        np.dstack([DEEP, DEEP]),
        as_tiff(four),
        imagecodecs.png_encode(four),
        as_tiff(np.dstack([RGB, GREY]), photometric="rgb", extrasamples=["unspecified"]),
        as_tiff(planes, photometric="minisblack", planarconfig="separate"),
        as_tiff(RGB, photometric="minisblack", planarconfig="contig"),
        as_tiff(RGB[..., :2], photometric="minisblack", planarconfig="contig"),
        as_tiff(planes, imagej=True, metadata={"axes": "CYX"}),
        as_tiff(planes, ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
    ):
        with pytest.raises(ValueError, match="Choose one band, or three"):
            read_image(source)
    padded = as_tiff(np.dstack([RGB, 0 * GREY]), photometric="rgb", extrasamples=["unspecified"])
    assert_array_equal(read_image(padded), read_image(RGB))
    for frames in ({"metadata": None}, {"metadata": {"axes": "TYX"}}, {"ome": True, **AS_SLICES}):
        file = as_tiff(planes, photometric="minisblack", **frames)
        assert_array_equal(read_image(file), read_image(planes[0]))


@pytest.mark.parametrize("picture", [RGB, DEEP], ids=["8", "16"])
@pytest.mark.parametrize("inside", [0, 1])
def test_a_tiffs_preview_is_passed_over(picture, inside):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as tiff:
        tiff.write(RGB[::4, ::4], subfiletype=1, subifds=inside)
        tiff.write(picture)
    for source in (file, Image.open(io.BytesIO(file.getvalue()))):
        assert_array_equal(read_image(source), read_image(picture))


def test_the_page_that_a_pillow_image_is_at():
    for pages in (RGB, DEEP):
        image = Image.open(as_tiff(np.moveaxis(pages, 2, 0), photometric="minisblack"))
        image.seek(2)
        assert_array_equal(read_image(image), read_image(pages[..., 2]))


def test_a_heics_thumbnail_is_passed_over(tmp_path):
    data = heic(texture((256, 256, 3)), "RGB", thumbnails=[64])
    extractor = DenseSIFTExtractor(max_side=32)
    records = extractor.transform([data, read_image(data, color=True)])
    assert abs(records[0].descriptors.astype(int) - records[1].descriptors).max() <= 1
    start = data.index(b"mdat") + 4
    assert 0 in find_unreadable([data[:start] + bytes(400) + data[start + 400 :]])
    (tmp_path / "a.heic").write_bytes(data)
    unregistered = "import sys, scenebow; print(scenebow.read_image(sys.argv[1]).shape)"
    assert run_python(unregistered, tmp_path / "a.heic") == "(256, 256)"


def test_contents_however_they_are_held(tmp_path):
    picture = GREY.clip(40)
    data = b"P5 52 40 255 " + picture.tobytes()
    text = b"P2\n52 40\n255\n" + " ".join(map(str, picture.flat)).encode()
    with mmap.mmap(-1, len(data)) as mapped:
        mapped.write(data)
        for held in (
            data,
            text,
            bytearray(data),
            memoryview(data),
            np.frombuffer(data, "u1"),
            mapped,
        ):
            assert_array_equal(read_image(held), read_image(picture))
    for mistake in (b"gone.jpg", "A" * 9000, b"A" * 9000):
        with pytest.raises(OSError, match=r"^.{1,300}$"):
            read_image(mistake)


@pytest.mark.parametrize("name", ["tiny", "words"])
def test_pillow_images_give_the_same_rows_in_other_processes(name, tmp_path):
    rgba = Image.fromarray(np.dstack([RGB, GREY]))
    turned = Image.fromarray(RGB)
    turned.getexif()[0x0112] = 6
    X = [rgba.quantize(), rgba.convert("LA").convert("La"), rgba.convert("RGBa"), turned]
    expected = features(name).fit_transform(X)
    with joblib.parallel_config("loky"):
        assert_array_equal(features(name, n_jobs=2).fit_transform(X), expected)
    cached = features(name, memory=tmp_path)
    cached.fit_transform(X)
    X[0].putpalette(bytes(range(256)) * 3)
    assert_array_equal(cached.fit_transform(X), features(name).fit_transform(X))


def test_no_picture_starts_a_program(monkeypatch):
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a))
    eps = saved(GREY, "EPS").getvalue()
    fields = {60: b"\1\0", 20: b"\0\x34", 30: b"\0\x28", 120: b"\5"}
    iptc = b"".join(
        b"\x1c\3" + bytes([tag, 0, len(value)]) + value for tag, value in fields.items()
    )
    iptc += b"\x1c\x08\x0a" + len(eps).to_bytes(2) + eps
    for source in (eps, Image.open(io.BytesIO(eps)), iptc):
        with pytest.raises(OSError, match="start another program"):
            read_image(source)
    assert not started


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_the_fix_named_for_a_truncated_jpeg_works(backend, monkeypatch, tmp_path):
    whole = saved(texture((200, 200)), "JPEG").getvalue()
    X, tiny = [whole[:-2], whole] * 4, TinyImageTransformer(n_jobs=2, memory=tmp_path)
    with joblib.parallel_config(backend):
        with monkeypatch.context() as patch:
            patch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
            assert_allclose(*tiny.transform(X)[:2], atol=0.01)
        with pytest.raises(OSError, match="LOAD_TRUNCATED_IMAGES = True"):
            tiny.transform(X)
