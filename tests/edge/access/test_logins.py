"""Users and their logins, in virtual time."""

import json
import stat

import pytest
from typer.testing import CliRunner

from edge.access.logins import Logins, NotLoggedIn, Throttled
from edge.access.roles import Role
from edge.access.users import Users
from edge.cli import app
from models.refusal import Refusal
from tests.edge.console.floor import PASSWORD, quick_hashing
from tests.edge.desk import Desk

LAPTOP, SCREEN = "192.0.2.7", "127.0.0.1"


@pytest.fixture
def desk(tmp_path):
    with quick_hashing(), Desk(tmp_path) as desk:
        desk.now_s, desk.users = 0, Users(desk.records)
        desk.logins = Logins(desk.users, desk.records.audit, idle_s=900, now=lambda: desk.now_s)
        yield desk


def command(desk, action, *arguments, password=PASSWORD):
    words = ["user", action, str(desk.file), *arguments]
    return CliRunner().invoke(app, words, input=password, catch_exceptions=False).output


def guess(desk, name, address, times=1):
    for _ in range(times):
        with pytest.raises(NotLoggedIn):
            desk.logins.log_in(name, "not the password", address)


def test_nobody_gets_in_until_a_local_command_makes_the_first_engineer(desk):
    guess(desk, "admin", SCREEN)
    assert command(desk, "add", "Åse") == "Added Åse: engineer.\n"
    with pytest.raises(Refusal, match="--role"):
        command(desk, "add", "second")
    with pytest.raises(Refusal, match="already"):
        command(desk, "add", "åse ", "--role", "operator")
    command(desk, "add", "second", "--role", "pharmacist", "--role", "operator")
    assert command(desk, "list") == "Åse: engineer\nsecond: operator, pharmacist\n"
    assert desk.logins.user_of(desk.logins.log_in("ÅSE", PASSWORD, SCREEN), True).name == "Åse"


def test_passwords_are_salted_and_kept_from_other_eyes(desk):
    for name in "one", "two":
        desk.users.add(name, [Role.OPERATOR], PASSWORD, "test")
    guess(desk, PASSWORD, SCREEN)
    file = desk.records.folder / "users.json"
    assert len({user["password"] for user in json.loads(file.read_bytes())}) == 2
    assert PASSWORD not in file.read_text(encoding="utf-8") + str(desk.records.audit.page())
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize("password", ["", "short", "Operator One", "x" * 201])
def test_a_poor_password_makes_no_user(desk, password):
    with pytest.raises(Refusal, match="password"):
        command(desk, "add", "operator one", password=password)
    assert not desk.users.all()


@pytest.mark.parametrize(
    ("change", "action"),
    [(["reset"], "set password of"), (["disable"], "disable user"), (["roles", "operator"], "set roles of")],
)
def test_a_change_to_a_user_ends_their_login_and_is_audited(desk, change, action):
    command(desk, "add", "one")
    token = desk.logins.log_in("one", PASSWORD, SCREEN)
    command(desk, change[0], "one", *change[1:])
    assert desk.logins.user_of(token, True) is None
    desk.records.tidy()
    assert desk.records.audit.page()[0].action == f"{action} one"


def test_a_disabled_user_stays_out_until_reset(desk):
    command(desk, "add", "one")
    command(desk, "disable", "one")
    for password in PASSWORD, "":
        with pytest.raises(NotLoggedIn):
            desk.logins.log_in("one", password, SCREEN)
    command(desk, "reset", "one", password="another password")
    assert desk.logins.log_in("one", "another password", SCREEN)


def test_only_a_persons_doing_keeps_a_login_alive(desk):
    command(desk, "add", "one")
    worked, watched = (desk.logins.log_in("one", PASSWORD, SCREEN) for _ in range(2))
    desk.now_s = 800
    assert desk.logins.user_of(worked, active=True)
    assert desk.logins.user_of(watched, active=False)
    desk.now_s = 901
    assert desk.logins.user_of(worked, active=False)
    assert desk.logins.user_of(watched, active=True) is None


def test_wrong_passwords_mean_ever_longer_waits_but_not_at_the_stations_own_screen(desk):
    command(desk, "add", "one")
    guess(desk, "one", LAPTOP, times=5)
    for wait_s in 5, 10, 20:
        with pytest.raises(Throttled, match=f"in {wait_s} s"):
            desk.logins.log_in("One", PASSWORD, "192.0.2.8")
        desk.now_s += wait_s
        guess(desk, "one", LAPTOP)
    assert desk.logins.log_in("one", PASSWORD, SCREEN)


def test_trying_many_names_from_one_address_is_slowed_too(desk):
    command(desk, "add", "one")
    for number in range(20):
        guess(desk, f"name {number}", LAPTOP)
    with pytest.raises(Throttled):
        desk.logins.log_in("one", PASSWORD, LAPTOP)


def test_a_damaged_users_file_lets_nobody_in_and_is_not_overwritten(desk):
    (file := desk.records.folder / "users.json").write_text("[{")
    with pytest.raises(Refusal, match="damaged"):
        command(desk, "add", "one")
    assert file.read_text() == "[{"
