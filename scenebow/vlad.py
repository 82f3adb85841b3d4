"""Vectors of locally aggregated descriptors."""

from typing import Any

import numpy as np

from ._codebooks.residuals import VLADCodebook
from ._runtime.checks import check_learned
from ._transformers.residual_encoder import ResidualEncoder
from ._transformers.sampling import Sample


class VLADEncoder(ResidualEncoder):
    """Sum, for each visual word, how its nearest descriptors differ from it.

    A region has ``vocab_size * d`` features, word by word, where d counts the dimensions after
    PCA, with any coordinates and cues. With ``power=1, block_norm=0`` this is VLFeat's ``vl_vlad``.

    Parameters
    ----------
    vocab_size : int, default=64
        Number of words.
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
    vocabulary_ : ndarray of float32, shape (vocab_size, d)
        The words, which are never rounded.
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
    H. Jégou et al., "Aggregating local descriptors into a compact image representation",
    CVPR 2010.

    Examples
    --------
    >>> from skimage.data import camera, coffee
    >>> from scenebow import DenseSIFTExtractor, VLADEncoder
    >>> records = DenseSIFTExtractor(root=True).transform([camera(), coffee()])
    >>> VLADEncoder(vocab_size=8, pca_components=32, random_state=0).fit_transform(records).shape
    (2, 256)
    """

    _samples_per_word = 150

    def _learn(self, sample: Sample, seed: int) -> dict[str, Any]:
        fitted, points, width = self._learn_points(sample)
        return fitted | {"vocabulary_": self._learn_centres(points[:, :width], seed)}

    def _codebook(self) -> VLADCodebook:
        check_learned(self, "vocabulary_", None, self._checked_point_width())
        return VLADCodebook(self)

    def _region_length(self) -> int:
        return self.vocabulary_.size

    def _region_names(self) -> list[str]:
        return [f"vlad{word}_{axis}" for word, axis in np.ndindex(self.vocabulary_.shape)]
