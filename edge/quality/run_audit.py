"""Puts the station's starts and stops in the audit trail, with the settings of each run."""

import hmac
import secrets
from contextlib import suppress
from importlib.metadata import version

from edge.config.sections import Config
from edge.records.database import CannotRecord, Database
from edge.records.settings import SOFTWARE, Values, flattened
from edge.storage.store import Records

START, STOP = "start station", "stop station"
PASSWORD_CHECK_BYTES = 2  # enough to show that a password changed, and too few to find it from


def record_start(records: Records, config: Config, user: str) -> None:
    settings = _settings_of(config, records.database)
    with records.database.transaction():
        started, stopped = (
            records.database.value("SELECT max(id) FROM audit WHERE action = ?", action) or 0
            for action in (START, STOP)
        )
        why = "The last run did not stop cleanly" if started > stopped else ""
        records.audit.append(user, START, None, settings[SOFTWARE], why)
        records.settings.record(settings, user)


def record_stop(records: Records, user: str, why: str) -> None:
    with suppress(CannotRecord):  # then the next start says that this run did not stop cleanly
        records.audit.append(user, STOP, None, None, why)


def _settings_of(config: Config, database: Database) -> Values:
    settings = dict(flattened(config.model_dump(mode="json", exclude={"simulation": {"port"}})))
    if config.mqtt and config.mqtt.password:
        settings["mqtt.password"] = f"hidden (check {_check(config.mqtt.password.get_secret_value(), database)})"
    return {SOFTWARE: f"Pillsight {version('pillsight')}", **settings}


def _check(password: str, database: Database) -> str:
    """Shows that a password changed. Its key never leaves the database, so readers cannot test guesses against it."""
    if not database.fact("password_check_key"):
        database.set_fact("password_check_key", secrets.token_hex(16))
    digest = hmac.digest(database.fact("password_check_key").encode(), password.encode(), "sha256")
    return digest[:PASSWORD_CHECK_BYTES].hex()
