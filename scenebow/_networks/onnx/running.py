"""A vision transformer's graph, run on batches of pictures."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..._loops.arrays import Bytes, Floats
from ..._runtime.threads import single_threaded_blas
from ..checkpoint import Checkpoint
from ..families import vision_transformer
from ..libraries import library
from ..runtime import Runtime
from .transformer import TransformerSession

_BATCH_TOKENS = 400  # fewer wait for the weights, and more overflow the CPU's cache


@dataclass(frozen=True)
class OnnxRuntime(Runtime):
    """Gives pooled rows only, from products in int8 or in float32."""

    in_int8: bool

    def fingerprint(self) -> str:
        return repr((self, library("onnxruntime").__version__))

    def run(
        self, checkpoint: Checkpoint, size: int, layer: int | None, squares: list[Bytes]
    ) -> Iterator[Floats]:
        session = self.load(checkpoint, size)
        count = max(1, _BATCH_TOKENS // session.n_tokens)
        for start in range(0, len(squares), count):
            yield from session(squares[start : start + count])

    def _build(self, checkpoint: Checkpoint, size: int) -> TransformerSession:
        model = vision_transformer(checkpoint.architecture, checkpoint.arguments)
        assert model is not None
        with single_threaded_blas():  # so that every process rounds the weights alike
            return TransformerSession(checkpoint, model, size, self.in_int8)
