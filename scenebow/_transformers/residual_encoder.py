"""The base of VLAD and Fisher vectors: their parameters, PCA and k-means."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from .._codebooks.kmeans import fit_centres
from .._codebooks.projection import Projection, fit_pca, fit_whitening, rounded
from .._codebooks.words import blocks
from .._loops.arrays import Floats, Indices
from .._loops.cues import N_CUES
from .._rows.requirements import Requirements
from .._runtime.checks import (
    check_choice,
    check_count,
    check_flag,
    check_learned,
    check_share,
    is_number,
    require,
)
from .._runtime.progress import bar_title
from .encoder import Encoder
from .sampling import Sample

_KMEANS_SAMPLES_PER_WORD = 150


@dataclass(eq=False, repr=False)
class ResidualEncoder(Encoder):
    """A subclass learns its codebook from the projected points."""

    _added_in_format_2: ClassVar = Encoder._added_in_format_2 | {"whiten": 0, "cue_weight": 0}
    _fitted_in_format_2: ClassVar = dict.fromkeys(["whitening_", "cue_means_", "cue_scales_"])

    vocab_size: int = 64
    pca_components: int | None = None
    _: KW_ONLY
    whiten: float = 0
    coordinates: bool = False
    cue_weight: float = 0
    power: float = 0.5
    block_norm: float = 0.5
    norm: str | None = "l2"
    samples_per_image: int | str | None = "auto"
    pyramid: Sequence[tuple[int, int]] = ((1, 1),)
    scale_groups: int = 1
    append: Any = None
    nuisance: int = 0
    random_state: Any = None
    n_jobs: int | None = None
    memory: Any = None
    verbose: bool = False

    def _check_params(self) -> None:
        super()._check_params()
        check_count("pca_components", self.pca_components, None)
        check_flag("coordinates", self.coordinates)
        valid = is_number(self.power) and 0 < self.power <= 1
        require(valid, "power", "above 0 and at most 1", self.power)
        check_share("block_norm", self.block_norm)
        check_share("whiten", self.whiten)
        check_share("cue_weight", self.cue_weight)
        check_choice("norm", self.norm, "l2", None)

    def _requirements(self, width: int | None) -> Requirements:
        required = super()._requirements(width)
        return required._replace(coordinates=bool(self.coordinates), cues=bool(self.cue_weight))

    def _planned_region_length(self, width: int) -> int:
        added = 2 * bool(self.coordinates) + N_CUES * bool(self.cue_weight)
        return int(self.vocab_size) * (int(self.pca_components or width) + added)

    def _learn_points(
        self, sample: Sample, fold: bool = False
    ) -> tuple[dict[str, Any], Floats, int]:
        """The projection's fitted attributes, the sample as padded points, and their true width."""
        descriptors, width = sample.descriptors, sample.descriptors.shape[1]
        valid = self.pca_components is None or self.pca_components <= width
        require(valid, "pca_components", f"at most the descriptors' {width}", self.pca_components)
        order = _checked_order(sample.mirror_order, width) if fold else None
        n_kept = self.pca_components or (width if self.whiten else None)
        mean, components, n_odd, spread = fit_pca(descriptors, n_kept, order)
        whitening = None
        if self.whiten and mean is not None and components is not None:
            if descriptors.dtype == np.uint8 and abs(components).max() <= 0.5:
                components = rounded(components)
            whitening, spread = fit_whitening(descriptors, mean, components, self.whiten), 1.0
        fitted: dict[str, Any] = {
            "pca_mean_": mean,
            "pca_components_": components,
            "whitening_": whitening,
            "coordinate_scale_": spread if self.coordinates else 0.0,
            "cue_means_": None,
            "cue_scales_": None,
        }
        if self.cue_weight:
            cues = sample.coordinates[:, 2 * bool(self.coordinates) :].astype(np.float64)
            deviations = cues.std(axis=0)
            deviations[deviations <= 1e-5 * abs(cues).max(axis=0)] = np.inf  # ignore a constant
            fitted["cue_means_"] = cues.mean(axis=0).astype(np.float32)
            fitted["cue_scales_"] = (self.cue_weight * spread / deviations).astype(np.float32)
        if fold:
            fitted["n_odd_"] = n_odd + bool(self.coordinates)
        project = Projection(fitted, width)
        points = np.empty((len(descriptors), project.padded_width), np.float32)
        for rows in blocks(len(points), width):
            points[rows] = project(descriptors[rows], sample.coordinates[rows].T)
        return fitted, points, project.width

    def _checked_point_width(self) -> int:
        """Check the projection's fitted attributes."""
        width, n_cues = self.n_features_in_, 0
        if self.pca_mean_ is not None:
            check_learned(self, "pca_mean_", width)
        if self.pca_components_ is not None:
            width = len(check_learned(self, "pca_components_", None, width))
        if self.whitening_ is not None:
            check_learned(self, "whitening_", width)
        if self.cue_means_ is not None:
            n_cues = len(check_learned(self, "cue_means_", None))
            check_learned(self, "cue_scales_", n_cues)
        return width + 2 * bool(self.coordinate_scale_) + n_cues

    def _learn_centres(self, points: Floats, seed: int) -> Floats:
        stride = max(1, len(points) // (_KMEANS_SAMPLES_PER_WORD * int(self.vocab_size)))
        title = bar_title(self.verbose, "Clustering")
        return fit_centres(points[::stride], int(self.vocab_size), seed, self.n_jobs, title)


def _checked_order(mirror_order: Any, width: int) -> Indices:
    order, same = np.asarray(mirror_order), np.arange(width)
    valid = order.dtype.kind in "ui" and order.shape == (width,) and np.isin(order, same).all()
    expected = f"an order of the {width} values that undoes itself"
    require(bool(valid and (order[order] == same).all()), "mirror_order", expected, mirror_order)
    return order
