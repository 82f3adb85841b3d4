"""The graph of a DINOv2 or CLIP vision transformer, from its patches to its pooled row.

The residual stream is centred and then rotated, by folding both into the weights that write to it.
A LayerNorm is then a division by the root mean square, and its scale and shift fold into the
weights that read it. The rotation spreads a few huge channels over all, so bytes lose far less.
"""

import math

import numpy as np
from PIL import Image

from ..._loops.arrays import Bytes, Floats
from ..checkpoint import Checkpoint
from ..families import VisionTransformer
from ..weights import Weights
from .graph import INPUT, Graph, Session
from .products import GREY, FloatProducts, Int8Products


class TransformerSession:
    """Gives each picture's class token and mean patch token, after the last LayerNorm."""

    def __init__(self, checkpoint: Checkpoint, model: VisionTransformer, size: int, in_int8: bool):
        if size < model.patch:
            raise ValueError(f"that is less than one patch of {model.patch} pixels.")
        self._patch, self._side = model.patch, size // model.patch
        builder = _Builder(checkpoint, model, self._side, in_int8)
        self._n_prefix, self.n_tokens = builder.n_prefix, builder.n_tokens
        self._session = builder.build()

    def __call__(self, squares: list[Bytes]) -> Floats:
        """A row for each input. Pixels past the last whole patch are left out, as in timm."""
        patch, side = self._patch, self._side
        pixels = np.stack(squares)[:, : side * patch, : side * patch]
        patches = pixels.reshape(-1, side, patch, side, patch * 3).swapaxes(2, 3)
        # A grey patch adds nothing, so one stands in the place of each class and register token.
        widths = (0, 0), (self._n_prefix, 0), (0, 0)
        patches = patches.reshape(len(squares), side * side, -1)
        return self._session(np.pad(patches, widths, constant_values=GREY))


class _Builder:
    def __init__(self, checkpoint: Checkpoint, model: VisionTransformer, side: int, in_int8: bool):
        self.graph, self.model, self.side = Graph(), model, side
        self.products = (Int8Products if in_int8 else FloatProducts)(self.graph)
        self.settings, self.weights = checkpoint.settings, Weights(checkpoint.weights, "numpy")
        self.unread = set(self.weights)
        names = ["cls_token", "reg_token"] if model.has_registers else ["cls_token"]
        self.prefix = np.vstack([self.read(name)[0] for name in names])
        self.n_prefix, self.width = self.prefix.shape
        if self.width != model.width:
            raise ValueError(f"its width is {self.width}, and not {model.width}.")
        self.n_tokens = self.n_prefix + side * side
        normal = np.random.default_rng(0).standard_normal((self.width, self.width))
        self.rotation = np.linalg.qr(normal)[0].astype(np.float32)
        self.to_stream = self.rotation - self.rotation.mean(axis=0)  # centres, and then rotates
        self.ones = np.ones(self.width, np.float32)

    def build(self) -> Session:
        """The whole network. Every weight of a block must be used."""
        stream, epsilon = self.embedding(), self.model.epsilon
        tokens = self.graph("SimplifiedLayerNormalization", stream, self.ones, epsilon=epsilon)
        for index in range(self.model.depth):
            for layer in (self.attention, self.mlp):
                change, bias = layer(tokens, f"blocks.{index}")
                tokens, stream = self.add_and_normalize(stream, change, bias)
        output = self.pooling(tokens)
        layers = ("blocks.", "norm_pre.", "reg_token", "patch_embed.")
        if extra := sorted(name for name in self.unread if name.startswith(layers)):
            raise ValueError(
                f"it has {len(extra)} weights that the model lacks, such as {extra[0]}."
            )
        return self.graph.session(output)

    def read(self, name: str) -> Floats:
        if name not in self.weights:
            raise ValueError(f"it lacks weights, such as {name}.")
        self.unread.discard(name)
        values = self.weights[name].astype(np.float32, copy=False)
        if not np.isfinite(values.sum()):  # rounding to int8 would hide it
            raise ValueError(f"{name} holds NaN or infinity.")
        return values

    def input_layer(self, norm: str, linear: str) -> tuple[Floats, Floats]:
        """The weights and bias of a layer that reads the stream through a LayerNorm."""
        weights = self.read(f"{linear}.weight").T
        bias = self.read(f"{linear}.bias") + self.read(f"{norm}.bias") @ weights
        return (self.rotation.T * self.read(f"{norm}.weight")) @ weights, bias

    def output_layer(self, linear: str, layer_scale: str) -> tuple[Floats, Floats]:
        """The weights and bias of a layer that adds to the stream."""
        scale = self.ones if self.model.is_clip else self.read(f"{layer_scale}.gamma")
        folded = scale[:, None] * self.to_stream
        return self.read(f"{linear}.weight").T @ folded, self.read(f"{linear}.bias") @ folded

    def add_and_normalize(self, stream: str, change: str, bias: Floats) -> list[str]:
        """The normalised sum, and the sum."""
        operator = "com.microsoft.SkipSimplifiedLayerNormalization"
        inputs = change, stream, self.ones, bias
        wanted = [True, False, False, True]
        return self.graph.outputs(wanted, operator, *inputs, epsilon=self.model.epsilon)

    def embedding(self) -> str:
        """The stream before the first block. The pixels' normalisation folds into the weights."""
        graph, is_clip = self.graph, self.model.is_clip
        kernel = self.read("patch_embed.proj.weight").transpose(2, 3, 1, 0)
        mean, std = 255 * np.array([self.settings["mean"], self.settings["std"]], "f4")[..., None]
        weights = (kernel / std).reshape(3 * self.model.patch**2, self.width)
        bias = (kernel * (GREY - mean) / std).sum(axis=(0, 1, 2))
        constants = self.positions()
        constants[: self.n_prefix] += self.prefix
        constants[self.n_prefix :] += bias if is_clip else bias + self.read("patch_embed.proj.bias")
        if not is_clip:
            weights, constants = weights @ self.to_stream, constants @ self.to_stream
        tokens = graph("Add", self.products.of_pixels(INPUT, weights), constants)
        if is_clip:
            tokens = graph("LayerNormalization", tokens, self.ones, epsilon=self.model.epsilon)
            tokens = graph("MatMul", tokens, self.read("norm_pre.weight")[:, None] * self.to_stream)
            tokens = graph("Add", tokens, self.read("norm_pre.bias") @ self.to_stream)
        return graph.reshape(tokens, -1, self.width)

    def positions(self) -> Floats:
        """Each token's position embedding, resampled as in timm: bicubic, with antialiasing."""
        stored = self.read("pos_embed")[0]
        n_first = 0 if self.model.has_registers else 1  # with registers, only patches have one
        side = math.isqrt(len(stored) - n_first)
        identity = Image.fromarray(np.eye(side, dtype=np.float32))
        resampling = np.asarray(identity.resize((side, self.side), Image.Resampling.BICUBIC))
        grid = stored[n_first:].reshape(side, side, self.width)
        grid = np.einsum("ai,bj,ijc->abc", resampling, resampling, grid, optimize=True)
        positions = np.zeros((self.n_tokens, self.width), np.float32)
        positions[:n_first], positions[self.n_prefix :] = stored[:n_first], np.vstack(grid)
        return positions

    def attention(self, tokens: str, block: str) -> tuple[str, Floats]:
        weights, bias = self.input_layer(f"{block}.norm1", f"{block}.attn.qkv")
        by_picture = self.graph.reshape(tokens, -1, self.n_tokens, self.width)
        layers = zip(np.hsplit(weights, 3), np.hsplit(bias, 3), strict=True)
        query_key_value = self.products.of_normalized(by_picture, *layers)
        operator = "com.microsoft.MultiHeadAttention"
        mixed = self.graph(operator, *query_key_value, num_heads=self.model.n_heads)
        weights, bias = self.output_layer(f"{block}.attn.proj", f"{block}.ls1")
        return self.products.of_any(self.graph.reshape(mixed, -1, self.width), weights), bias

    def mlp(self, tokens: str, block: str) -> tuple[str, Floats]:
        graph, activation = self.graph, self.model.activation
        weights, bias = self.input_layer(f"{block}.norm2", f"{block}.mlp.fc1")
        n_parts = 2 if activation == "swiglu" else 1
        layers = zip(np.hsplit(weights, n_parts), np.hsplit(bias, n_parts), strict=True)
        hidden, *gated = self.products.of_normalized(tokens, *layers)
        if activation == "gelu":
            hidden = graph("com.microsoft.Gelu", hidden)
        elif activation == "quick_gelu":
            hidden = graph("com.microsoft.QuickGelu", hidden, alpha=1.702)
        else:
            hidden = graph("Mul", graph("com.microsoft.QuickGelu", hidden, alpha=1.0), *gated)
        weights, bias = self.output_layer(f"{block}.mlp.fc2", f"{block}.ls2")
        return self.products.of_any(hidden, weights, is_gelu=not gated), bias

    def pooling(self, tokens: str) -> str:
        shares = np.zeros((2, self.n_tokens), np.float32)
        shares[0, 0], shares[1, self.n_prefix :] = 1, 1 / self.side**2
        graph = self.graph
        pooled = graph("MatMul", shares, graph.reshape(tokens, -1, self.n_tokens, self.width))
        unrotated = graph("MatMul", pooled, self.rotation.T * self.read("norm.weight"))
        return graph.reshape(graph("Add", unrotated, self.read("norm.bias")), -1, 2 * self.width)
