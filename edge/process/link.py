"""A bounded, two-way queue between two of the station's own processes, on which no sender ever waits."""

import pickle
import select
import socket
import struct
import threading
from collections.abc import Iterable
from typing import Any, Protocol

MAX_WAITING_BYTES = 64 * 2**20  # a lone message may be larger
CHUNK_BYTES = 2**18
_LENGTH = struct.Struct("!I")


class Link:
    """Wraps one end of a socket pair. Any thread may send, and one receives."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self._socket = end
        self._outgoing, self._incoming = bytearray(), bytearray()
        self._lock = threading.Lock()
        self.broken = False
        """The other process is gone, or has not read for too long."""

    @property
    def backed_up(self) -> bool:
        return bool(self._outgoing) and not self.broken

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, *messages: object) -> None:
        """Send these, after whatever the other side had no room for before."""
        with self._lock:
            if len(self._outgoing) > MAX_WAITING_BYTES and messages:
                self.broken = True
            if self.broken:
                return
            if messages:
                packed = pickle.dumps(messages, pickle.HIGHEST_PROTOCOL)
                self._outgoing += _LENGTH.pack(len(packed)) + packed
            try:
                if self._outgoing:
                    del self._outgoing[: self._socket.send(self._outgoing)]
            except BlockingIOError:
                pass
            except OSError:
                self._outgoing.clear()  # `receive` marks the link broken, once it has read what is left

    def receive(self) -> list[Any]:
        self.send()
        try:
            while chunk := self._socket.recv(CHUNK_BYTES):
                self._incoming += chunk
            self.broken = True
        except BlockingIOError:
            pass
        except OSError:
            self.broken = True
        messages: list[Any] = []
        while len(self._incoming) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._incoming)[0]
            if len(self._incoming) < end:
                break
            messages += pickle.loads(self._incoming[_LENGTH.size : end])
            del self._incoming[:end]
        return messages

    def close(self) -> None:
        self.broken = True
        self._socket.close()


class Waitable(Protocol):
    def fileno(self) -> int: ...


def wait(links: Iterable[Link], timeout_s: float, *others: Waitable) -> None:
    """Until one of these has something to read or room to write. `select` keeps microseconds; `poll` does not."""
    alive = [link for link in links if not link.broken]
    select.select([*alive, *others], [link for link in alive if link.backed_up], [], max(timeout_s, 0))
