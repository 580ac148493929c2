from contextlib import contextmanager

from edge.mqtt.figures import Live
from edge.mqtt.publisher import Publisher
from tests.edge.desk import Desk


@contextmanager
def publishing(desk):
    publisher = Publisher(desk.config, desk.records, lambda: Live("batch", 0.1, 0.9))
    publisher.start()
    try:
        yield publisher
    finally:
        publisher.stop()


def desk_for(broker, folder, **mqtt):
    return Desk(folder, mqtt={"broker": broker.url, "statistics_s": 0.1, "keepalive_s": 1} | mqtt)
