"""What the pages that offer a signature show. They are asked for each second, so what is costly is remembered."""

from functools import lru_cache

from edge.quality.approvals import Approvals
from edge.quality.dossier import Dossier, dossier
from edge.quality.lot_facts import lot_facts
from edge.quality.lots import LotSummary, read_lot
from edge.records.signatures import hash_of
from edge.storage.store import Records

REMEMBERED = 16


class SigningCache:
    def __init__(self, records: Records) -> None:
        self._records, self._approvals = records, Approvals(records)
        self._lot_hash = lru_cache(REMEMBERED)(self._read_lot_hash)
        self.recipe_hash = lru_cache(REMEMBERED)(self._read_recipe_hash)
        self.dossier = lru_cache(REMEMBERED)(self._read_dossier)

    def lot_hash(self, lot: LotSummary) -> str:
        """A lot's facts change only with an entry in the audit trail, or when its last part lands."""
        return self._lot_hash(lot.lot, self._records.audit.seal(), bool(lot.ended and lot.counts.in_flight))

    def clear(self) -> None:
        """A signature is always checked against the records themselves. After one, the pages look at those again."""
        for remembered in self._lot_hash, self.recipe_hash, self.dossier:
            remembered.cache_clear()

    def _read_lot_hash(self, name: str, _seal: str, _landing: bool) -> str:
        with self._records.database.snapshot():
            return hash_of(lot_facts(self._records, read_lot(self._records, name)))

    def _read_recipe_hash(self, name: str, version: str) -> str:
        return hash_of(self._approvals.facts(name, version))

    def _read_dossier(self, version: str) -> Dossier:
        return dossier(self._approvals.recipe(version))
