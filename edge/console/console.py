"""What all of the console's visitors share."""

import asyncio
import threading

from edge.access.logins import Logins
from edge.access.tokens import Tokens
from edge.access.users import Users
from edge.config.console import ConsoleSettings
from edge.console.fragments import Fragments
from edge.console.pictures import Pictures
from edge.console.signing import SigningCache
from edge.services.setup import Setup
from edge.services.station import Station


class Console:
    def __init__(self, station: Station, setup: Setup, settings: ConsoleSettings) -> None:
        self.station, self.setup, self.settings = station, setup, settings
        self.users = Users(station.records)
        self.tokens = Tokens(station.records)
        self.signing = SigningCache(station.records)
        self.logins = Logins(self.users, station.records.audit, settings.idle_minutes * 60)
        self.fragments = Fragments(station, setup)
        self.pictures = Pictures(station)
        self.uploading = threading.Lock()
        """One upload at a time is held in memory."""

        self.acting = asyncio.Lock()
        """Forms that carry a fingerprint act one at a time, so that of two on the same facts only the first does."""
