"""Post-training quantisation of a convolutional .tflite graph to int8, for cores with dot-product instructions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from models.arrays import Plane
from models.litert import Graph
from tools.teach.tflite import GraphWriter

HEADROOM = 1.1  # over the range that the samples showed
CHANNEL_AXES = {schema.BuiltinOperator.CONV_2D: 0, schema.BuiltinOperator.DEPTHWISE_CONV_2D: 3}


def quantized(writer: GraphWriter, output: int, samples: Sequence[Plane]) -> bytes:
    """The graph of one input and this output, in int8 inside. It still takes and gives float32."""
    graph = writer.graph
    (first,), results = graph.inputs, [operator.outputs[0] for operator in graph.operators]
    run = Graph(writer.to_bytes(*results))
    extremes = np.array([[(each.min(), each.max()) for each in (sample, *run(sample))] for sample in samples])
    for tensor, low, high in zip(
        [first, *results], extremes.min(axis=0)[:, 0], extremes.max(axis=0)[:, 1], strict=True
    ):
        low, high = HEADROOM * min(low, 0), HEADROOM * max(high, 1e-6)
        scale = (high - low) / 255
        _set_type(graph.tensors[tensor], schema.TensorType.INT8, [scale], round(-128 - low / scale))
    for operator in graph.operators:
        code, source = writer.model.operatorCodes[operator.opcodeIndex].builtinCode, graph.tensors[operator.inputs[0]]
        if code == schema.BuiltinOperator.MAX_POOL_2D:  # this and the next cannot change a scale
            graph.tensors[operator.outputs[0]].quantization = source.quantization
        elif code == schema.BuiltinOperator.CONCATENATION:
            for each in operator.inputs:
                graph.tensors[each].quantization = graph.tensors[operator.outputs[0]].quantization
        elif code in CHANNEL_AXES:
            _quantize_weights(writer, operator, CHANNEL_AXES[code], source.quantization.scale[0])
    return writer.to_bytes(writer.with_float_ends(output))


def _quantize_weights(writer: GraphWriter, operator: Any, axis: int, input_scale: float) -> None:
    """Symmetric, with a scale for each output channel."""
    weights_tensor, bias_tensor = (writer.graph.tensors[index] for index in operator.inputs[1:])
    weights_buffer, bias_buffer = (writer.model.buffers[each.buffer] for each in (weights_tensor, bias_tensor))
    weights, bias = (
        weights_buffer.data.view(np.float32).reshape(weights_tensor.shape),
        bias_buffer.data.view(np.float32),
    )
    others = tuple(each for each in range(weights.ndim) if each != axis)
    # No scale is so small that the bias would overflow 32 bits.
    scales = np.maximum(np.abs(weights).max(axis=others) / 127, np.abs(bias) / input_scale / 2**30 + 1e-12)
    weights_buffer.data = np.round(weights / np.expand_dims(scales, others)).astype(np.int8).ravel().view(np.uint8)
    bias_buffer.data = np.round(bias / (scales * input_scale)).astype(np.int32).view(np.uint8)
    _set_type(weights_tensor, schema.TensorType.INT8, scales.tolist(), axis=axis)
    _set_type(bias_tensor, schema.TensorType.INT32, (scales * input_scale).tolist())


def _set_type(tensor: Any, kind: int, scales: list[float], zero: int = 0, axis: int = 0) -> None:
    tensor.type, tensor.quantization = kind, schema.QuantizationParametersT()
    tensor.quantization.scale, tensor.quantization.zeroPoint = scales, [zero] * len(scales)
    tensor.quantization.quantizedDimension = axis
