"""What the displays share."""

from typing import Any

from .._runtime.extras import import_extra
from .._transformers.patches import EncodingSteps


def axes(ax: Any, width: float, height: float) -> Any:
    """The given axes, or those of a new figure of this many inches."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot")
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def literal(text: Any, longest: int = 60) -> str:
    """A user's text on one line that leaves room for the figure, with no $ read as mathematics."""
    line = " ".join(str(text).split())
    if len(line) > longest:  # names often differ only at their ends
        line = f"{line[: longest // 2]}…{line[1 - longest // 2 :]}"
    return line.replace("$", r"\$")


def steps_to_show(model: Any) -> EncodingSteps:
    """A fitted pipeline's extractor and encoder."""
    import_extra("matplotlib")  # before the long work
    return EncodingSteps(model)
