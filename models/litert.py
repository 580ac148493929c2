"""Runs a .tflite graph on one thread."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from models.arrays import Plane

try:
    from ai_edge_litert.interpreter import Interpreter
except ImportError:  # its predecessor has the same interface
    from tflite_runtime.interpreter import Interpreter  # type: ignore[import-not-found]

STDERR = 2
_first_graph = threading.Lock()


@contextmanager
def _without_greeting() -> Iterator[None]:
    """LiteRT announces XNNPACK on standard error for a process's first graph, and has no setting against it."""
    if not _first_graph.acquire(blocking=False):
        yield
        return
    with open(os.devnull, "wb") as nowhere, os.fdopen(os.dup(STDERR), "wb") as stderr:  # noqa: PTH123
        os.dup2(nowhere.fileno(), STDERR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), STDERR)


class Graph:
    def __init__(self, content: bytes) -> None:
        self._interpreter = Interpreter(model_content=content, num_threads=1)
        with _without_greeting():
            self._interpreter.allocate_tensors()
        self._inputs = [self._interpreter.tensor(each["index"]) for each in self._interpreter.get_input_details()]
        self._outputs = [self._interpreter.tensor(each["index"]) for each in self._interpreter.get_output_details()]

    def __call__(self, *inputs: Plane) -> list[Plane]:
        """Arrays come and go without the graph's batch axis."""
        for slot, array in zip(self._inputs, inputs, strict=True):
            slot().reshape(array.shape)[...] = array  # the runtime will not run while a view of its memory is kept
        self._interpreter.invoke()
        return [slot()[0].copy() for slot in self._outputs]
