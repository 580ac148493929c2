"""Makes an input's edges alternate."""

from hw.pins.seam import Edge


class Levels:
    """The kernel reads an input's level a moment after each edge. So a very short pulse shows as the level that the
    input already had, once or twice."""

    def __init__(self) -> None:
        self._last: dict[str, bool] = {}
        self._restored: set[str] = set()

    def changes(self, reported: Edge) -> list[Edge]:
        name = reported.name
        repeated, self._last[name] = self._last.get(name) == reported.active, reported.active
        if repeated and name not in self._restored:
            self._restored.add(name)
            return [reported._replace(active=not reported.active), reported]
        self._restored.discard(name)
        return [] if repeated else [reported]
