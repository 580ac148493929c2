"""A station migrates a released version's recipes once, and says that it did."""

from contextlib import closing, contextmanager

import pytest

from edge.access.roles import Role
from edge.access.users import Users
from edge.config.sections import read_config
from edge.records.signatures import hash_of
from edge.run import open_station
from edge.simulation.line import serve_line, with_port
from edge.storage.store import Records
from models.recipe import read_recipe
from models.refusal import Refusal
from tests.edge.console.floor import PASSWORD, quick_hashing


@contextmanager
def running(released):
    config = read_config(released / "station.toml")
    with serve_line(config) as line, open_station(with_port(config, line.port)) as station:
        line.parts_left = 0
        station.resume_work()
        yield station


def trail(records, action):
    return [(each.user, each.old, each.new.split("\n")[0]) for each in records.audit.entries() if each.action == action]


def test_the_recipe_in_use_is_migrated_at_the_first_start_and_its_lot_goes_on(released):
    old = read_recipe(released / "pouches.recipe").version
    old_bytes = (released / "data" / "recipes" / f"{old}.recipe").read_bytes()
    with closing(Records(read_config(released / "station.toml"))) as records:
        records.batches.start("P-2", "pouches", old, "operator")
    for _ in range(2):
        with running(released) as station:
            records, new = station.records, station.records.recipes.active()
            assert (new.user, new.why, new.id) == ("(station)", f"Migrated from version {old}", 3)
            assert trail(records, "migrate recipe") == [("(station)", f"pouches {old}", f"pouches {new.version}")]
            assert station.manifest.migrated_from == old and "teach_again" in station.alarms.active
            assert (records.batches.current().lot, records.batches.current().recipe_version) == ("P-2", new.version)
            assert records.recipes.previous().name == "capsules"
    assert station.recipe_files.path(old).read_bytes() == old_bytes


def test_an_old_version_that_qa_has_signed_runs_migrated_with_no_second_signature(released):
    old = read_recipe(released / "capsules.recipe")
    with running(released) as station:
        with quick_hashing():
            Users(station.records).add("qa", [Role.QA], PASSWORD, "test")

        def sign(version, user, decision):
            shown = hash_of(station.approvals.facts("capsules", version))
            station.approvals.sign("capsules", version, decision, user, shown, "Reviewed")

        with pytest.raises(Refusal, match="not approved"):
            station.choose_recipe("capsules", old.version, "operator")
        sign(old.version, "qa", "approve")
        station.choose_recipe("capsules", old.version, "operator")
        new = station.records.recipes.active()
        assert new.user == "operator" and station.manifest.migrated_from == old.version
        assert "teach_again" not in station.alarms.active
        assert station.deploy(old, "capsules", "engineer") == new.version
        migrations = trail(station.records, "migrate recipe")
        assert migrations[1:] == [("(station)", f"capsules {old.version}", f"capsules {new.version}")]
        with pytest.raises(Refusal, match="taught or uploaded"):
            sign(new.version, "engineer", "approve")
        sign(new.version, "qa", "reject")
        assert not station.approvals.may_run("capsules", old.version)


def test_an_old_configured_recipe_is_deployed_only_once(released):
    file = released / "station.toml"
    file.write_text(file.read_text().replace("[station]", '[station]\ndata = "fresh"\nrecipe = "capsules.recipe"'))
    with running(released) as station:
        old = station.manifest.migrated_from
        assert station.recipe_files.path(old).read_bytes() == (released / "capsules.recipe").read_bytes()
        station.deploy(read_recipe(released / "pouches.recipe"), "pouches", "engineer")
    with running(released) as station:
        assert [each.name for each in station.records.recipes.history()] == ["pouches", "capsules"]
        assert [user for user, *_ in trail(station.records, "migrate recipe")] == ["(station)"] * 2
