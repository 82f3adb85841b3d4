"""The base of transformers that make a row straight from a picture's pixels."""

from abc import abstractmethod
from collections.abc import Iterable

from .._loops.arrays import Floats
from .._pictures.collection import iter_sources
from .._pictures.sources import PictureLike, digest_source
from .._rows.block import Block
from .._rows.plan import Plan
from .._runtime.estimator import StatelessStep
from .._runtime.settings import check_as_fitted
from .base import RowTransformer


class PictureTransformer(RowTransformer, StatelessStep):
    """Learns nothing. It stands alone, or in an encoder's ``append``."""

    _digest = staticmethod(digest_source)
    _iter_items = staticmethod(iter_sources)

    @abstractmethod
    def _block(self) -> Block:
        """Check the parameters, and return the block that they stand for."""

    def _fit_settings(self) -> None:
        self.row_settings_ = self._block().settings  # so that `transform` can refuse others
        self._resume_caching()

    def transform(self, X: Iterable[PictureLike]) -> Floats:
        """Describe each picture.

        Parameters
        ----------
        X : sequence of paths, binary files, Pillow images or arrays
            Pictures, of any sizes.

        Returns
        -------
        ndarray of float32, shape (n_pictures, n_features)
            One row for each picture. A Dask bag gives a lazy Dask array.
        """
        return self._transform(X)

    def _planned_width(self, descriptor_width: int | None) -> int:
        return self._block().width

    def _plan(self) -> Plan:
        block = self._block()
        check_as_fitted("transformer", block.settings, getattr(self, "row_settings_", {}))
        return Plan((block,))
