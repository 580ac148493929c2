"""All that a station keeps about pouches, put together."""

from edge.config.sections import Config
from edge.orders.amendments import Amendments
from edge.orders.book import OrderBook
from edge.orders.disputes import Disputes
from edge.orders.erasure import Erasure
from edge.orders.fates import Fates
from edge.orders.files import OrderFiles
from edge.orders.results import Results
from edge.orders.reviews import Reviews
from edge.orders.search import Search
from edge.orders.strips import Strips
from edge.orders.taken import TakenFiles
from edge.records import clock
from edge.records.audit import Audit
from edge.records.database import Database


class Pharmacy:
    def __init__(self, database: Database, audit: Audit, config: Config) -> None:
        self._settings, orders = config.records, config.station.orders
        self.fates, self.search, self.taken = Fates(database), Search(database), TakenFiles(orders)
        amendments = Amendments(database, audit, self.fates, self.search)
        self.files = OrderFiles(database, audit, self.fates, amendments, self.taken)
        self.book = OrderBook(database, self.fates, self.files, config)
        self.reviews = Reviews(database, audit, self.fates, self.book)
        self.disputes = Disputes(database, audit, self.fates, self.book, amendments)
        self.strips = Strips(database, audit, self.fates)
        self.results = Results(
            database, self.fates, self.strips, self._settings.results or (orders and orders / "results")
        )
        self._erasure = Erasure(database, audit, self.fates, self.search, self.taken, self.results)

    def tidy(self) -> dict[str, bool]:
        """Do a moment's housekeeping, and say which warnings hold."""
        self.files.resume()
        try:
            self._erasure.step(clock.day() - self._settings.patient_days, self._settings.patient_data_days is not None)
            self.results.publish()
        except OSError:
            return {"results_unwritten": True}
        return {"results_unwritten": False}
