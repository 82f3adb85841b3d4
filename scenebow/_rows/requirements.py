"""What an encoder's settings ask of each picture's features."""

from typing import NamedTuple

from .._extraction.features import LocalFeatures
from .._extraction.items import Input, check_width
from .._runtime.checks import require


class Requirements(NamedTuple):
    """Checked for each picture, since only a call shows what a user's function gives."""

    width: int | None
    positions_for: str | None = None  # what needs them
    picture_for: str | None = None
    n_scales: int = 1
    coordinates: bool = False
    cues: bool = False
    mirror_order: bool = False

    def check_picture(self, given: Input) -> None:
        """Refuse bare features if the picture is needed."""
        if self.picture_for and given.picture is None:
            raise ValueError(f"{self.picture_for} needs the pictures. Pass an extractor's records.")

    def check(self, features: LocalFeatures) -> LocalFeatures:
        """Return the features, or raise an error that says what they lack."""
        if not len(features.descriptors):
            return features
        check_width(features.descriptors.shape[1], self.width, "the encoder was fitted on")
        positions_for = self.positions_for or (self.coordinates and "coordinates=True")
        if positions_for and features.positions is None:
            raise ValueError(
                f"{positions_for} needs the descriptors' positions. Give a (rows, columns, d) "
                "grid, or LocalFeatures(descriptors, positions=..., shape=...)."
            )
        if self.cues and features.cues is None:
            raise ValueError(
                "cue_weight needs cues: give DenseSIFTExtractor or LocalFeatures their cues=."
            )
        if self.mirror_order and features.mirror_order is None:
            raise ValueError(
                "fold_mirror needs to know how descriptors mirror. Give DenseSIFTExtractor's, or "
                "LocalFeatures(mirror_order=...)."
            )
        n_scales = 1 if features.scale_indices is None else features.n_scales
        expected = f"at most the features' number of scales, {n_scales}"
        require(self.n_scales <= n_scales, "scale_groups", expected, self.n_scales)
        return features
