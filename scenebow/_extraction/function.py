"""The describer that calls a user's function."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from .._loops.arrays import Floats
from .._pictures.decoding import Picture
from .._pictures.limits import in_full
from .._pictures.pixels import Shape, resized_grey, resized_rgb
from .._runtime.settings import plain
from .features import LocalFeatures, as_features, rescaled, standard_features
from .sizing import Sizing


@dataclass(frozen=True)
class FunctionDescriber:
    """The parameters of `FunctionExtractor`."""

    function: Callable[[Floats], Any]
    color: bool
    sizing: Sizing
    cache_key: str | None

    @property
    def width(self) -> None:
        """Only a call can tell."""
        return None

    @cached_property
    def meaning(self) -> dict[str, Any]:
        """Of the function, only its name, a partial's arguments and the key can be compared."""
        positional, keywords = self._arguments()
        keywords.pop("step", None)  # as for SIFT, it says only how much of a picture to describe
        scalars = [
            f"{k}={v!r}" for k, v in keywords.items() if isinstance(v, int | float | str | None)
        ]
        meaning = {
            "extractor": "FunctionExtractor",
            "function": self._name() + (f"({', '.join(scalars)})" if scalars else ""),
            "arguments": plain([positional, keywords]),
            "color": self.color,
            **self.sizing.meaning,
        }
        return meaning if self.cache_key is None else meaning | {"cache_key": self.cache_key}

    def fingerprint(self) -> str:
        """The user's key stands for the function's code."""
        if self.cache_key is None:
            raise ValueError(
                "memory= needs FunctionExtractor(cache_key=...), since nothing can tell when a "
                "function has changed. Give any text, and change it whenever the function does."
            )
        return repr((self.meaning, plain(self._arguments()[1].get("step")), self.sizing))

    def least_shape(self, shape: Shape) -> Shape:
        """The working shape."""
        return in_full(self.sizing.apply(shape))

    def describe(self, picture: Picture) -> LocalFeatures:
        """Call the function on the working picture, and place its features in the original."""
        working = self.sizing.apply(picture.shape)
        pixels = (resized_rgb if self.color else resized_grey)(picture.pixels, working)
        try:
            returned = self.function(pixels)
        except MemoryError:
            raise
        except Exception as error:  # whatever it is, the caller must learn which picture did it
            raise ValueError(f"{self._name()} raised {type(error).__name__}: {error}") from error
        features = as_features(returned)
        features = standard_features(
            replace(features, shape=working) if features.shape is None else features
        )
        return replace(rescaled(features, picture.shape), meaning=self.meaning)

    def _name(self) -> str:
        function = getattr(self.function, "func", self.function)  # of a functools.partial
        return getattr(function, "__name__", type(function).__name__)

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        bound = self.function if isinstance(self.function, partial) else partial(self.function)
        return bound.args, dict(sorted(bound.keywords.items()))
