"""The base of the encoders: sample, learn a codebook, and pool each picture's statistics."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import block_diag
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._codebooks.codebook import Codebook
from .._codebooks.pyramid import Pyramid, check_pyramid, make_pyramid
from .._extraction.items import Item, common_meaning, common_width, digest_item, iter_items
from .._loops.arrays import Floats, Indices
from .._pictures.collection import Items
from .._rows.appearance import AppearanceBlock
from .._rows.block import Block, CodebookBlock
from .._rows.caching import Key, PictureCache
from .._rows.nuisance import MOST_DIRECTIONS, count_shifts, learn_nuisance
from .._rows.plan import Plan, Rows
from .._rows.requirements import Requirements
from .._runtime.cache import setting_key
from .._runtime.checks import (
    check_count,
    check_count_up_to,
    check_intact,
    check_learned,
    check_seed,
    is_count,
)
from .._runtime.cluster import Partitions, on_client
from .._runtime.estimator import restored_on_failure
from .._runtime.labels import find_missing
from .._runtime.memory import check_room
from .._runtime.progress import bar_title
from .._runtime.settings import check_as_fitted, settings_of
from .._runtime.threads import single_threaded_blas
from .appended import Appended
from .base import RowTransformer
from .sampling import Sample, Sampler, auto_total

# Each encoder's codebook and its digest, with the bytes that they came from. Laying one out takes
# as long as encoding a picture, and it is particular to the CPU, so it is kept but never pickled.
_LAID_OUT: WeakKeyDictionary[Any, tuple[list[bytes], Codebook, str]] = WeakKeyDictionary()
_OUTSIDE_CODEBOOK = ("nuisance_", "append_nuisance_", "appearance_", "row_settings_")
# Only rows depend on these, so a search over them reuses the cached codebook.
_POOLING_PARAMS = {
    *("norm", "power", "block_norm", "nuisance"),
    *("pyramid", "pyramid_weights", "scale_groups"),
}


class Encoder(RowTransformer):
    """A subclass says how to learn from a sample, and which codebook uses what it learned."""

    _digest = staticmethod(digest_item)
    _iter_items = staticmethod(iter_items)
    _samples_per_word: int  # for samples_per_image="auto"
    _least_quota = 100  # decoding a picture for fewer descriptors would be wasteful
    _added_in_format_2: ClassVar = {"nuisance": 0}
    _fitted_in_format_2: ClassVar[dict[str, Any]] = {}

    @abstractmethod
    def _learn(self, sample: Sample, seed: int) -> dict[str, Any]:
        """Return the fitted attributes."""

    @abstractmethod
    def _codebook(self) -> Codebook:
        """Check the fitted attributes, and lay them out for encoding."""

    @abstractmethod
    def _region_length(self) -> int:
        """The number of features in one region."""

    @abstractmethod
    def _planned_region_length(self, width: int) -> int:
        """The same before fitting, as far as it can be told without describing a picture."""

    @abstractmethod
    def _region_names(self) -> list[str]:
        """Name the features of one region."""

    def _check_params(self) -> None:
        super()._check_params()
        check_count("vocab_size", self.vocab_size)
        check_count("samples_per_image", self.samples_per_image, "auto", None)
        check_count_up_to("nuisance", self.nuisance, MOST_DIRECTIONS, least=0)
        check_seed(self.random_state)
        check_pyramid(self.pyramid, self.scale_groups)
        Appended(self.append).check()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters, as in scikit-learn.

        Parameters
        ----------
        deep : bool, default=True
            Include the appended transformers': ``append__weight``, or ``append__0__weight`` for
            the first of a list.

        Returns
        -------
        dict
            The parameters by name.
        """
        return super().get_params(deep) | (Appended(self.append).listed_params() if deep else {})

    def set_params(self, **params: Any) -> Self:
        """Set any of the parameters that `get_params` names, and return the encoder."""
        Appended(params.get("append", self.append)).take_listed_params(params)
        return super().set_params(**params)

    def _pyramid(self) -> Pyramid:
        return make_pyramid(self.pyramid, self.scale_groups)

    def fit(self, X: Iterable[Item], y: Any = None) -> Self:
        """Learn the codebook from a sample of these pictures' descriptors.

        Parameters
        ----------
        X : sequence of records, LocalFeatures, (rows, columns, d) grids or (n, d) arrays
            One item for each training picture.
        y : array-like of shape (n_pictures,), optional
            The labels. Only `nuisance` uses them, to keep what tells the classes apart.

        Returns
        -------
        self
            The fitted encoder.
        """
        with restored_on_failure(self):
            self._fit(X, y, will_encode=False)
        return self

    def fit_transform(self, X: Iterable[Item], y: Any = None) -> Floats:
        """Learn the codebook, and encode the same pictures.

        Parameters
        ----------
        X : sequence of records, LocalFeatures, (rows, columns, d) grids or (n, d) arrays
            One item for each training picture.
        y : array-like of shape (n_pictures,), optional
            The labels. Only `nuisance` uses them, to keep what tells the classes apart.

        Returns
        -------
        ndarray of float32, shape (n_pictures, n_features)
            The same as `fit` and then `transform` give.
        """
        with restored_on_failure(self):
            items, cache, made = self._fit(X, y, will_encode=True)
            return self._all_rows(self._plan(), items, cache, made)

    def transform(self, X: Iterable[Item]) -> Floats:
        """Encode each picture.

        Parameters
        ----------
        X : sequence of records, LocalFeatures, (rows, columns, d) grids or (n, d) arrays
            One item for each picture.

        Returns
        -------
        ndarray of float32, shape (n_pictures, n_features)
            One row for each picture: the pyramid's regions in order, then any appended features.
            A Dask bag gives a lazy Dask array.
        """
        return self._transform(X)

    def _check_items(self, items: Items) -> None:
        common_meaning(items, self.feature_meaning_)
        common_width(items, self.n_features_in_)

    def _settings(self) -> dict[str, Any]:
        return settings_of(self, "append", "vocabulary")  # given words are copied to vocabulary_

    def _planned_width(self, descriptor_width: int | None) -> int:
        length = self._pyramid().n_regions * self._planned_region_length(descriptor_width or 1)
        return length + sum(block.width for block in Appended(self.append).blocks()[0])

    def _plan(self) -> Plan:
        check_is_fitted(self)
        self._check_params()
        settings, (appended, their_settings) = self._settings(), Appended(self.append).blocks()
        check_as_fitted("encoder", settings | their_settings, self.row_settings_)
        if self.append_nuisance_ is not None:
            check_learned(self, "append_nuisance_", None, sum(block.width for block in appended))
            for index, columns in enumerate(Plan(tuple(appended)).columns):
                own = self.append_nuisance_[self.append_nuisance_[:, columns].any(axis=1), columns]
                appended[index] = replace(appended[index], directions=own if len(own) else None)
        if self.appearance_ is not None:
            appended.append(AppearanceBlock.of(self.appearance_))
        return Plan((self._codebook_block(settings), *appended))

    def _codebook_block(self, settings: dict[str, Any]) -> Block:
        learned = (n for n in sorted(vars(self)) if n[-1] == "_" and n not in _OUTSIDE_CODEBOOK)
        source = [setting_key(name, getattr(self, name)) for name in learned]
        source.append(setting_key(type(self).__name__, settings))
        kept = _LAID_OUT.get(self)
        if kept is None or kept[0] != source:
            check_intact("n_features_in_", is_count(self.n_features_in_))
            digest = hashlib.sha256(b"".join(source)).hexdigest()
            kept = _LAID_OUT[self] = source, self._codebook(), digest
        return CodebookBlock(
            width=self._pyramid().n_regions * self._region_length(),
            settings=settings,
            fingerprint=kept[2],
            directions=self.nuisance_,
            codebook=kept[1],
            requirements=self._requirements(self.n_features_in_),
        )

    def _fit(
        self, X: Iterable[Item], y: Any, will_encode: bool
    ) -> tuple[Items, PictureCache, Rows | None]:
        """Return the items, since `X` may be a generator; their cache; and any rows made so far."""
        self._check_params()
        self._resume_caching()
        appended, their_settings = Appended(self.append).blocks()
        items = at_hand = self._list_items(X)
        if isinstance(items, Partitions):  # the workers check the others, and keep the rows
            at_hand, will_encode = [items[0]], False
        meaning, width = common_meaning(at_hand), common_width(at_hand)
        # Each shift is held three times: as the clean row, the copy's row and their difference.
        n_shifts = min(count_shifts(self.nuisance), 9 * len(items)) if self.nuisance else 0
        if will_encode:
            check_room(len(items), self._planned_width(width), 3 * n_shifts)
        cache = self._open_cache(items)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        min_side = max((block.min_side for block in appended), default=0)
        title = bar_title(self.verbose, "Sampling")
        sampler = Sampler(items, self._requirements(width), min_side, seed, self.n_jobs, title)
        self.__dict__.update(self._fitted_attributes(sampler, cache))
        self.feature_meaning_, self.row_settings_ = meaning, self._settings() | their_settings
        self.nuisance_ = self.append_nuisance_ = self.appearance_ = made = None
        if self.nuisance:
            labels = _class_indices(on_client(y), len(items))
            made = self._fit_nuisance(items, labels, seed, cache, will_encode)
        return items, cache, made

    def _fit_nuisance(
        self,
        items: Items,
        labels: Indices | None,
        seed: int,
        cache: PictureCache,
        will_encode: bool,
    ) -> Rows | None:
        """Set the directions. Unless they were cached, the rows that are wanted come with them."""
        plan, made = self._plan().unweighted(), None
        key = partial(self._seeded_key, lambda: (plan.key(), setting_key("y", labels)), seed)
        learned = cache.load(key)
        if learned is None:
            made = Rows.empty(len(items), plan.width) if will_encode else None
            options = int(self.nuisance), seed, self.n_jobs, self.verbose, made
            blocks = learn_nuisance(plan, items, labels, *options).blocks
            learned = [block.directions for block in blocks[: len(plan.blocks)]] + [None]
            if isinstance(blocks[-1], AppearanceBlock):
                made, learned[-1] = None, blocks[-1].discriminants
            cache.store(key, learned)
        self.nuisance_, *others, self.appearance_ = learned
        if any(found is not None for found in others):
            pairs = zip(others, plan.blocks[1:], strict=True)
            padded = (np.empty((0, b.width), np.float32) if d is None else d for d, b in pairs)
            self.append_nuisance_ = block_diag(*padded)
        return made

    def _fitted_attributes(self, sampler: Sampler, cache: PictureCache) -> dict[str, Any]:
        settings = {k: value for k, value in self._settings().items() if k not in _POOLING_PARAMS}
        key = partial(self._seeded_key, partial(repr, (settings, sampler.min_side)), sampler.seed)
        return cache.fetch(key, partial(self._sample_and_learn, sampler))

    def _seeded_key(self, key: Key, seed: int) -> Any:
        drawn = None if self.random_state is None else seed  # so that None reuses the first draw
        return f"{type(self).__module__}.{type(self).__qualname__}", key(), drawn

    def _sample_and_learn(self, sampler: Sampler) -> dict[str, Any]:
        if self.samples_per_image != "auto":
            sample = sampler.from_each(self.samples_per_image)
        else:
            total = auto_total(int(self.vocab_size), self._samples_per_word)
            sample = sampler.in_total(total, int(self.vocab_size), self._least_quota)
        if len(sample.descriptors) < self.vocab_size:
            raise ValueError(
                f"The sample has {len(sample.descriptors)} descriptors from {len(sampler.items)} "
                f"pictures, fewer than the vocab_size={self.vocab_size} words to learn. Lower "
                "vocab_size, or give more: more or larger pictures, a smaller step, or more "
                "samples_per_image."
            )
        with single_threaded_blas():
            return {
                "n_features_in_": sample.descriptors.shape[1],
                **self._learn(sample, sampler.seed),
            }

    def _requirements(self, width: int | None) -> Requirements:
        return Requirements(
            width,
            positions_for="pyramid" if self._pyramid().grids != ((1, 1),) else None,
            picture_for="append" if self.append else "nuisance" if self.nuisance else None,
            n_scales=int(self.scale_groups),
        )

    def _from_format_1(self, state: dict[str, Any]) -> dict[str, Any]:
        if "n_features_in_" in state:  # fitted, and with no record of the settings
            state |= {"feature_meaning_": {}, "row_settings_": {}}
            state |= {"nuisance_": None, "append_nuisance_": None} | self._fitted_in_format_2
        return super()._from_format_1(state)

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        fitted = {"appearance_": None} if "n_features_in_" in state else {}
        return super()._from_format_2(state | fitted)

    def _feature_names(self) -> list[str]:
        check_is_fitted(self)
        prefixes, names = self._pyramid().prefixes(), self._region_names()
        encoded = [prefix + name for prefix in prefixes for name in names]
        n_classes = 0 if self.appearance_ is None else self.appearance_.shape[1]
        restored = [f"appearance{index}" for index in range(n_classes)]
        return encoded + Appended(self.append).feature_names() + restored


def _class_indices(y: Any, count: int) -> Indices | None:
    """None for no labels, or for tags. A picture whose label is None or NaN has -1."""
    labels = np.asarray(y, dtype=object)
    if labels.shape not in ((count,), (count, 1)):
        return None
    indices, is_known = np.full(count, -1), ~find_missing(labels.ravel())
    names = [str(label) for label in labels.flat[is_known]]
    indices[is_known] = np.unique(names, return_inverse=True)[1]
    return indices if names else None
