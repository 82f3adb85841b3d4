"""A fitted model, taken apart at the step that turns pictures into rows."""

from collections.abc import Callable, Iterator, Sized
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

from sklearn.preprocessing import FunctionTransformer

from .._extraction.extractor import Extractor
from .._extraction.items import check_meaning
from .._extraction.record import FeatureRecord
from .._pictures.collection import in_chunks, iter_sources, may_reuse_buffers
from .._pictures.errors import name_of
from .._rows.plan import Plan, Row, Rows
from .._runtime.cluster import is_bag, map_chunks
from .._runtime.pipelines import is_custom
from .._runtime.progress import bar_title, with_progress
from .base import RowTransformer, rows_per_part, warn_of_blanks


class Stages(NamedTuple):
    """`rows` is None unless the model starts with scenebow's own, unchanged steps."""

    extractor: Extractor | None
    rows: RowTransformer | None
    transformers: list[Any]
    last: Any

    @classmethod
    def of(cls, steps: list[Any]) -> Self:
        """From what `steps_of` gives."""
        *steps, last = steps or [None]
        first = int(bool(steps) and isinstance(steps[0], Extractor))
        rows, *after = steps[first:] or [None]
        is_ours = isinstance(rows, RowTransformer) and not any(map(is_custom, steps[: first + 1]))
        # A step that was fitted on a table expects one.
        if not is_ours or hasattr([*after, last][0], "feature_names_in_"):
            return cls(None, None, steps, last)
        return cls(steps[0] if first else None, rows, after, last)

    @property
    def can_stream(self) -> bool:
        """Whether parts are sure to give what the whole gives. Custom code may mix the rows."""
        held = (value for step in self.transformers for value in _with_inner_steps(step))
        is_unknown = any(is_custom(step) or isinstance(step, FunctionTransformer) for step in held)
        return self.rows is not None and not is_unknown

    def start(self) -> tuple[Plan, Callable[[Any], Any]]:
        """Check the steps. Return the plan, and a function from a source to the plan's item."""
        assert self.rows is not None
        plan = self.rows._plan()
        if self.extractor is None:
            return plan, lambda source: source
        describer = self.extractor._describer()
        check_meaning(describer.meaning, getattr(self.rows, "feature_meaning_", {}))
        return plan, partial(FeatureRecord, settings=describer)

    def transformed(self, rows: Any) -> Any:
        """What the last step gets for these rows."""
        for transformer in self.transformers:
            rows = transformer.transform(rows)
        return rows

    def ask(self, method: str, X: Any) -> list[Any]:
        """The last step's answers for each of the `parts`. For a Dask bag, workers give them."""
        if not is_bag(X):
            return [getattr(self.last, method)(part) for part in self.parts(X)]
        rows = self._all_rows(X)
        after_rows = self._replace(extractor=None, rows=None)
        return map_chunks(partial(after_rows._answer, method), rows)

    def _all_rows(self, X: Any) -> Any:
        for step in filter(None, (self.extractor, self.rows)):
            X = step.transform(X)
        return X

    def _answer(self, method: str, rows: Any) -> Any:
        return getattr(self.last, method)(self.transformed(rows))

    def parts(self, X: Any) -> Iterator[Any]:
        """What the last step gets for these pictures: in small parts, if the model `can_stream`."""
        if self.rows is None or not self.can_stream:
            yield self.transformed(self._all_rows(X))
            return
        transformer, (plan, as_item), blank = self.rows, self.start(), {}
        items = map(as_item, iter_sources(X)) if self.extractor else transformer._iter_items(X)

        def each_row() -> Iterator[Row]:
            for chunk in in_chunks(items) if may_reuse_buffers(X) else [dict(enumerate(items))]:
                transformer._check_items(chunk)
                for index, row in zip(chunk, transformer._iter_rows(plan, chunk), strict=True):
                    if row.is_blank:
                        blank[index] = name_of(chunk[index])
                    yield row

        total = len(X) if isinstance(X, Sized) else None
        rows = with_progress(
            each_row(), total, bar_title(transformer.verbose, "Encoding"), " pictures"
        )
        size = min(rows_per_part(plan), total or rows_per_part(plan))
        while len(part := Rows.collect(islice(rows, size), size, plan.width).values):
            yield self.transformed(part)
        warn_of_blanks(blank, total)


def _with_inner_steps(step: Any) -> list[Any]:
    return [step] if is_custom(step) else [step, *step.get_params().values()]
