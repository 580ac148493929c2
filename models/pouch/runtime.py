"""ONNX Runtime as the station uses it: on one thread, and sending nothing anywhere."""

import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read once, on import

import onnxruntime

ERRORS_ONLY = 3


class Graph:
    """An ONNX graph with one output."""

    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = ERRORS_ONLY
        options.enable_mem_pattern = False  # it keeps a plan for every shape it meets, and pouches all differ
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: Any) -> Any:
        return self._session.run(None, inputs)[0]
