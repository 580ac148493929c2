"""Other systems' side of the station: tokens, JSON in pages, and the OpenAPI file."""

import re

import pytest
from typer.testing import CliRunner

from edge.cli import app
from edge.console.server import ROUTES
from edge.records import clock
from tests.waiting import wait_until


def command(floor, *words):
    ran = CliRunner().invoke(app, ["token", words[0], str(floor.plant.file), *words[1:]], catch_exceptions=False)
    return ran.stdout.strip()


def with_token(floor, name, role):
    client = floor.visitor()
    client.headers["Authorization"] = f"Bearer {command(floor, 'add', name, '--role', role)}"
    return client


class Script:
    """Knows nothing of the station but its OpenAPI file, and holds each answer against that."""

    def __init__(self, client):
        self.client, self.document = client, client.get("/api/openapi.json").json()
        self.operations = {
            operation["summary"]: (method, path, operation)
            for path, methods in self.document["paths"].items()
            for method, operation in methods.items()
        }

    def call(self, summary, **fields):
        method, path, operation = self.operations[summary]
        places = {each["name"]: each["in"] for each in operation.get("parameters", [])}
        body = {name: value for name, value in fields.items() if name not in places}
        if body:
            assert set(body) <= set(operation["requestBody"]["content"]["application/json"]["schema"]["properties"])
        query = {name: value for name, value in fields.items() if places.get(name) == "query"}
        answer = self.client.request(method, path.format(**fields), params=query, json=body or None).raise_for_status()
        [(media_type, content)] = operation["responses"]["200"]["content"].items()
        assert answer.headers["content-type"].startswith(media_type)
        if media_type != "application/json":
            return answer.text
        schema = self.document["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]
        assert set(answer.json()) == set(schema["properties"])
        return answer.json()


def test_a_script_with_a_token_and_the_openapi_file_runs_a_batch_and_fetches_its_record(floor):
    script = Script(with_token(floor, "mes", "operator"))
    batch = script.call("Start Batch", lot="MES/7 ?#")["batch"]
    floor.plant.run(4)
    wait_until(lambda: script.call("Get Batch", batch=batch["id"])["counts"]["passed"] == 3)
    assert script.call("Status")["batch"]["id"] == batch["id"]
    assert script.call("End Batch")["batch"]["ended_by"] == batch["user"] == "mes (token)"
    record = script.call("Lot Record", lot=batch["lot"])
    assert (record["status"], record["batches"], record["counts"]["rejected"]) == ("awaiting", [batch["id"]], 1)
    assert script.call("List Lots", limit=1)["items"][0]["lot"] == batch["lot"]
    assert [part["reasons"] for part in script.call("List Parts", batch=batch["id"], rejects_only=True)["items"]] == [
        ["spot"]
    ]
    for summary in "Lot Record As Csv", "Lot Record To Print":
        assert batch["id"] in script.call(summary, lot=batch["lot"])


def test_the_openapi_file_has_every_request_and_no_loose_reference(floor):
    answer = floor.visitor().get("/api/openapi.json")
    document = answer.json()
    described = {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}
    assert described == {(route.method, route.path_format) for route in ROUTES if route.path.startswith("/api/")}
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', answer.text)) <= set(document["components"]["schemas"])


@pytest.mark.parametrize("role", ["qa", "pharmacist"])
def test_a_token_never_signs_or_decides_a_pouch(floor, role):
    client = with_token(floor, f"{role} system", role)
    judging = [
        route
        for route in ROUTES
        if route.method == "POST" and re.search("sign|approvals|review|decide|settle", route.path)
    ]
    assert len(judging) >= 7
    for route in judging:
        assert "token never" in client.post(re.sub(r"\{.*?\}", "1", route.path)).json()["error"]
    uploaded = client.post("/api/orders?file=a.csv", content=floor.orders(1)[1])
    assert uploaded.status_code == (200 if role == "pharmacist" else 403)


def test_a_token_keeps_to_its_role_until_it_is_revoked_and_is_kept_nowhere(floor):
    client = with_token(floor, "historian", "read-only")
    assert client.get("/api/batches").is_success
    assert client.post("/api/batch/start", json={"lot": "L1"}).status_code == 403
    secret = client.headers["Authorization"].split()[1].encode()
    assert secret not in (floor.records.folder / "tokens.json").read_bytes()
    command(floor, "revoke", "Historian")
    assert client.get("/api/batches").status_code == 401
    assert "historian: read-only (revoked)" in command(floor, "list")
    assert [action for _, action in floor.trail()[:2]] == ["revoke token historian", "add token historian"]
    assert secret.decode() not in str(floor.records.audit.page())


def test_pages_hold_each_entry_once_and_the_trail_is_filtered_by_person_day_and_action(floor, monkeypatch):
    late = clock.now().replace(year=2020, month=3, day=1, hour=23, minute=30)
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: late)
        numbers = [floor.records.audit.append("Åse", action, None, None) for action in ["Try 100%", "other"] * 2]
    reader = floor.visitor("read-only")

    def found(**only):
        entries, before = [], ""
        while before is not None:
            page = reader.get("/api/audit", params={"limit": 2, "before": before, **only}).raise_for_status().json()
            assert page["items"] or not before
            entries, before = entries + [entry["id"] for entry in page["items"]], page["next"]
        return entries[::-1]

    assert found(user="ÅSE") == numbers
    assert found(user="Åse", action="y 100%", day="2020-03-01") == numbers[::2]
    assert found(user="Åse", day="2020-03-02") == []
    assert found(user="Åse", day="2020-03-02", zone="Europe/Oslo") == numbers
    assert len(reader.get("/api/audit.csv?user=Åse").text.splitlines()) == 1 + len(numbers)
    for bad in {"day": "tuesday"}, {"day": "9999-12-31"}, {"day": "2020-03-01", "zone": "../x"}, {"limit": 501}:
        assert reader.get("/api/audit", params=bad).status_code == 400
