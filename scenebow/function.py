"""The pipeline step that describes pictures with a user's own function."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._extraction.extractor import Extractor
from ._extraction.function import FunctionDescriber
from ._loops.arrays import Floats
from ._runtime.checks import check_flag, require


@dataclass(eq=False, repr=False)
class FunctionExtractor(Extractor):
    """Describe pictures with any function, lazily.

    As with `DenseSIFTExtractor`, `transform` only makes records. The encoder after it decodes each
    picture and calls the function, on its own threads or processes.

    Parameters
    ----------
    function : callable
        It gets a float32 picture from 0 to 1, as `read_image` gives it, and returns one of:

        - `LocalFeatures`, with positions in the picture that it got;
        - a (rows, columns, d) grid with d over 4, which is taken to cover the picture evenly;
        - an (n, d) array, or None for no descriptors. These have no positions.

        Several threads may call it at once. To pickle the model, define it in a module.
    color : bool, default=False
        Give the function RGB pictures, of shape (h, w, 3), instead of grey ones.
    max_side : int, optional
        First shrink any picture whose longer side exceeds this. JPEGs are decoded at reduced size.
    working_size : int, optional
        First shrink or enlarge every picture to the area of a square with this side, keeping its
        proportions. `max_side` still applies.
    trim : bool, default=False
        First cut off plain margins, such as a frame, a bar or a backdrop. Positions, shapes and
        appended features are then those of what is left.
    cache_key : str, optional
        Stands for the function in an encoder's ``memory``, which needs it: a function's result
        can depend on things that no digest sees. Change it whenever the function changes.

    Examples
    --------
    >>> from functools import partial
    >>> from skimage.data import camera, coffee
    >>> from skimage.feature import daisy
    >>> from scenebow import BagOfWordsEncoder, FunctionExtractor
    >>> extractor = FunctionExtractor(partial(daisy, step=8), working_size=128)
    >>> encoder = BagOfWordsEncoder(10, pyramid=((1, 1), (2, 2)), random_state=0)
    >>> encoder.fit_transform(extractor.transform([camera(), coffee()])).shape
    (2, 50)
    """

    function: Callable[[Floats], Any]
    _: KW_ONLY
    color: bool = False
    max_side: int | None = None
    working_size: int | None = None
    trim: bool = False
    cache_key: str | None = None

    def _describer(self) -> FunctionDescriber:
        require(callable(self.function), "function", "callable", self.function)
        check_flag("color", self.color)
        require(isinstance(self.cache_key, str | None), "cache_key", "text or None", self.cache_key)
        sizing = self._sizing(self.max_side, self.working_size)
        return FunctionDescriber(self.function, bool(self.color), sizing, self.cache_key)

    def _feature_names(self) -> list[str]:
        return ["local_features"]  # only a call can tell what is in a descriptor
