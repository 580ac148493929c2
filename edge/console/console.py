"""What all of the console's visitors share."""

import threading

from edge.console.feeds import Feeds
from edge.console.logins import Logins
from edge.console.pictures import Pictures
from edge.console.settings import ConsoleSettings
from edge.console.users import Users
from edge.services.setup import Setup
from edge.services.station import Station


class Console:
    def __init__(self, station: Station, setup: Setup, settings: ConsoleSettings) -> None:
        self.station, self.setup, self.settings = station, setup, settings
        self.users = Users(station.records)
        self.logins = Logins(self.users, station.records.audit, settings.idle_minutes * 60)
        self.feeds = Feeds(station, setup)
        self.pictures = Pictures(station)
        self.uploading = threading.Lock()
        """One upload at a time is held in memory."""
