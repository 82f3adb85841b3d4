"""TIFF files: which page is the picture, what its bands are, and which pixels are missing."""

import math
from collections.abc import Iterator
from itertools import chain, dropwhile, islice, takewhile
from typing import IO, Any

import numpy as np
import tifffile
from PIL import ImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from .._loops.arrays import Array
from .limits import LeastShape, check_file_size
from .pillow_images import decoder_errors, upright
from .pixels import CHOOSE_BANDS, fill_missing, over_white, rescaled, standard_pixels, unit_range

_NO_DATA = 42113  # GDAL's tag
_N_COLORS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_BAND_AXES = "CESQ"  # in tifffile's terms: channels, wavelengths, samples, and unnamed ones
_MOST_SUB_PAGES = 64
_FAX_AND_OLD_JPEG = (2, 3, 4, 6)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def read_tiff(file: IO[bytes], frame: int, least_shape: LeastShape) -> Array | None:
    """Upright standard pixels, or None for a page that is better left to Pillow."""
    with decoder_errors():
        # A file's metadata can name other files, which must not be opened.
        tiff = tifffile.TiffFile(file, name="picture", _multifile=False, is_ndtiff=False)
        first: Any = tiff.pages[frame]
        pictures = (page for page in _pages(tiff) if not _is_auxiliary(page))
        page: Any = first if frame else next(pictures, first)
        mask, n_bands = _mask_of(tiff, page), 1 if frame else _bands_in_pages(tiff)
        n_bytes = max(_decoded_bytes(each) for each in (page, mask) if each is not None)
    if n_bands > 1:
        raise ValueError(f"its pages hold {n_bands} bands, not colours. {CHOOSE_BANDS}")
    check_file_size((page.imagelength, page.imagewidth), n_bytes)
    if page is first and mask is None and _is_for_pillow(page):
        return None
    _check_bands(page)
    least_shape((page.imagelength, page.imagewidth))
    with decoder_errors():
        bands = _bands(page)
        missing = _missing(bands, page, mask)
    pixels = _to_pixels(fill_missing(bands, missing), page)
    return upright(pixels, page.tags.valueof("Orientation") or first.tags.valueof("Orientation"))


def _pages(tiff: Any) -> Iterator[Any]:
    """Yield each page, followed by its SubIFDs. It stops if a damaged file leads in a circle."""
    seen = set()
    for page in tiff.pages:
        if page.offset in seen:
            return
        seen.add(page.offset)
        yield from chain([page], islice(page.pages or (), _MOST_SUB_PAGES))


def _is_auxiliary(page: Any) -> bool:
    return page.is_reduced or page.is_mask


def _decoded_bytes(page: Any) -> int:
    """Tiles are decoded whole, however far they reach past the picture."""
    n_values = max(math.prod(page.shaped), math.prod(page.chunks) * math.prod(page.chunked))
    return n_values * (page.dtype.itemsize if page.dtype else 1)


def _is_for_pillow(page: Any) -> bool:
    """Whether the page needs Pillow: for its codec or colour space, or because it is truncated."""
    is_planar_lab = page.photometric == PHOTOMETRIC.CIELAB and page.shaped[0] > 1  # it misreads
    return (
        page.compression in _FAX_AND_OLD_JPEG
        or (_needs_conversion(page) and page.dtype == np.uint8 and not is_planar_lab)
        or (ImageFile.LOAD_TRUNCATED_IMAGES and _is_truncated(page))
    )


def _needs_conversion(page: Any) -> bool:
    """The JPEG decoder converts interleaved YCbCr to RGB, and nothing else."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression != COMPRESSION.JPEG or page.planarconfig != PLANARCONFIG.CONTIG
    return page.photometric == PHOTOMETRIC.CIELAB


def _is_truncated(page: Any) -> bool:
    return (
        np.add(page.dataoffsets, page.databytecounts).max(initial=0) > page.parent.filehandle.size
    )


def _mask_of(tiff: Any, page: Any) -> Any:
    """The page that marks the missing pixels. It comes among the picture's overviews."""
    later = islice(dropwhile(lambda other: other.offset != page.offset, _pages(tiff)), 1, None)
    masks = (other for other in takewhile(_is_auxiliary, later) if other.is_mask)
    return next((mask for mask in masks if mask.shaped[2:4] == page.shaped[2:4]), None)


def _bands_in_pages(tiff: Any) -> int:
    """The number of bands of an array that spans pages, as microscopes and tifffile write them."""
    if not (tiff.is_imagej or tiff.is_ome or tiff.is_shaped):
        return 1
    series = tiff.series[0]
    for axis, length in zip(series.axes, series.shape[: -series.keyframe.ndim], strict=False):
        if axis in _BAND_AXES and length > 1:
            return length if axis != "Q" else min(side for side in series.shape if side > 1)
    return 1


def _n_colors(page: Any) -> int:
    if page.photometric not in _N_COLORS:
        name = getattr(page.photometric, "name", page.photometric)
        raise OSError(
            f"its values are of the kind {name}, not grey or colours. If it is a camera's raw "
            "file, develop it first."
        )
    return _N_COLORS[page.photometric]


def _check_bands(page: Any) -> None:
    if not 0 <= page.samplesperpixel - _n_colors(page) <= 1:
        raise ValueError(_unknown_bands_message(page))
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is None:
        raise OSError("it is damaged: its values are a palette's indices, but it has no palette.")
    if _needs_conversion(page):
        raise OSError(f"it holds {page.photometric.name} values. Save it as RGB.")


def _unknown_bands_message(page: Any) -> str:
    return (
        f"it has {page.samplesperpixel} bands, and does not say that they are all colours or "
        f"opacity. {CHOOSE_BANDS}"
    )


def _bands(page: Any) -> Array:
    """The values as (row, column, band); of a volume, the first slice."""
    if _is_truncated(page) or len(page.dataoffsets) < math.prod(page.chunked):
        raise OSError("it ends before its pixels do")
    stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # plane, row, column, sample
    return np.moveaxis(stored, 0, 2).reshape(page.imagelength, page.imagewidth, -1)


def _missing(bands: Array, page: Any, mask: Any) -> Array:
    missing = np.zeros(1, bool) if mask is None else _bands(mask) == 0
    try:
        marker = float(page.tags.valueof(_NO_DATA, "").replace(",", "."))
    except ValueError:  # there is none
        return missing
    if bands.dtype.kind == "f":
        # The marker is text, often with too few digits to name the value exactly.
        rtol = 0.1 if abs(marker) > 1e30 else 1e-5
        marked: Any = np.isnan(bands) | np.isclose(bands.astype(np.float64), marker, rtol, 0)
    else:
        marked = bands == marker
    if marker == 0 or bands.dtype == np.uint8:  # one band of a real colour can have this value
        marked = marked.all(axis=2, keepdims=True)
    return missing | marked


def _to_pixels(bands: Array, page: Any) -> Array:
    n_colors, white = _n_colors(page), 2 ** int(np.max(page.bitspersample)) - 1
    colors, extra = bands[..., :n_colors], rescaled(bands[..., n_colors:], white)
    if page.photometric == PHOTOMETRIC.PALETTE:
        colors = page.colormap.T[colors[..., 0].astype(np.intp)]
    else:
        colors = rescaled(colors, white)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colors = 1 - unit_range(colors)
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        paper = 1 - unit_range(colors)
        colors = paper[..., :3] * paper[..., 3:]
    if extra.size and page.extrasamples[:1] and page.extrasamples[0] in _ALPHAS:
        # Writers call any fourth band unassociated alpha, so that says nothing.
        is_associated = page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA
        return over_white(colors, extra, is_associated, is_declared=is_associated)
    if extra.size and extra.min() != extra.max():  # a constant band is only padding
        raise ValueError(_unknown_bands_message(page))
    return standard_pixels(colors)
