"""A graph's products with weight matrices, in float32 or in int8.

Each token has its own scale or a constant one, so no picture's row depends on its batch.
"""

import numpy as np

from ..._loops.arrays import Array, Floats
from .graph import Graph

GREY = 128  # is subtracted from pixels, and is the zero of signed values in uint8
_NORMAL_RANGE = 4.5  # standard deviations that a byte covers, to each side
_LEAST_GELU = -0.17
_GELU_ZERO = 16  # leaves most of a byte for GELU's long positive tail
_TINY = np.float32(1e-20)


class FloatProducts:
    """Weights have a row for each input, and tokens are rows too."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def of_pixels(self, pixels: str, weights: Floats) -> str:
        """The product with uint8 `pixels` less `GREY`."""
        floats = self.graph("Cast", pixels, to=1)  # ONNX's number for float32
        return self.graph("MatMul", self.graph("Sub", floats, np.float32(GREY)), weights)

    def of_normalized(self, tokens: str, *layers: tuple[Floats, Floats]) -> list[str]:
        """The product with each layer's weights, plus its bias, for standard normal `tokens`."""
        return [self.graph("Add", self.graph("MatMul", tokens, w), bias) for w, bias in layers]

    def of_any(self, tokens: str, weights: Floats, is_gelu: bool = False) -> str:
        """The product with a matrix of `tokens` of any range; if `is_gelu`, from −0.17 up."""
        return self.graph("MatMul", tokens, weights)


class Int8Products(FloatProducts):
    """The same products, of uint8 tokens and int8 weights."""

    def of_pixels(self, pixels: str, weights: Floats) -> str:
        # These weights nearly cancel on smooth patches, so a second product adds what is lost.
        rounded, scales = quantize_weights(weights)
        parts = weights, weights - rounded.astype(np.float32) * scales
        return self.graph("Add", *(self._product(pixels, GREY, 1, part) for part in parts))

    def of_normalized(self, tokens: str, *layers: tuple[Floats, Floats]) -> list[str]:
        scale = _NORMAL_RANGE / (255 - GREY)
        rounded = self.graph("QuantizeLinear", tokens, np.float32(scale), np.uint8(GREY))
        return [self._product(rounded, GREY, scale, weights, bias) for weights, bias in layers]

    def of_any(self, tokens: str, weights: Floats, is_gelu: bool = False) -> str:
        graph = self.graph
        zero, least_scale = (_GELU_ZERO, -_LEAST_GELU / _GELU_ZERO) if is_gelu else (GREY, _TINY)
        sizes = tokens if is_gelu else graph("Abs", tokens)
        largest = graph("ReduceMax", sizes, axes=[1], keepdims=0)
        scales = graph(
            "Max", graph("Div", largest, np.float32(255 - zero)), np.float32(least_scale)
        )
        zeros = graph("Expand", np.uint8(zero), graph("Shape", scales))
        rounded = graph("QuantizeLinear", tokens, scales, zeros, axis=0)
        return graph("Mul", self._product(rounded, zero, 1, weights), graph.reshape(scales, -1, 1))

    def _product(self, tokens: str, zero: int, scale: float, weights: Floats, *bias: Floats) -> str:
        rounded, scales = quantize_weights(weights)
        inputs = tokens, rounded, np.float32(scale), scales, np.uint8(zero), "", *bias
        return self.graph("com.microsoft.MatMulIntegerToFloat", *inputs)


def quantize_weights(weights: Floats) -> tuple[Array, Floats]:
    """int8 weights and a scale for each column, such that no product with bytes can saturate.

    Without VNNI, x86 adds the products of rows 2i and 2i + 1 in 16 bits. That is exact as long as
    those two weights, and their sum, lie within ±128. Rounding adds at most 1 to the sum.
    """
    pair_sums = weights[:-1:2] + weights[1::2]
    largest = np.maximum(abs(weights).max(axis=0), abs(pair_sums).max(axis=0))
    scales = largest.clip(_TINY) / np.float32(127)
    return np.rint(weights / scales).astype(np.int8), scales
