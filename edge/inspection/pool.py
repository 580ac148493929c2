"""Inspects parts in parallel. The runtimes release the GIL, so a second thread uses a second core."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from models.inspector import Inspector
from models.recipe import Recipe
from models.verdict import Capture, Order, Verdict

THREADS = 2  # a four-core board keeps one core each for the gate and services
MARGIN = 2  # a part is started only with this many times the usual inspection time left
SMOOTHING = 8  # parts in the moving average of that time


class InspectorPool:
    def __init__(self, recipe: Recipe) -> None:
        self._free: queue.SimpleQueue[Inspector] = queue.SimpleQueue()
        for _ in range(THREADS):
            self.inspector = Inspector(recipe)
            self.inspector.prove()
            self._free.put(self.inspector)
        self._threads = ThreadPoolExecutor(THREADS, "judge")
        self._usual_ns = 0

    def judge(
        self,
        captures: list[Capture],
        order: Order | None,
        deadline_ns: int | None,
        conclude: Callable[[Verdict | None], None],
    ) -> None:
        """Waits for a free thread. Concludes None if the time is too short: a lost part must not delay the next."""
        inspector = self._free.get()
        started_ns = time.monotonic_ns()
        if deadline_ns and started_ns + MARGIN * self._usual_ns > deadline_ns:
            self._usual_ns -= self._usual_ns // SMOOTHING  # or after one slow part, no other would be tried
            self._free.put(inspector)
            conclude(None)
            return

        def finish(inspection: Future[Verdict]) -> None:
            self._usual_ns += (time.monotonic_ns() - started_ns - self._usual_ns) // SMOOTHING
            try:
                conclude(inspection.result())
            finally:
                self._free.put(inspector)

        self._threads.submit(inspector.inspect, captures, order).add_done_callback(finish)

    def close(self) -> None:
        self._threads.shutdown()
