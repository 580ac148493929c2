"""What needs a second person once a station has a QA user, and what the audit trail says of its runs."""

import pytest

from edge.access.roles import Role
from edge.access.users import Users
from edge.config.sections import Config
from edge.quality import policy
from edge.quality.limits import held_limits, hold_back, limit_facts, sign_limits
from edge.quality.run_audit import record_start
from edge.quality.verification import signature_problems
from edge.records.audit import STATION_USER
from edge.records.signatures import hash_of
from models.refusal import Refusal
from tests.line.plant import Plant, settings
from tests.models import dots
from tests.waiting import wait_until


def sign(station, recipe, user, decision="approve", name="dots"):
    shown = hash_of(station.approvals.facts(name, recipe.version))
    station.approvals.sign(name, recipe.version, decision, user, shown, "Reviewed")


def test_a_version_runs_only_once_someone_who_did_not_make_it_has_signed_it(tmp_path, add_user):
    first, plain = dots.recipe(), dots.recipe(name="second")
    second = dots.taught_by("Teacher", plain)
    with Plant(tmp_path) as plant, plant.station() as station:
        records = station.records
        wait_until(records.batches.current)
        add_user(records, "qa")
        station.deploy(second, "dots", "uploader", "A new shade")
        station.deploy(second, "other", "second uploader")
        assert records.recipes.active().version == first.version
        with pytest.raises(Refusal, match="not approved"):
            station.choose_recipe("dots", second.version, "uploader")
        for maker in "Uploader", "second uploader", "teacher":
            with pytest.raises(Refusal, match="taught or uploaded"):
                sign(station, second, maker)

        station.end_batch(STATION_USER)
        wait_until(lambda: "awaiting_approval" in station.alarms.active)
        with pytest.raises(Refusal, match="not approved"):
            station.start_batch("L2", "operator")
        assert records.batches.current() is None  # nor does an automatic one start

        sign(station, second, "qa")
        with pytest.raises(Refusal, match="not approved"):
            station.choose_recipe("other", second.version, "uploader")
        station.choose_recipe("dots", second.version, "uploader")
        assert records.recipes.active().why == "A new shade"
        wait_until(records.batches.current)
        plant.run(4)
        assert len(plant.good_bin) == 3
        with pytest.raises(Refusal, match="not approved"):
            station.roll_back("uploader")
        sign(station, first, "qa")
        with pytest.raises(Refusal, match="Give a reason"):
            station.choose_recipe("dots", first.version, "uploader")
        sign(station, first, "qa", "reject")
        with pytest.raises(Refusal, match="not approved"):
            station.roll_back("uploader")

        assert signature_problems(records) == []
        station.recipe_files.path(second.version).write_bytes(first.to_bytes())
        assert "the recipe file" in signature_problems(records)[0]
    with plant.records() as records:
        actions = [entry.action for entry in records.audit.entries()]
        assert (actions[0], actions[-1]) == ("start station", "stop station")


def test_only_a_signature_switches_approval_off(desk, add_user):
    records = desk.records
    assert not policy.approval_required(records)
    add_user(records, "qa")
    Users(records).set_roles("qa", [Role.OPERATOR], "test")
    (records.folder / "users.json").unlink()
    assert policy.approval_required(records)
    add_user(records, "another")
    policy.switch_off(records, "another", hash_of(policy.switch_off_facts(records)), "Development only")
    assert not policy.approval_required(records)
    policy.switch_on(records, "another", "")
    assert policy.approval_required(records)


def start(desk, **changes):
    """The configuration with which a station would run, if its file had these changes."""
    config = hold_back(Config.model_validate(settings(**changes)), desk.records)
    record_start(desk.records, config, "(station)")
    return config


STRICT = {"product": {"max_major_percent": 1}, "products": {"own": {"max_major_percent": 0.5}}}


@pytest.mark.parametrize(
    ("changes", "read", "strict", "loose"),
    [
        ({"gate": {"consecutive_rejects": 99}}, lambda config: config.gate.consecutive_rejects, 25, 99),
        ({"product": {}}, lambda config: config.product.max_major_percent, 1, None),
        ({"products": {}}, lambda config: config.product_named("own").max_major_percent, 0.5, 1),
        (
            {"products": STRICT["products"] | {"new": {"waive_unseen_print": True}}},
            lambda config: config.product_named("new").waive_unseen_print,
            False,
            True,
        ),
    ],
)
def test_a_loosened_limit_keeps_its_old_value_until_it_is_signed(desk, add_user, changes, read, strict, loose):
    start(desk, **STRICT)
    add_user(desk.records, "qa")
    assert [read(start(desk, **STRICT | changes)) for _ in range(2)] == [strict] * 2
    sign_limits(desk.records, "qa", hash_of(limit_facts(desk.records)), "")
    assert (read(start(desk, **STRICT | changes)), held_limits(desk.records)) == (loose, [])
    assert read(start(desk, **STRICT)) == strict  # a stricter limit needs nobody
    assert read(start(desk, **STRICT | changes)) == strict  # and the old signature is used up


def test_each_change_of_a_setting_is_audited_but_no_password(desk):
    mqtt = {"broker": "mqtt://127.0.0.1", "user": "line", "password": "first secret"}
    start(desk, mqtt=mqtt)
    start(
        desk,
        mqtt=mqtt | {"password": "second secret"},
        gate={"distance_mm": 210.5},
        product={"waive_unseen_print": True},
    )
    entries = list(desk.records.audit.entries())
    changes = {
        entry.action.split()[-1]: (entry.old, entry.new) for entry in entries if "change setting" in entry.action
    }
    assert len(set(changes.pop("mqtt.password"))) == 2
    assert changes == {"gate.distance_mm": ("200", "210.5"), "product.waive_unseen_print": ("false", "true")}
    assert [entry.why for entry in entries if entry.action == "start station"] == [
        "",
        "The last run did not stop cleanly",
    ]
    assert "secret" not in str(entries) + str(desk.records.settings.before(10**9))


@pytest.mark.parametrize(
    "password", ["password", "Password123!", "qwertyuiop", "Pillsight1", "maria lopez1", "a" * 200]
)
def test_a_common_password_is_refused(desk, password):
    with pytest.raises(Refusal, match="too common"):
        Users(desk.records).add("Maria Lopez", [Role.OPERATOR], password, "test")
