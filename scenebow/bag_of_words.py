"""Histograms of nearest visual words."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from ._codebooks.histogram import HistogramCodebook
from ._codebooks.kmeans import fit_centres
from ._extraction.features import LARGEST_VALUE
from ._rows.caching import PictureCache
from ._runtime.checks import check_choice, check_learned, is_filled_sequence, is_number, require
from ._runtime.progress import bar_title
from ._transformers.encoder import Encoder
from ._transformers.sampling import Sample, Sampler


@dataclass(eq=False, repr=False)
class BagOfWordsEncoder(Encoder):
    """Count how many of a picture's descriptors lie nearest to each visual word.

    The words are mini-batch k-means centres of descriptors from the training pictures. Words
    learned from uint8 descriptors are rounded to whole numbers, which makes the search exact,
    the same on every CPU, and several times as fast.

    Parameters
    ----------
    vocab_size : int, default=400
        Number of words.
    samples_per_image : int, "auto" or None, default="auto"
        How many descriptors each training picture gives to the codebook; None takes all.
        ``"auto"`` draws a total that follows `vocab_size`, up to 250,000, from random pictures.
    norm : {"hellinger", "l1", "l2", None}, default="hellinger"
        How to scale each whole row. ``"hellinger"`` is the square root of ``"l1"``, and suits
        linear classifiers best; None gives counts.
    vocabulary : array of shape (n_words, d), optional
        Use these words as they are. `fit` then reads no picture, and `vocab_size` is ignored.
    pyramid : sequence of (rows, columns), default=((1, 1),)
        Grids whose regions are each encoded; ``((1, 1), (2, 2), (4, 4))`` is the classic pyramid.
    pyramid_weights : sequence of float, optional
        A factor for each grid's counts, applied before `norm`. By default all count alike; the
        classic pyramid has ``(0.25, 0.25, 0.5)``.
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
    vocabulary_ : ndarray of float32, shape (n_words, d)
        The words.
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
    G. Csurka et al., "Visual categorization with bags of keypoints", ECCV workshop 2004.

    S. Lazebnik, C. Schmid and J. Ponce, "Beyond bags of features", CVPR 2006.

    Examples
    --------
    >>> from skimage.data import camera, coffee
    >>> from scenebow import BagOfWordsEncoder, DenseSIFTExtractor
    >>> records = DenseSIFTExtractor().transform([camera(), coffee()])
    >>> BagOfWordsEncoder(vocab_size=50, random_state=0).fit_transform(records).shape
    (2, 50)
    """

    _samples_per_word = 100
    _added_in_format_2: ClassVar = Encoder._added_in_format_2 | {"pyramid_weights": None}

    vocab_size: int = 400
    samples_per_image: int | str | None = "auto"
    norm: str | None = "hellinger"
    random_state: Any = None
    n_jobs: int | None = None
    _: KW_ONLY
    vocabulary: Any = None
    pyramid: Sequence[tuple[int, int]] = ((1, 1),)
    pyramid_weights: Sequence[float] | None = None
    scale_groups: int = 1
    append: Any = None
    nuisance: int = 0
    memory: Any = None
    verbose: bool = False

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("norm", self.norm, "hellinger", "l1", "l2", None)
        if (weights := self.pyramid_weights) is not None:
            valid = is_filled_sequence(weights) and len(weights) == len(self.pyramid)
            valid = valid and all(is_number(weight) and 0 < weight < 1e9 for weight in weights)
            require(valid, "pyramid_weights", "a positive number for each grid of pyramid", weights)

    def _fitted_attributes(self, sampler: Sampler, cache: PictureCache) -> dict[str, Any]:
        if self.vocabulary is None:
            return super()._fitted_attributes(sampler, cache)
        try:
            words = np.array(self.vocabulary, np.float32, order="C")
        except TypeError, ValueError:
            words = np.empty(0, np.float32)
        valid = words.ndim == 2 and words.size > 0 and bool(abs(words).max() < LARGEST_VALUE)
        require(valid, "vocabulary", "an (n_words, d) array of finite numbers", self.vocabulary)
        width = sampler.requirements.width or words.shape[1]
        require(width == words.shape[1], "vocabulary", f"of shape (n_words, {width})", words.shape)
        return {"n_features_in_": width, "vocabulary_": words}

    def _learn(self, sample: Sample, seed: int) -> dict[str, Any]:
        title = bar_title(self.verbose, "Clustering")
        words = fit_centres(sample.descriptors, int(self.vocab_size), seed, self.n_jobs, title)
        return {"vocabulary_": words.round() if sample.descriptors.dtype == np.uint8 else words}

    def _codebook(self) -> HistogramCodebook:
        check_learned(self, "vocabulary_", None, self.n_features_in_)
        return HistogramCodebook(self)

    def _region_length(self) -> int:
        return len(self.vocabulary_)

    def _planned_region_length(self, width: int) -> int:
        return int(self.vocab_size) if self.vocabulary is None else 0  # those are checked later

    def _region_names(self) -> list[str]:
        return [f"word{word}" for word in range(len(self.vocabulary_))]
