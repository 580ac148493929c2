"""The `[console]` section."""

from hw.settings import Settings


class ConsoleSettings(Settings):
    host: str = "127.0.0.1"
    port: int = 8080
    demo: bool = False
