"""Which part of a picture is described, and at what size."""

import math
from typing import Any, NamedTuple

from .._pictures.pixels import Shape
from .._runtime.checks import check_count, check_flag


class Sizing(NamedTuple):
    """An extractor's ``max_side``, ``working_size`` and ``trim``."""

    max_side: int | None = None
    working_size: int | None = None
    trim: bool = False
    as_format_2: bool = False  # of an extractor that was stored then, and so trims less

    @classmethod
    def checked(cls, max_side: Any, working_size: Any, trim: Any, as_format_2: bool) -> Sizing:
        """Check the values that a user gave."""
        check_count("max_side", max_side, None)
        check_count("working_size", working_size, None)
        check_flag("trim", trim)
        sides = max_side and int(max_side), working_size and int(working_size)
        return cls(*sides, bool(trim), as_format_2)

    @property
    def meaning(self) -> dict[str, Any]:
        """The settings that change what a descriptor means."""
        return {"working_size": self.working_size, "trim": self.trim}

    def zoom(self, shape: Shape) -> float:
        """What brings a picture to its working size, before any rounding to whole pixels."""
        zoom = self.working_size / math.sqrt(max(math.prod(shape), 1)) if self.working_size else 1
        return min(zoom, self.max_side / max(*shape, 1)) if self.max_side else zoom

    def apply(self, shape: Shape, scale: float = 1) -> Shape:
        """The working shape of a picture, times `scale`."""
        zoom = self.zoom(shape)
        return max(1, round(shape[0] * zoom * scale)), max(1, round(shape[1] * zoom * scale))
