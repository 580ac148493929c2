"""Writes .tflite graphs without TensorFlow, in operators that tflite-runtime 2.14 also has."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

from models.arrays import Plane

SCHEMA_VERSION = 3
ALIGNMENT = 16
TYPES = {"float32": schema.TensorType.FLOAT32, "int32": schema.TensorType.INT32}
RELU, LINEAR = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.NONE


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The generated code aligns weights to one byte, and the runtime reads them in place as floats."""

    def Pack(self, builder: Any) -> Any:  # noqa: N802
        builder.Prep(ALIGNMENT, len(self.data))
        return super().Pack(builder)


class GraphWriter:
    """Each method adds an operator and returns its output tensor. Images are 1 × height × width × channels."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        self.model = schema.ModelT(SCHEMA_VERSION, [], [self.graph], "Pillsight", [schema.BufferT()])

    def shape(self, tensor: int) -> tuple[int, ...]:
        return tuple(self.graph.tensors[tensor].shape)

    def input(self, *shape: int, dtype: str = "float32") -> int:
        self.graph.inputs.append(self._tensor(shape, dtype))
        return int(self.graph.inputs[-1])

    def constant(self, values: ArrayLike, dtype: str = "float32") -> int:
        array = np.ascontiguousarray(values, dtype)
        self.model.buffers.append(_AlignedBuffer(array.reshape(-1).view(np.uint8)))
        return self._tensor(array.shape, dtype, len(self.model.buffers) - 1)

    def add(self, a: int, b: int, relu: bool = False) -> int:
        return self._paired("ADD", a, b, schema.AddOptionsT(RELU if relu else LINEAR))

    def subtract(self, a: int, b: int) -> int:
        return self._paired("SUB", a, b, schema.SubOptionsT())

    def multiply(self, a: int, b: int) -> int:
        return self._paired("MUL", a, b, schema.MulOptionsT())

    def divide(self, a: int, b: int) -> int:
        return self._paired("DIV", a, b, schema.DivOptionsT())

    def convolve(self, image: int, weights: Plane, bias: Plane, stride: int = 1, relu: bool = False) -> int:
        """Weights are outputs × height × width × inputs."""
        options = schema.Conv2DOptionsT(schema.Padding.SAME, stride, stride, RELU if relu else LINEAR)
        shape = (*self._strided(image, stride), len(weights))
        return self._operator("CONV_2D", [image, self.constant(weights), self.constant(bias)], shape, options)

    def smooth(self, image: int, kernel: Plane, stride: int = 1) -> int:
        """Each channel by itself."""
        channels = self.shape(image)[3]
        weights, bias = np.repeat(kernel[None, ..., None], channels, axis=3), np.zeros(channels)
        options = schema.DepthwiseConv2DOptionsT(schema.Padding.SAME, stride, stride, 1)
        inputs = [image, self.constant(weights), self.constant(bias)]
        return self._operator("DEPTHWISE_CONV_2D", inputs, (*self._strided(image, stride), channels), options)

    def pool(self, image: int, window: tuple[int, int], stride: int = 1) -> int:
        """The largest value in each window."""
        options = schema.Pool2DOptionsT(schema.Padding.SAME, stride, stride, window[1], window[0])
        return self._operator("MAX_POOL_2D", [image], (*self._strided(image, stride), self.shape(image)[3]), options)

    def matmul(self, a: int, b: int) -> int:
        shape = (*self.shape(a)[:-1], self.shape(b)[-1])
        return self._operator("BATCH_MATMUL", [a, b], shape, schema.BatchMatMulOptionsT())

    def gather(self, table: int, rows: int, dtype: str = "float32") -> int:
        shape = (*self.shape(rows), *self.shape(table)[1:])
        return self._operator("GATHER", [table, rows], shape, schema.GatherOptionsT(), dtype)

    def transpose(self, tensor: int, *axes: int) -> int:
        shape = [self.shape(tensor)[axis] for axis in axes]
        return self._operator("TRANSPOSE", [tensor, self.constant(axes, "int32")], shape, schema.TransposeOptionsT())

    def least(self, tensor: int) -> int:
        """Along the last axis, which stays."""
        inputs = [tensor, self.constant([len(self.shape(tensor)) - 1], "int32")]
        return self._operator("REDUCE_MIN", inputs, (*self.shape(tensor)[:-1], 1), schema.ReducerOptionsT(True))

    def absolute(self, tensor: int) -> int:
        return self._operator("ABS", [tensor], self.shape(tensor), schema.AbsOptionsT())

    def softmax(self, tensor: int) -> int:
        return self._operator("SOFTMAX", [tensor], self.shape(tensor), schema.SoftmaxOptionsT(1.0))

    def join(self, *tensors: int) -> int:
        """Along the last axis."""
        shape = (*self.shape(tensors[0])[:-1], sum(self.shape(tensor)[-1] for tensor in tensors))
        return self._operator("CONCATENATION", list(tensors), shape, schema.ConcatenationOptionsT(len(shape) - 1))

    def with_float_ends(self, output: int) -> int:
        """Put conversions before the input and after the output of a graph that has been quantised."""
        first = self.graph.inputs.pop()
        self._operator("QUANTIZE", [self.input(*self.shape(first))], self.shape(first), schema.QuantizeOptionsT())
        conversion = self.graph.operators.pop()
        conversion.outputs = [first]
        self.graph.tensors.pop()
        self.graph.operators.insert(0, conversion)
        return self._operator("DEQUANTIZE", [output], self.shape(output), schema.DequantizeOptionsT())

    def to_bytes(self, *outputs: int) -> bytes:
        self.graph.outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _strided(self, image: int, stride: int) -> tuple[int, int, int]:
        batch, height, width, _ = self.shape(image)
        return batch, -(-height // stride), -(-width // stride)

    def _paired(self, name: str, a: int, b: int, options: Any) -> int:
        return self._operator(name, [a, b], np.broadcast_shapes(self.shape(a), self.shape(b)), options)

    def _tensor(self, shape: Sequence[int], dtype: str, buffer: int = 0) -> int:
        index = len(self.graph.tensors)
        self.graph.tensors.append(schema.TensorT(list(shape), TYPES[dtype], buffer, f"t{index}"))
        return index

    def _operator(
        self, name: str, inputs: list[int], shape: Sequence[int], options: Any, dtype: str = "float32"
    ) -> int:
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        output = self._tensor(shape, dtype)
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self.graph.operators.append(
            schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, [output], kind, options)
        )
        return output
