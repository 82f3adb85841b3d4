"""From descriptors to the points that residuals are taken of: PCA, and then coordinates."""

from functools import cached_property
from typing import Any

import numpy as np

from .._extraction.features import LocalFeatures
from .._loops import byte_products
from .._loops.arrays import Array, Floats, Indices, round_up
from .._loops.assignment import subtract
from .._loops.projection import finish_points, multiply_bytes, pack, write_coordinates

_MOST_PCA_SAMPLES = 50_000
_MOST_WHITENING_SAMPLES = 10_000
_STEP, _MOST_STEPS = np.float32(1 / 128), 64  # of rounded components


def coordinates_of(features: LocalFeatures, positions: bool, cues: bool) -> Floats:
    """One row for each coordinate: the position from -0.5 to 0.5, and then the cues."""
    count, nothing = len(features.descriptors), np.empty((0, 0), np.float32)
    places = features.positions if positions and count else nothing
    measures = np.asarray(features.cues, np.float32) if cues and count else nothing
    coordinates = np.empty((places.shape[1] + measures.shape[1], count), np.float32)
    if len(coordinates):
        write_coordinates(places, features.shape if len(places) else (1, 1), measures, coordinates)
    return coordinates


def fit_pca(
    descriptors: Array, n_components: int | None, mirror_order: Indices | None
) -> tuple[Floats | None, Floats | None, int, float]:
    """The mean and components, or Nones; how many are odd; and the root of the variance kept.

    With `mirror_order`, it is the PCA of the sample together with its mirror images. Mirroring
    negates the odd components, which come first, and leaves the others.
    """
    some = descriptors[:: max(1, len(descriptors) // _MOST_PCA_SAMPLES)].astype(np.float32)
    mean = some.mean(axis=0, dtype=np.float64).astype(np.float32)
    if mirror_order is not None:
        mean, n_components = (mean + mean[mirror_order]) / 2, n_components or len(mean)
    some -= mean
    if n_components is None:
        spread = float(np.sqrt(np.square(some).sum(dtype=np.float64) / len(some)))
        return None, None, 0, spread or 1.0
    # Not scikit-learn's PCA, which refuses samples with fewer rows than components.
    covariance = (some.T @ some).astype(np.float64) / len(some)
    variances, axes, is_odd = _axes(covariance, mirror_order)
    kept = np.argsort(-variances, kind="stable")[:n_components]
    components = axes[kept[np.argsort(~is_odd[kept], kind="stable")]]
    components *= np.sign(components[range(n_components), abs(components).argmax(axis=1)])[:, None]
    spread = float(np.sqrt(abs(variances[kept].sum())))
    return mean, components.astype(np.float32), int(is_odd[kept].sum()), spread or 1.0


def _axes(covariance: Array, mirror_order: Indices | None) -> tuple[Array, Array, Array]:
    """Variances, their axes as rows, and which of those are odd."""
    same = np.eye(len(covariance))
    order = np.arange(len(same)) if mirror_order is None else mirror_order
    found = []
    for sign, own in ((-1, order > range(len(same))), (1, order >= range(len(same)))):
        basis = (same + sign * same[order])[own]
        basis /= np.linalg.norm(basis, axis=1, keepdims=True)
        variances, axes = np.linalg.eigh(basis @ covariance @ basis.T)
        found.append((variances, axes.T @ basis, np.full(len(basis), sign < 0)))
    variances, axes, is_odd = map(np.concatenate, zip(*found, strict=True))
    return variances, axes, is_odd


def fit_whitening(descriptors: Array, mean: Floats, components: Floats, power: float) -> Floats:
    """A factor for each component: its deviation to the power ``-power``."""
    some = descriptors[:: max(1, len(descriptors) // _MOST_WHITENING_SAMPLES)]
    deviations = np.sqrt(np.square((some - mean) @ components.T, dtype=np.float64).mean(axis=0))
    deviations = (
        np.maximum(deviations, 1e-2 * deviations.max()) if deviations.any() else deviations + 1
    )
    return (deviations**-power / deviations.max() ** (1 - power)).astype(np.float32)


def rounded(components: Floats) -> Floats:
    """The nearest components that can multiply bytes as whole numbers, several times as fast."""
    return (components / _STEP).round().clip(-_MOST_STEPS, _MOST_STEPS) * _STEP


class Projection:
    """Makes float32 points from a residual encoder's fitted attributes.

    A point is the PCA's components, the row, the column and the cues, padded with zeros to a
    multiple of 8. In a folded mixture the column comes first, beside the odd components.
    """

    def __init__(self, fitted: dict[str, Any], width: int) -> None:
        mean, components = fitted["pca_mean_"], fitted["pca_components_"]
        scale, cues = fitted["coordinate_scale_"], (fitted["cue_means_"], fitted["cue_scales_"])
        cue_means, cue_scales = np.empty((2, 0)) if cues[0] is None else cues
        self._uses = bool(scale), bool(len(cue_scales))
        n_kept, n_places = width if components is None else len(components), 2 * bool(scale)
        self.width = n_kept + n_places + len(cue_scales)
        self.padded_width = round_up(self.width, 8)
        self._offsets = np.concatenate([np.zeros(n_places), cue_means], dtype=np.float32)
        self._factors = np.concatenate([np.full(n_places, scale), cue_scales], dtype=np.float32)
        self._columns, first = np.arange(n_kept, self.width), 0
        if n_places and fitted.get("n_odd_"):
            self._columns[:2], first = (n_kept + 1, 0), 1
        self._mean = np.zeros(width, np.float32) if mean is None else mean
        self._matrix, self._whitening = None, np.empty(0, np.float32)
        if components is not None:
            self._matrix = np.zeros((width, self.padded_width), np.float32)
            self._matrix[:, first : first + n_kept] = components.T
        if fitted["whitening_"] is not None:
            self._whitening = np.zeros(self.padded_width, np.float32)
            self._whitening[first : first + n_kept] = fitted["whitening_"]

    def __getstate__(self) -> dict[str, Any]:
        # Another CPU packs them differently.
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    @cached_property
    def _packed(self) -> tuple[Array, Floats] | None:
        matrix = self._matrix
        if matrix is None or len(matrix) % 4 or not byte_products.AVAILABLE:
            return None
        if not np.array_equal(matrix, rounded(matrix)):
            return None
        return pack(matrix / _STEP), self._mean @ matrix

    def coordinates(self, features: LocalFeatures) -> Floats:
        """Those of a picture's coordinates that its points hold."""
        coordinates = coordinates_of(features, *self._uses)
        if len(features.descriptors) and len(coordinates) != len(self._columns):
            raise ValueError("it has another number of cues than the encoder was fitted on.")
        return coordinates

    def __call__(self, descriptors: Array, coordinates: Floats) -> Floats:
        """Project a block of descriptors."""
        if self._matrix is None:
            points = np.zeros((len(descriptors), self.padded_width), np.float32)
            subtract(descriptors, self._mean, points)
        elif descriptors.dtype == np.uint8 and self._packed is not None:
            points = np.empty((len(descriptors), self.padded_width), np.float32)
            multiply_bytes(descriptors, *self._packed, _STEP, points)
        else:
            centred = np.empty(descriptors.shape, np.float32)
            subtract(descriptors, self._mean, centred)
            points = centred @ self._matrix
        if len(self._columns) or len(self._whitening):
            placing = np.ascontiguousarray(coordinates), self._offsets, self._factors, self._columns
            finish_points(points, self._whitening, *placing)
        return points
