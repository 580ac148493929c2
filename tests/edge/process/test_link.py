import socket
from contextlib import closing

import pytest

from edge.process import link
from edge.process.link import Link


@pytest.fixture
def ends():
    one, other = map(Link, socket.socketpair())
    with closing(one), closing(other):
        yield one, other


def test_messages_larger_than_the_socket_arrive_whole_and_in_order(ends):
    one, other = ends
    sent = [b"a" * 3_000_000, "b", b"c" * 1_000_000]
    for message in sent:
        one.send(message)
    received = []
    while one.backed_up:
        received += other.receive()
        one.send()
    assert received + other.receive() == sent


def test_a_reader_that_never_reads_breaks_the_link_instead_of_holding_the_sender(ends, monkeypatch):
    monkeypatch.setattr(link, "MAX_WAITING_BYTES", 2**20)
    for _ in range(100):
        ends[0].send(bytes(100_000))
    assert ends[0].broken


def test_last_words_are_heard_before_the_link_is_found_broken(ends):
    one, other = ends
    other.send("never read")
    one.send("goodbye")
    one.close()
    other.send("too late")
    assert (other.receive(), other.broken) == (["goodbye"], True)
