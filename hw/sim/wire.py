"""How a station's simulated devices reach the line: JSON lines on a loopback socket."""

import json
import socket
from contextlib import suppress
from typing import Any

from hw.errors import HardwareError

LOOPBACK = "127.0.0.1"


def spare_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as spare:
        port: int = spare.getsockname()[1]
        return port


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self._unread = b""

    @classmethod
    def to_line(cls, port: int, *greeting: object) -> "Wire":
        try:
            wire = cls(socket.create_connection((LOOPBACK, port)))
        except OSError as error:
            raise HardwareError(
                f"No simulated line listens on port {port}. Start it, or remove simulation.port."
            ) from error
        wire.send(*greeting)
        return wire

    def fileno(self) -> int:
        return self.socket.fileno()

    def send(self, *fields: object) -> None:
        """Like a real wire, it does not care whether anyone listens."""
        with suppress(OSError):
            self.socket.sendall(json.dumps(fields).encode() + b"\n")

    def receive(self) -> list[list[Any]]:
        """What one read brings, which may be nothing yet."""
        try:
            chunk = self.socket.recv(2**16)
        except OSError:
            chunk = b""
        if not chunk:
            raise HardwareError("The simulated line has gone. Start it again.")
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        return [json.loads(line) for line in lines]

    def wait(self) -> list[list[Any]]:
        """One message at least."""
        while not (messages := self.receive()):
            pass
        return messages

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()
