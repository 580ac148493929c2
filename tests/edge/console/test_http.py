"""The console's guards and limits, over HTTP."""

import http.client
import io
import re
import socket
import zipfile
from unittest.mock import patch

import pytest
import tomli_w

from edge.config.sections import read_config
from edge.console.server import ROUTES, serve_console
from edge.console.trend import THRESHOLD_Y, Trend
from edge.records.recent import RecentPart
from models.recipe import MAX_BYTES, Recipe
from models.refusal import Refusal
from tests.edge.console.floor import CAPSULES, PASSWORD
from tests.line.plant import settings
from tests.models import dots
from tests.waiting import wait_until

MARKUP = "<i>x</i>"


def call(visitor, endpoint):
    return visitor.request(endpoint.method, re.sub(r"\{.*?\}", "1", endpoint.path))


def test_without_a_login_there_is_only_the_login_and_the_state(floor):
    floor.station.start_batch("SECRET-LOT", "test")
    stranger = floor.visitor()
    open_to_all = {each.path for each in ROUTES if call(stranger, each).status_code not in (303, 401)}
    assert open_to_all == {"/login", "/offline.js", "/api/login", "/api/logout", "/api/openapi.json"}
    page = stranger.get("/rejects", follow_redirects=True).text
    assert "Running" in page
    assert "SECRET-LOT" not in page


@pytest.mark.parametrize(
    ("user", "barred"),
    [
        ("operator", "/review /api/reviews/1 /api/orders /api/recipes /api/setup/start /api/teaching /api/files/1"),
        ("engineer", "/api/lot/sign /api/approvals/recipe /api/approvals/limits /api/approvals/off"),
        ("read-only", "/api/batch/start /api/product /api/challenge/start /api/alarms/clear /api/lot/sign /api/orders"),
        (
            "pharmacist",
            "/recipes /api/recipes /api/recipes/choose /api/recipes/rollback /api/setup/calibrate",
        ),
        ("engineer", "/api/reviews/1 /api/orders /api/orders/1/decide /api/orders/1/settle /api/strips/1/settle"),
    ],
)
def test_each_role_keeps_to_its_work_and_no_empty_request_breaks_anything(floor, user, barred):
    visitor = floor.visitor(user)
    answers = [call(visitor, each) for each in ROUTES if each.path not in ("/api/logout", "/api/recipes/rollback")]
    if user != "engineer":
        answers.append(visitor.post("/api/recipes/rollback"))
    assert {answer.url.path for answer in answers if answer.status_code == 403} >= set(barred.split())
    assert max(answer.status_code for answer in answers) < 500


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
    ],
)
def test_another_sites_page_cannot_act(floor, headers):
    operator = floor.visitor("operator")
    assert operator.post("/api/batch/start", data={"lot": "L1"}, headers=headers).status_code == 403
    assert floor.records.batches.current() is None


def test_a_login_cookie_is_guarded_leads_nowhere_else_and_dies_at_logout(floor):
    visitor = floor.visitor()
    cookie = visitor.post("/api/login", data={"name": "operator", "password": PASSWORD}).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    for destination in "//elsewhere.example", "/\\elsewhere", "https://elsewhere.example":
        assert visitor.get("/login", params={"next": destination}).headers["location"] == "/"
    visitor.post("/api/logout")
    assert visitor.get("/api/status", headers={"Cookie": cookie.partition(";")[0]}).status_code == 401


def test_what_people_type_stays_text_and_out_of_the_log(floor, caplog):
    caplog.set_level("INFO")
    pharmacist = floor.reset("pouches").visitor("pharmacist")
    pharmacist.post("/api/batch/start", data={"lot": MARKUP})
    [pouch], orders = floor.orders(1)
    strip = pharmacist.post("/api/orders", params={"file": MARKUP}, content=orders).json()["next"]
    floor.scan(pouch, holding=1)
    for page in "/", "/review", f"/pouches?pouch={pouch}", f"/pouches?patient={MARKUP}", strip, "/batches", "/audit":
        text = pharmacist.get(page).raise_for_status().text
        assert "&lt;" in text
        assert not re.search("<i>x|<b>5 mg", text)
    assert pouch not in "".join(each.getMessage() for each in caplog.records if not each.name.startswith("http"))


def test_a_decision_names_its_pouch_and_a_second_tap_changes_nothing(floor):
    pharmacist = floor.reset("pouches").visitor("pharmacist")
    floor.station.start_batch("L1", "test")
    [pouch], orders = floor.orders(1)
    floor.records.orders.add(orders, "orders.csv", "test")
    floor.scan(pouch, holding=1)
    [review] = floor.records.reviews.queue()
    address, shown = f"/api/reviews/{review.revision}", {"part": review.part, "pouch": pouch, "decision": "accept"}
    assert "Give a reason" in pharmacist.post(address, data=shown).json()["error"]
    shown["why"] = "Counted by hand"
    assert "changed since" in pharmacist.post(address, data=shown | {"pouch": "another"}).json()["error"]
    assert [pharmacist.post(address, data=shown).json()["changed"] for _ in range(2)] == [True, False]
    assert "already decided" in pharmacist.post(address, data=shown | {"decision": "discard"}).json()["error"]
    assert floor.records.stored.get(review.part).fate == "rejected"

    wait_until(lambda: floor.records.stored.get(review.part).files)[0].write_bytes(b"cut off")
    assert "damaged" in pharmacist.get(f"/api/parts/{review.part}/found.jpg").json()["error"]


def test_a_fault_that_was_not_shown_is_not_cleared(floor):
    for fault in "sensor_blocked", "unconfirmed_reject":
        floor.station.alarms.begin(fault)
    answer = floor.visitor("operator").post("/api/alarms/clear", data={"shown": "sensor_blocked"})
    assert "another fault" in answer.json()["error"]
    assert len(floor.station.alarms.faults) == 2


def with_manifest(**changes):
    return Recipe(CAPSULES.manifest.model_copy(update=changes), CAPSULES.members).to_bytes()


def with_a_changed_member():
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(CAPSULES.to_bytes())) as whole, zipfile.ZipFile(packed, "w") as changed:
        for name in whole.namelist():
            changed.writestr(name, whole.read(name) + b" ")
    return packed.getvalue()


UNFIT = {
    "not a whole recipe": b"",
    "cut off": CAPSULES.to_bytes()[:-30],
    "does not match its hash": with_a_changed_member(),
    "Upgrade Pillsight": with_manifest(format=99),
    "cannot run the future recipe": with_manifest(kind="future"),
    "on the desktop": with_manifest(references=(CAPSULES.manifest.references[0].model_copy(update={"score": 0.1}),)),
    "9 × 9": dots.recipe(shape=(9, 9, 3)).to_bytes(),
    "1 band": dots.recipe(shape=(32, 48, 1)).to_bytes(),
}


def test_an_unfit_recipe_is_refused_with_the_cause_and_the_running_one_stays(floor):
    engineer = floor.visitor("engineer")
    floor.station.start_batch("L1", "test")
    stored = set(floor.records.folder.glob("recipes/*"))
    for cause, content in UNFIT.items():
        assert cause in engineer.post("/api/recipes?name=dots", content=content).json()["error"]
    assert "usable name" in engineer.post("/api/recipes?name=../up", content=CAPSULES.to_bytes()).json()["error"]
    floor.plant.run(4)
    wait_until(lambda: engineer.get("/api/status").json()["counts"]["passed"] == 3)
    assert floor.records.recipes.active().version == CAPSULES.version
    assert set(floor.records.folder.glob("recipes/*")) == stored
    assert floor.trail()[: len(UNFIT) + 1] == [("engineer", "fail to deploy recipe")] * (len(UNFIT) + 1)


def begin_upload(floor, cookies, path, length):
    connection = http.client.HTTPConnection("127.0.0.1", floor.station.config.console.port, timeout=60)
    headers = {"Content-Length": length, "Expect": "100-continue", "Cookie": "; ".join(map("=".join, cookies.items()))}
    connection.request("POST", path, headers=headers)
    return connection


@pytest.mark.parametrize(
    ("user", "path", "status"),
    [("engineer", "/api/recipes", 413), ("pharmacist", "/api/orders", 413), (None, "/api/recipes", 401)],
)
def test_an_upload_is_refused_before_its_body_is_read(floor, user, path, status):
    connection = begin_upload(floor, floor.visitor(user).cookies, path, MAX_BYTES + 1)
    assert connection.getresponse().status == status
    connection.close()


def test_an_upload_that_breaks_off_changes_nothing_and_blocks_no_other(floor):
    pharmacist, strips = floor.visitor("pharmacist"), floor.records.strips.page()
    connection = begin_upload(floor, pharmacist.cookies, "/api/orders?file=a.csv", 1000)
    assert b"100 Continue" in connection.sock.recv(100)
    connection.send(b"pouch,item,quantity\n1,dot,1\n")
    assert pharmacist.post("/api/orders?file=b.csv").status_code == 429
    connection.close()
    wait_until(lambda: pharmacist.post("/api/orders?file=b.csv").status_code == 400)
    assert floor.records.strips.page() == strips


def test_forms_and_numbers_have_limits_too(floor):
    operator = floor.visitor("operator")
    assert operator.post("/api/login", content=iter([b"x" * 10_000] * 2)).status_code == 413
    assert operator.post("/api/batch/start", data={"lot": "x" * 501}).status_code == 400
    assert operator.post("/api/batch/start", content=b"lot=\xff%00").status_code == 400
    assert operator.get("/audit", params={"before": 2**63}).status_code == 400
    assert operator.post("/api/challenge/start", data={"parts": -1}).json()["error"].startswith("Parts")
    assert "width" in floor.visitor("engineer").post("/api/setup/calibrate?field_width_mm=inf").json()["error"]


def test_an_action_takes_json_as_it_takes_a_form(floor):
    operator, as_json = floor.visitor("operator"), {"Content-Type": "application/json"}
    for body in b"{", b"[]", b'{"lot": {}}', b'{"lot": null}', b"[" * 9000, b"\xff":
        assert operator.post("/api/batch/start", content=body, headers=as_json).status_code == 400
    assert operator.post("/api/batch/start", content=b'{"lot": 1.10}', headers=as_json).is_success
    assert floor.records.batches.current().lot == "1.10"


def test_only_images_of_teaching_and_captures_can_be_fetched(floor):
    engineer = floor.visitor("engineer")
    (floor.records.folder / "private.png").touch()
    for place in "users.json", "private.png", "captures/%2e%2e/private.png", "captures/%00.png", "captures/none.png":
        assert engineer.get(f"/api/files/{place}").status_code == 404


def test_however_many_watch_inspection_is_asked_for_one_picture(floor):
    watchers = [floor.visitor("operator") for _ in range(5)]
    with (
        patch("edge.console.fragments.time") as clock,
        patch.object(floor.station, "preview", wraps=floor.station.preview) as latest,
    ):
        for looks, now_s in enumerate([1e12, 1e12 + 1], 1):
            clock.monotonic.return_value = now_s
            assert len({watcher.get("/").text for watcher in watchers * 3}) == 1
            assert latest.call_count == looks
    floor.fall_silent()  # its fragments have seen the far future
    floor.serve()


def test_the_trend_keeps_each_score_on_its_side_of_the_threshold():
    scores = [0, 0.99, 1, 1e9, None]
    fates = ["passed", "passed", "rejected", "rejected", "rejected"]
    trend = Trend.of([RecentPart(0, "", "batch", *part, None) for part in zip(fates, scores, strict=True)])
    assert [THRESHOLD_Y < y <= 100 for _, y in trend.good] == [True] * 2
    assert [0 <= y <= THRESHOLD_Y for _, y in trend.bad] == [True] * 3


def test_a_port_in_use_is_refused(floor):
    with pytest.raises(Refusal, match="cannot listen"), serve_console(floor.station, floor.setup):
        pass
    socket.create_connection(("127.0.0.1", floor.station.config.console.port)).close()


@pytest.mark.parametrize(
    ("console", "cause"),
    [
        ({"host": "0.0.0.0"}, "loopback only"),
        ({"host": "localhost.example"}, "loopback only"),
        ({"demo": True, "https": {}}, "stays on loopback"),
    ],
)
def test_neither_plain_http_nor_the_demo_can_leave_loopback(tmp_path, console, cause):
    (file := tmp_path / "station.toml").write_text(tomli_w.dumps(settings(console=console)))
    with pytest.raises(Refusal, match=cause):
        read_config(file)


def test_the_demo_is_refused_on_real_pins(floor):
    config = floor.station.config
    pins, console = config.pins.model_copy(update={"driver": "gpiod"}), config.console.model_copy(update={"demo": True})
    with (
        patch.object(floor.station, "config", config.model_copy(update={"pins": pins, "console": console})),
        pytest.raises(Refusal, match="simulated station only"),
        serve_console(floor.station, floor.setup),
    ):
        pass
