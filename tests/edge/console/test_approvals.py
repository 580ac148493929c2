"""Signing over HTTP: looser limits, and switching approval off and on."""

import httpx
import tomli
import tomli_w

from edge.access.roles import Role
from edge.access.users import Users
from edge.config.sections import read_config
from edge.console.server import serve_console
from edge.services.setup import Setup
from hw.sim.wire import spare_port
from tests.edge.console.floor import PASSWORD, open_floor, quick_hashing
from tests.line.plant import Plant


def test_a_looser_limit_runs_only_after_a_signature_and_a_restart(tmp_path):
    port = spare_port()
    with quick_hashing(), Plant(tmp_path, console={"port": port}) as plant:
        with plant.station() as station:
            Users(station.records).add("qa", [Role.QA], PASSWORD, "test")
        sections = tomli.loads(plant.file.read_text("utf-8"))
        sections["product"]["waive_unseen_print"] = True
        plant.file.write_text(tomli_w.dumps(sections), "utf-8")
        plant.config = read_config(plant.file)

        with (
            plant.station() as station,
            serve_console(station, Setup(station)),
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as qa,
        ):
            assert (station.config.product.waive_unseen_print, "limits_held" in station.alarms.active) == (False, True)
            qa.post("/api/login", json={"name": "qa", "password": PASSWORD})
            assert "product.waive_unseen_print" in qa.get("/approvals").text
            shown = qa.get("/api/approvals").json()
            signing = {"hash": shown["limits_hash"], "password": PASSWORD}
            for wrong in {"password": ""}, {"hash": "0"}:
                assert "nothing was signed" in qa.post("/api/approvals/limits", json=signing | wrong).json()["error"]
            signature = qa.post("/api/approvals/limits", json=signing).json()["signature"]
            assert (signature["user"], signature["meaning"]) == ("qa", "approve limits")

            off = {"hash": shown["switch_off_hash"], "password": PASSWORD, "why": "Trials"}
            assert qa.post("/api/approvals/off", json=off).is_success
            assert "not required" in qa.get("/approvals").text
            qa.post("/api/approvals/on")
            assert "changed since" in qa.post("/api/approvals/off", json=off).json()["error"]
            assert qa.post("/api/audit/verify").is_success

        with plant.station() as station:
            assert (station.config.product.waive_unseen_print, "limits_held" in station.alarms.active) == (True, False)


def test_the_demo_signs_without_a_password(tmp_path):
    with open_floor(tmp_path, demo=True) as floor:
        demo = floor.reset().visitor()
        demo.post("/api/batch/start", json={"lot": "L1"})
        demo.post("/api/batch/end")
        assert "Your password" not in demo.get("/lot?lot=L1").raise_for_status().text
        signing = {
            "lot": "L1",
            "decision": "release",
            "hash": demo.get("/api/lot?lot=L1").json()["hash"],
            "why": "Seen",
        }
        assert demo.post("/api/lot/sign", json=signing).json()["signature"]["user"] == "demo"
