"""Standard pixels: shape (h, w) or (h, w, 3), and uint8 or else float32 from 0 to 1."""

import numpy as np

from .._loops.arrays import Array, Bytes, Floats
from .._loops.pixels import divide, luma, resize

type Shape = tuple[int, int]
CHOOSE_BANDS = (
    "Choose one band, or three as RGB, and pass that array, such as bands[..., :3]. "
    "tifffile.imread gives a TIFF's bands."
)
_NO_DATA_THRESHOLD = 1e30  # larger values are no-data markers, not brightness
_TAIL = 0.005  # the share of values, at each end, that may be outliers
_WHITES_OF_FEWER_BITS = (255, 1023, 4095, 16383)


def standard_pixels(array: Array) -> Array:
    """Check an array's layout, scale it into range, and composite any alpha channel over white."""
    _check_layout(array)
    if isinstance(array, np.ma.MaskedArray):
        array = fill_missing(array.data, np.ma.getmaskarray(array))
    if array.ndim == 3 and array.shape[2] == 4:
        return over_white(array[..., :3], array[..., 3:])
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    return array if array.dtype == np.uint8 else unit_range(array)


def grey_alpha_to_rgba(array: Array) -> Array:
    """Convert grey with an alpha channel to RGBA, and return anything else unchanged."""
    return array[..., [0, 0, 0, 1]] if array.shape[2:] == (2,) else array


def rescaled(array: Array, white: int | None) -> Array:
    """Scale unsigned values to 0-1 by the file's `white`, unless that is None, 255 or 65535."""
    if white is None or array.dtype.kind != "u" or white in (255, 65535):
        return array
    return np.divide(array, white, dtype=np.float32)


def fill_missing(array: Array, missing: Array) -> Array:
    """Replace missing values by their band's mean, which keeps the picture's range."""
    if not missing.any():
        return array
    result, missing = np.atleast_3d(array.copy()), np.atleast_3d(missing)
    for band in range(result.shape[2]):
        values, holes = result[..., band], missing[..., band % missing.shape[2]]
        values[holes] = 0 if holes.all() else values[~holes].mean(dtype=np.float64)
    return result


def over_white(
    colors: Array, alpha: Array, premultiplied: bool = False, is_declared: bool = False
) -> Array:
    """Composite colours (h, w, 1 or 3) over white. Undeclared alpha must look like opacity."""
    opaque, opacity = float(alpha.max()), unit_range(alpha)
    # Such as 12-bit data in a 16-bit type, where opaque is 4095 too.
    has_fewer_bits = opaque in _WHITES_OF_FEWER_BITS and bool(opacity.max() < 1)
    is_faint = 0 < opacity.max() < 1 / 8 and not has_fewer_bits
    if not is_declared and (is_faint or _is_textured(opacity[..., 0])):
        raise ValueError(
            "the last of its bands looks like data, such as infrared, and not like opacity. "
            f"{CHOOSE_BANDS} If it is opacity, scale it so that opaque is the type's white, or "
            "pass an RGBA Pillow image."
        )
    if has_fewer_bits:
        opacity = np.divide(alpha, opaque, dtype=np.float32)
    if opacity.min() >= 1:
        return standard_pixels(colors)
    if has_fewer_bits and colors.dtype == alpha.dtype and colors.max() <= opaque:
        pixels = np.divide(colors, opaque, dtype=np.float32)
    else:
        pixels = unit_range(colors)
    if not premultiplied:
        pixels *= opacity
    pixels += 1 - opacity
    np.minimum(pixels, 1, out=pixels)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _is_textured(band: Array) -> bool:
    """Opacity is mostly at its two ends, or else smooth. Infrared is neither."""
    rows = band[:: max(1, len(band) // 64)]
    is_between = (rows > 0) & (rows < rows.max())
    if is_between.mean() <= 0.5 or rows.shape[1] < 3:
        return False
    # Neither rounding nor a gentle curve counts.
    floor = max(2.02 * np.diff(np.unique(rows)).min(), 1e-3 * rows[is_between].std())
    slopes, curvatures = abs(rows[:, 2:] - rows[:, :-2]) / 2, abs(np.diff(rows, 2))
    is_rough = curvatures > np.maximum(floor, slopes / 4)
    return bool((is_rough & is_between[:, 1:-1]).sum() > 0.15 * is_between.sum())


def _check_layout(array: Array) -> None:
    if array.dtype.kind not in "buif":
        raise TypeError(f"pixels must be real numbers; got dtype {array.dtype}.")
    if array.ndim == 3 and array.shape[2] not in (1, 3, 4) and array.shape[0] in (1, 3, 4):
        raise ValueError("it looks channels-first. Use numpy.moveaxis(picture, 0, -1).")
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        advice = f" {CHOOSE_BANDS}" if array.ndim == 3 else ""
        raise ValueError(f"its shape must be (h, w), (h, w, 1), (h, w, 3) or (h, w, 4).{advice}")
    if not array.size:
        raise ValueError("it has no pixels.")


def unit_range(array: Array) -> Floats:
    """A new array from 0 to 1. Nothing is clipped: values past black or white widen the range."""
    if array.dtype.kind == "b":
        return array.astype(np.float32)
    if array.dtype.kind == "u" and array.itemsize <= 2:
        return np.divide(array, np.iinfo(array.dtype).max, dtype=np.float32)
    low, high = float(array.min()), float(array.max())
    if not np.isfinite(high - low):
        raise ValueError("it contains NaN or infinity.")
    if max(high, -low) > _NO_DATA_THRESHOLD:
        raise ValueError(
            f"it contains {max(high, low, key=abs):g}, which looks like a mark for missing pixels. "
            "Pass a numpy.ma array that masks them, or declare it in a TIFF's GDAL_NODATA tag."
        )
    whites = (1, 255, 65535) if array.dtype.kind == "f" else (255, 65535)
    # Interpolation overshoots white a little, which must not select the next bit depth.
    white = max(high, next((white for white in whites if high <= 2 * white), high))
    black = min(low, 0)
    shifted = np.subtract(array, black, dtype=np.float64) if black else array
    precision = np.promote_types(shifted.dtype, np.float32)
    return np.divide(shifted, white - black, out=np.empty(array.shape, np.float32), dtype=precision)


def white_of(pixels: Array) -> np.float32:
    """The value of white in standard pixels."""
    return np.float32(255 if pixels.dtype == np.uint8 else 1)


def to_grey(pixels: Array) -> Floats:
    """A new C-contiguous grey picture from 0 to 1."""
    grey = np.empty(pixels.shape[:2], np.float32)
    values = pixels.ravel().view()
    values.flags.writeable = False  # as Pillow's arrays are, so the loop is compiled only once
    (divide if pixels.ndim == 2 else luma)(values, white_of(pixels), grey.ravel())
    return grey


def to_rgb(pixels: Array) -> Floats:
    """A new C-contiguous RGB picture from 0 to 1."""
    channels = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
    return np.divide(channels, white_of(pixels), dtype=np.float32, order="C")


def resized_grey(pixels: Array, shape: Shape) -> Floats:
    """Like `to_grey`, at another size."""
    return resize(to_grey(pixels), shape)


def resized_rgb(pixels: Array, shape: Shape) -> Floats:
    """Like `to_rgb`, at another size."""
    if pixels.shape[:2] == shape:
        return to_rgb(pixels)
    if pixels.ndim == 2:
        return to_rgb(resized_grey(pixels, shape))
    return np.dstack([resized_grey(pixels[..., channel], shape) for channel in range(3)])


def to_bytes(pixels: Array) -> Bytes:
    """uint8 pixels. A narrow range of finer values, as a sensor's counts have, is stretched."""
    if pixels.dtype == np.uint8:
        return pixels
    sample = pixels[:: 1 + pixels.shape[0] // 256, :: 1 + pixels.shape[1] // 256]
    low, high = np.quantile(sample, [_TAIL, 1 - _TAIL]).tolist()
    # Leave out hot and dead pixels: the few that lie further off than the others span.
    usual = sample[abs(sample - (low + high) / 2) <= 1.5 * (high - low)] if high > low else pixels
    low, high = float(usual.min()), float(usual.max())
    had_8_bits = abs(255 * sample - np.round(255 * sample)).max() < 1e-3
    # In full up to a quarter of the range, and not at all from a half.
    share = 0 if had_8_bits or high == low else min(max(2 - 4 * (high - low), 0), 1)
    black, white = share * low, 1 - share + share * high
    return ((pixels - black) * (255 / (white - black))).round().clip(0, 255).astype(np.uint8)


def is_flat(pixels: Array) -> bool:
    """Whether all pixels have one colour."""
    # Two values, or else one row, settle it for nearly every picture.
    if pixels.item(0) != pixels.item(pixels.size // 9 * 3):  # both of the first channel
        return False
    middle = pixels[len(pixels) // 2]
    return bool((middle == middle[0]).all() and (pixels == middle).all())
