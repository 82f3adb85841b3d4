"""The describer that reads a network's feature map."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from .._loops.arrays import Bytes
from .._networks.network import Network
from .._pictures.decoding import Picture
from .._pictures.limits import down_to
from .._pictures.pixels import Shape
from .features import LocalFeatures, as_features, rescaled
from .sizing import Sizing


@dataclass(frozen=True)
class NetworkDescriber:
    """The parameters of `NetworkExtractor`."""

    network: Network
    width: int
    sizing: Sizing

    @property
    def meaning(self) -> dict[str, Any]:
        """The weights count, and not where they are kept or run."""
        return {
            "extractor": "NetworkExtractor",
            "weights_digest": self.network.digest,
            "layer": self.network.layer,
            "size": self.network.size,
            "trim": self.sizing.trim,
        }

    def fingerprint(self) -> str:
        """The network's, and the parameters."""
        return repr((self.network.fingerprint(), self.meaning, self.sizing))

    def least_shape(self, shape: Shape) -> Shape:
        """The network's square."""
        return down_to(self.network.size, shape)

    def describe(self, picture: Picture) -> LocalFeatures:
        """A descriptor for each point of the map."""
        return next(self.finish([self.prepare(picture)]))

    def prepare(self, picture: Picture) -> tuple[Bytes, Shape]:
        """The network's input, and the picture's shape."""
        return self.network.prepare(picture.pixels), picture.shape

    def finish(self, prepared: list[tuple[Bytes, Shape]]) -> Iterator[LocalFeatures]:
        """The features of a batch of pictures."""
        grids = self.network.run([square for square, _ in prepared])
        for grid, (_, shape) in zip(grids, prepared, strict=True):
            yield replace(rescaled(as_features(grid), shape), meaning=self.meaning)
