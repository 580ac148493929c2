"""Writes each payload's JSON Schema: `python -m edge.mqtt.schemas docs/schemas`."""

import json
import sys
from pathlib import Path

from edge.contracts.payloads import PAYLOADS


def schemas() -> dict[str, object]:
    """By file name."""
    return {
        f"{kind.topic.replace('/', '-')}.json": {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        | kind.model_json_schema(mode="serialization")
        for kind in PAYLOADS
    }


if __name__ == "__main__":
    for name, schema in schemas().items():
        Path(sys.argv[1], name).write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")
