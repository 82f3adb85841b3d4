"""An encoder's ``append``: None, one transformer of whole pictures, or a list of them."""

from typing import Any

from .._rows.block import Block
from .._runtime.checks import require
from .whole_picture import PictureTransformer


class Appended:
    """The transformers, each under its prefix among the encoder's parameters."""

    def __init__(self, append: Any) -> None:
        self._append = append
        self.is_list = isinstance(append, list | tuple)
        self.by_name: dict[str, PictureTransformer] = {} if append is None else {"append": append}
        if self.is_list:
            self.by_name = {f"append__{index}": each for index, each in enumerate(append)}

    def check(self) -> None:
        """Refuse anything else."""
        valid = all(isinstance(each, PictureTransformer) for each in self.by_name.values())
        expected = "None, a colour, tiny-image or network transformer, or a list of those"
        require(valid, "append", expected, self._append)

    def listed_params(self) -> dict[str, Any]:
        """The parameters of those in a list, where scikit-learn does not look."""
        return {
            f"{prefix}__{name}": value
            for prefix, each in self.by_name.items()
            if self.is_list and isinstance(each, PictureTransformer)
            for name, value in each.get_params().items()
        }

    def take_listed_params(self, params: dict[str, Any]) -> None:
        """Set those of `params` that are a list's, and remove them."""
        known = list(self.listed_params())
        for key in [key for key in params if self.is_list and key.startswith("append__")]:
            require(key in known, "a parameter of a list in append", f"one of {known}", key)
            prefix, _, name = key.rpartition("__")
            self.by_name[prefix].set_params(**{name: params.pop(key)})

    def blocks(self) -> tuple[list[Block], dict[str, Any]]:
        """Their blocks, and all their settings under the encoder's names for them."""
        blocks = [each._block() for each in self.by_name.values()]
        kinds = " and ".join(type(each).__name__ for each in self.by_name.values())
        settings = {"append": kinds or None}
        for prefix, block in zip(self.by_name, blocks, strict=True):
            settings |= {f"{prefix}__{name}": value for name, value in block.settings.items()}
        return blocks, settings

    def feature_names(self) -> list[str]:
        """In a list, each one's names start with its index, since two may be of one kind."""
        return [
            f"append{index}_{name}" if self.is_list else name
            for index, each in enumerate(self.by_name.values())
            for name in each.get_feature_names_out()
        ]
