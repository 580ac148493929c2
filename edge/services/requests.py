"""Requests to the child processes that wait for their answers."""

import secrets
from collections.abc import Callable
from concurrent.futures import Future, TimeoutError
from typing import TypeVar

from edge.inspection.messages import Answer, Refused
from models.refusal import Refusal

A = TypeVar("A", bound=Answer)


class PendingRequests:
    """Any thread may ask. The thread that reads the links answers."""

    def __init__(self) -> None:
        self._pending: dict[str, Future[Answer]] = {}
        self._failure: str | None = None

    def ask(self, send: Callable[[str], None], expected: type[A], patience_s: float) -> A:
        """`send` is given the identity that the request must carry."""
        request = secrets.token_hex(8)
        future = self._pending[request] = Future()
        try:
            if self._failure:
                raise Refusal(self._failure)
            send(request)
            answer = future.result(patience_s)
        except TimeoutError:
            raise Refusal("The station is busy, or a fault keeps its lamps off. Try again.") from None
        finally:
            del self._pending[request]
        if isinstance(answer, Refused):
            raise answer.error
        assert isinstance(answer, expected)
        return answer

    def answer(self, answer: Answer) -> None:
        future = self._pending.get(answer.request)
        if future and not future.done():
            future.set_result(answer)

    def refuse_all(self, cause: str) -> None:
        """Those that wait, and any that come."""
        self._failure = cause
        for request in list(self._pending):
            self.answer(Refused(request, Refusal(cause)))
