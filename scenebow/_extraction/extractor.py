"""The base of the pipeline steps that turn pictures into lazy records."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin

from .._pictures.collection import bytes_held, iter_sources
from .._pictures.sources import PictureLike
from .._runtime.cluster import Partitions, is_bag
from .._runtime.estimator import StatelessStep
from .record import Describer, FeatureRecord
from .sizing import Sizing


class Extractor(TransformerMixin, StatelessStep, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A subclass turns its parameters into a describer."""

    _as_format_2 = False  # see _pictures/format2.py

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **options)  # records fit no table

    @abstractmethod
    def _describer(self) -> Describer:
        """Check the parameters, and return what describes with them."""

    def _sizing(self, max_side: Any = None, working_size: Any = None) -> Sizing:
        return Sizing.checked(max_side, working_size, self.trim, self._as_format_2)

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"_as_format_2": True}

    def _check_params(self) -> None:
        self._describer()

    def transform(self, X: Iterable[PictureLike]) -> list[FeatureRecord]:
        """Make a record for each picture.

        Parameters
        ----------
        X : sequence of paths, binary files, Pillow images or arrays
            Pictures, of any sizes.

        Returns
        -------
        list of FeatureRecord
            Under pandas output, pandas input gives a Series instead, which carries the index on
            to the encoder's rows. A Dask bag gives a bag.
        """
        describer = self._describer()
        if is_bag(X):
            return Partitions.of(X, partial(_records, describer), bytes_held).to_bag()
        records = _records(describer, X)
        configured = getattr(self, "_sklearn_output_config", {}).get("transform")
        if hasattr(X, "iloc") and (configured or get_config()["transform_output"]) == "pandas":
            import pandas as pd

            return pd.Series(np.fromiter(records, object), index=X.index)  # type: ignore[attr-defined]
        return records

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept a pipeline's output setting. Records are never put in a table.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            See `transform` for the one effect of ``"pandas"``.

        Returns
        -------
        self
            The extractor.
        """
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # the name that clone copies
        return self


def _records(describer: Describer, X: Any, start: int = 0) -> list[FeatureRecord]:
    return [FeatureRecord(source, describer) for source in iter_sources(X, start)]
