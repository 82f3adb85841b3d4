"""An ONNX graph that is written one operator at a time, and the session that runs it."""

from typing import Any

import numpy as np

from ..._loops.arrays import Array, Bytes, Floats
from ..libraries import library

INPUT = "input"
_OPERATOR_SETS = {"": 17, "com.microsoft": 1}
_IR_VERSION = 8  # the one that goes with those
_LARGEST_INLINE = 4096  # bytes; ONNX Runtime reads shapes only from inline constants


class Graph:
    """Its values are names. Arrays and NumPy scalars among the inputs become constants."""

    def __init__(self) -> None:
        self._onnx = library("onnx")
        self._nodes: list[Any] = []
        self._constants: dict[str, Array] = {}

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator, such as ``"Add"`` or ``"com.microsoft.Gelu"``. Return its output."""
        return self.outputs([True], operator, *inputs, **attributes)[0]

    def outputs(self, wanted: list[bool], operator: str, *inputs: Any, **attrs: Any) -> list[str]:
        """The same for an operator with several outputs."""
        domain, _, kind = operator.rpartition(".")
        # ONNX omits an output whose name is empty.
        names = [f"value{len(self._nodes)}_{i}" if keep else "" for i, keep in enumerate(wanted)]
        given = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(self._onnx.helper.make_node(kind, given, names, domain=domain, **attrs))
        return [name for name in names if name]

    def reshape(self, value: str, *shape: int) -> str:
        """Add a reshape, which copies nothing."""
        return self("Reshape", value, np.array(shape, np.int64))

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.asarray(value, order="C")
        return name

    def session(self, output: str) -> Session:
        """A session from `INPUT`, which is uint8, to the float32 `output`."""
        helper, types = self._onnx.helper, self._onnx.TensorProto
        ends = (
            [helper.make_tensor_value_info(name, kind, None)]
            for name, kind in [(INPUT, types.UINT8), (output, types.FLOAT)]
        )
        # Large constants stay outside the protocol buffer, which would copy them, and ends at 2 GB.
        external = {k: v for k, v in self._constants.items() if v.nbytes > _LARGEST_INLINE}
        tensors = [
            self._placeholder(name, array)
            if name in external
            else self._onnx.numpy_helper.from_array(array, name)
            for name, array in self._constants.items()
        ]
        graph = helper.make_graph(self._nodes, "network", *ends, tensors)
        versions = [helper.make_opsetid(*each) for each in _OPERATOR_SETS.items()]
        model = helper.make_model(graph, opset_imports=versions, ir_version=_IR_VERSION)
        return Session(model.SerializeToString(), external)

    def _placeholder(self, name: str, array: Array) -> Any:
        tensor, kind = (
            self._onnx.TensorProto,
            self._onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
        )
        found = tensor(name=name, data_type=kind, dims=array.shape, data_location=tensor.EXTERNAL)
        found.external_data.add(key="location", value="memory")
        return found


class Session:
    """Runs in the calling thread alone, so threads can share it, and it survives a fork."""

    def __init__(self, model: bytes, external: dict[str, Array]) -> None:
        runtime = library("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        # The graph is already fused, and a rewrite could share one scale among a batch's pictures.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # The session may point into these for as long as it lives.
        self._values = list(map(runtime.OrtValue.ortvalue_from_numpy, external.values()))
        options.add_external_initializers(list(external), self._values)
        self._session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, given: Bytes) -> Floats:
        """The output for one input."""
        return self._session.run(None, {INPUT: given})[0]
