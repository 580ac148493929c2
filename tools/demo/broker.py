"""An MQTT broker on loopback, in a process of its own, for a computer that has none."""

import asyncio
import logging
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from edge.process.children import become_child, end_child, start_child
from hw.sim.wire import LOOPBACK, spare_port


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Gives its address. A station may start at once: it connects when the broker is up."""
    address = f"{LOOPBACK}:{spare_port()}"
    ours, theirs = multiprocessing.Pipe()
    child = start_child("broker", _run, address, theirs)
    theirs.close()
    try:
        with ours:
            yield f"mqtt://{address}"
    finally:
        end_child(child, patience_s=1)


def _run(address: str, parent: Connection) -> None:
    become_child()
    asyncio.run(_serve(address, parent))


async def _serve(address: str, parent: Connection) -> None:
    from amqtt.broker import Broker

    anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Broker({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": anyone}).start()
    logging.disable()  # amqtt reports every client that leaves, and its own end, as an error
    with suppress(EOFError, OSError):
        await asyncio.to_thread(parent.recv)
