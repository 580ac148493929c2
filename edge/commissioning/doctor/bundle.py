"""A file for a bug report. It is built from what is known to be harmless, so it holds no log, order or picture."""

import io
import json
import re
import zipfile
from contextlib import closing, suppress
from importlib.metadata import distributions

from edge.config.sections import Config
from edge.records.database import FILE
from edge.storage.store import Records
from models.refusal import Refusal

HARMLESS_TEXT = {"driver", "chip", "active", "pull", "wiring", "action", "lamps", "exposure_control", "version"}
"""The keys whose text is kept. Numbers and switches always are."""

WITHHELD = "(withheld)"
CREDENTIALS_IN_URL = re.compile(r"(?<=://)\S+@")
MOST_ALARMS = 200


def bundle(config: Config | None, report: str) -> bytes:
    packages = sorted({f"{each.name}=={each.version}" for each in distributions()}, key=str.lower)
    members = {"report.txt": CREDENTIALS_IN_URL.sub(f"{WITHHELD}@", report), "packages.txt": "\n".join(packages)}
    if config:
        members["configuration.json"] = json.dumps(_harmless(config.model_dump(mode="json")), indent=2)
        with suppress(Refusal, OSError):  # which the report explains
            if (config.station.data / FILE).exists():
                members["records.json"] = json.dumps(_counts_and_alarms(config), indent=2)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, f"{text}\n")
    return content.getvalue()


def _harmless(value: object, key: str = "") -> object:
    if isinstance(value, dict):
        return {name: _harmless(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_harmless(each, key) for each in value]
    return WITHHELD if isinstance(value, str) and key not in HARMLESS_TEXT else value


def _counts_and_alarms(config: Config) -> dict[str, object]:
    with closing(Records(config, beside=True)) as records:
        alarms = records.alarms.page(limit=MOST_ALARMS)
        return {
            "totals": records.parts.totals().model_dump(mode="json"),
            "alarms": [alarm.model_dump(mode="json", include={"code", "since", "until"}) for alarm in alarms],
            "unclean_stops": len(records.runs.gaps()),
        }
