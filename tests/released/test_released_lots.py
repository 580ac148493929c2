"""Lots that a released version ran have their records, and can be signed."""

from contextlib import closing

from edge.config.sections import read_config
from edge.quality.lot_record import read_lot_record
from edge.quality.lot_report import lot_csv, lot_report
from edge.quality.release import sign_lot
from edge.quality.verification import signature_problems
from edge.storage.store import Records


def test_each_lot_has_its_record_and_takes_a_signature(released, said):
    with closing(Records(read_config(released / "station.toml"))) as records:
        for lot, batch in said["batches"].items():
            sign_lot(records, lot, "hold", "qa", read_lot_record(records, lot).hash, "From before the upgrade")
            record = read_lot_record(records, lot)
            assert (record.status, record.damage, record.counts.seen) == (
                "held",
                [],
                batch["counts"]["count batch seen"],
            )
            assert "Not recorded" in lot_report(records, record)
            assert all(part in "".join(lot_csv(records, record)) for part in batch["parts"])
        assert signature_problems(records) == []
