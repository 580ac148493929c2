"""Tells systemd how the station is."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    """Send `READY=1`, `WATCHDOG=1`, `STATUS=...` or the like. Does nothing outside systemd, and never waits.

    A message that cannot be sent is dropped: systemd's own timeouts are the remedy.
    """
    address = os.environ.get("NOTIFY_SOCKET", "")
    if address.startswith(("/", "@")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)
