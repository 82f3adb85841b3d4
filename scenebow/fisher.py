"""Improved Fisher vectors."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ._codebooks.mixture import fit_mixture, shrink_mixture
from ._codebooks.residuals import FisherCodebook
from ._rows.requirements import Requirements
from ._runtime.checks import check_count_up_to, check_flag, check_learned, is_number, require
from ._runtime.progress import bar_title
from ._transformers.residual_encoder import ResidualEncoder
from ._transformers.sampling import Sample


@dataclass(eq=False, repr=False, kw_only=True)
class FisherVectorEncoder(ResidualEncoder):
    """Describe a picture by its descriptors' log-likelihood gradient under a Gaussian mixture.

    A region has ``2 * vocab_size * d`` features, where d counts the dimensions after PCA, with any
    coordinates and cues: the gradients for all the means, then for all the standard deviations.
    With ``block_norm=0`` this is VLFeat's improved ``vl_fisher``; with ``power=1, norm=None`` as
    well, its plain one.

    Parameters
    ----------
    vocab_size : int, default=64
        Number of Gaussians.
    pca_components : int, optional
        First reduce descriptors to this many dimensions.
    whiten : float, default=0
        Then divide each component by its deviation to this power, and scale each descriptor to
        unit length. 0 turns both off, and 0.5 works well.
    coordinates : bool, default=False
        Add each descriptor's position in the picture as two more dimensions.
    cue_weight : float, default=0
        Add the features' cues as more dimensions, each with this share of the descriptors'
        spread. 0 is off.
    fold_mirror : bool, default=False
        Give each Gaussian a twin that is its mirror image, and add up their statistics. Mirrored
        features then get the same row, for a quarter of the products and half the length that
        the extractor's ``mirror`` and twice the Gaussians need.
    min_posterior : float, default=1e-4
        Leave out a descriptor's posteriors below this share of its largest. Higher is faster.
    shrinkage : float, default=0
        Move each Gaussian towards the whole sample's mean and variance, with the weight of this
        many training pictures. A mixture that fits a handful of pictures exactly gives them rows
        unlike any new picture's. 0 is off, and ``vocab_size / 25`` works well.
    power : float, default=0.5
        Raise every value's magnitude to this power; 1 turns that off.
    block_norm : float, default=0.5
        Then divide each word's block by its length to this power: 0 is off, 1 gives unit blocks.
    norm : {"l2", None}, default="l2"
        Then scale each region, and last the whole row, to unit length.
    samples_per_image : int, "auto" or None, default="auto"
        How many descriptors each training picture gives to the codebook; None takes all.
        ``"auto"`` draws a total that follows `vocab_size`, up to 250,000, from random pictures.
    pyramid : sequence of (rows, columns), default=((1, 1),)
        Grids whose regions are each encoded; ``((1, 1), (2, 2), (4, 4))`` is the classic pyramid.
    scale_groups : int, default=1
        Split the extractor's scales into this many runs, and encode each run's pyramid apart.
    append : transformer or list of them, optional
        Add the features of a `ColorHistogramTransformer`, `TinyImageTransformer` or
        `NetworkTransformer` to each row. Unlike a ``FeatureUnion``, this decodes each picture once
        and does not copy the output.
    nuisance : int, default=0
        Degrade some training pictures (resize, blur, noise, JPEG, sharpen, grey), and take out of
        every row this many of the directions in which that moves rows most; four times as many
        if some pictures are thumbnails, and fewer for a handful. 0 is off, and 10 works well.
        If the classes of `y` differ in little else, rows get `appearance_`'s features too.
    random_state : int or RandomState, optional
        Seeds all that is drawn at random. The result does not depend on `n_jobs`.
    n_jobs : int, optional
        Number of workers, as in scikit-learn. Threads, unless ``joblib.parallel_config`` says
        otherwise.
    memory : path or joblib.Memory, optional
        Where to cache results. They are found by the pictures' contents, so are never stale.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    weights_ : ndarray of float32, shape (vocab_size,)
        The mixture's weights.
    means_, variances_ : ndarray of float32, shape (vocab_size, d)
        Its means and diagonal covariances.
    n_odd_ : int
        Mirroring negates this many first dimensions; 0 without `fold_mirror`.
    pca_mean_, pca_components_ : ndarray of float32, or None without PCA
        Descriptors become ``(x - pca_mean_) @ pca_components_.T``.
    whitening_ : ndarray of float32, or None without `whiten`
        The factor for each component.
    coordinate_scale_ : float
        Positions from -0.5 to 0.5 are multiplied by this; 0 without `coordinates`.
    cue_means_, cue_scales_ : ndarray of float32, or None without `cue_weight`
        Cues become ``(cue - cue_means_) * cue_scales_``.
    n_features_in_ : int
        The descriptors' width.
    nuisance_, append_nuisance_ : ndarray of float32, or None
        The removed directions as rows U, for the encoded and for the appended features. Each part
        x of a row becomes ``x - (U @ x) @ U``.
    appearance_ : ndarray of shape (n_measures + 1, n_classes), or None
        Linear discriminants of brightness, colour, sharpness and margins, if the classes need
        them. Their probabilities end each row.
    feature_meaning_, row_settings_ : dict
        The extractor's settings and the encoder's own, which `transform` holds them to.

    References
    ----------
    F. Perronnin, J. Sánchez and T. Mensink, "Improving the Fisher kernel for large-scale image
    classification", ECCV 2010.

    Examples
    --------
    >>> from skimage.data import camera, coffee
    >>> from scenebow import DenseSIFTExtractor, FisherVectorEncoder
    >>> records = DenseSIFTExtractor(root=True).transform([camera(), coffee()])
    >>> encoder = FisherVectorEncoder(vocab_size=8, pca_components=32, random_state=0)
    >>> encoder.fit_transform(records).shape
    (2, 512)
    """

    _samples_per_word = 300
    _least_quota = 250
    _added_in_format_2: ClassVar = ResidualEncoder._added_in_format_2 | {
        "fold_mirror": False,
        "min_posterior": 1e-4,
    }
    _added_in_format_3: ClassVar = {"shrinkage": 0}
    _fitted_in_format_2: ClassVar = ResidualEncoder._fitted_in_format_2 | {"n_odd_": 0}

    fold_mirror: bool = False
    min_posterior: float = 1e-4
    shrinkage: float = 0

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("fold_mirror", self.fold_mirror)
        valid = is_number(self.min_posterior) and 0 < self.min_posterior <= 1
        require(valid, "min_posterior", "above 0 and at most 1", self.min_posterior)
        valid = is_number(self.shrinkage) and self.shrinkage >= 0
        require(valid, "shrinkage", "a number of at least 0", self.shrinkage)

    def _requirements(self, width: int | None) -> Requirements:
        return super()._requirements(width)._replace(mirror_order=bool(self.fold_mirror))

    def _learn(self, sample: Sample, seed: int) -> dict[str, Any]:
        fitted, points, width = self._learn_points(sample, fold=bool(self.fold_mirror))
        n_odd, one_sided = fitted.setdefault("n_odd_", 0), points[:, :width].copy()
        if n_odd:  # k-means must find one of each pair, so mirror all points into one half-space
            widest = one_sided[:, :n_odd].var(axis=0).argmax()
            one_sided[one_sided[:, widest] < 0, :n_odd] *= -1
        centres = self._learn_centres(one_sided, seed)
        title = bar_title(self.verbose, "Fitting the mixture")
        mixture = fit_mixture(points, centres, n_odd, self.min_posterior, self.n_jobs, title)
        share = float(self.shrinkage / (self.shrinkage + sample.n_pictures))
        mixture = shrink_mixture(*mixture, n_odd, share)
        return fitted | dict(zip(("weights_", "means_", "variances_"), mixture, strict=True))

    def _codebook(self) -> FisherCodebook:
        shape = len(check_learned(self, "weights_", None)), self._checked_point_width()
        check_learned(self, "means_", *shape)
        check_learned(self, "variances_", *shape)
        check_count_up_to("n_odd_", self.n_odd_, shape[1], least=0)
        return FisherCodebook(self)

    def _region_length(self) -> int:
        return 2 * self.means_.size

    def _planned_region_length(self, width: int) -> int:
        return 2 * super()._planned_region_length(width)

    def _region_names(self) -> list[str]:
        return [
            f"{statistic}{gaussian}_{axis}"
            for statistic in ("mean", "deviation")
            for gaussian, axis in np.ndindex(self.means_.shape)
        ]
