"""The `[mqtt]` section."""

from hw.settings import Settings


class MqttSettings(Settings):
    broker: str
