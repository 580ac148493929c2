import json
import logging
import shutil
import ssl
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from edge.config.mqtt import BrokerSettings
from edge.contracts.payloads import PAYLOADS
from edge.mqtt.access import Access
from edge.mqtt.negotiation import connect
from edge.mqtt.refusals import BrokerAway
from edge.mqtt.schemas import schemas
from models.refusal import Refusal
from tests.edge.desk import BAD, GOOD, Desk
from tests.edge.mqtt.publishing import desk_for, publishing
from tests.mosquitto import Broker, Subscriber
from tests.waiting import wait_until
from tools.demo.broker import embedded_broker

SECRET = "hunter2-æ"
LOCALHOST = x509.DNSName("localhost")


def test_the_plant_hears_state_statistics_and_events_in_the_published_form(tmp_path):
    with Broker(tmp_path) as broker, desk_for(broker, tmp_path) as desk:
        with Subscriber(broker) as plant:
            with publishing(desk):
                desk.send(GOOD, GOOD, GOOD, BAD)
                desk.records.alarms.begin("cover_open")
                wait_until(lambda: plant.retained.get("state", {}).get("alarms") and plant.summed("seen"))
                assert plant.retained["status"]["online"]
            wait_until(lambda: not plant.retained["status"]["online"])
        [interval] = [each for each in plant.of("statistics") if each["counts"]["batch"]["seen"]]
        assert (interval["yield"], interval["counts"]["batch"]["reasons"], interval["light"]) == (
            0.75,
            {"spot": 1},
            0.9,
        )
        kinds = {f"pillsight/plant/line-1/{kind.topic}": kind for kind in PAYLOADS}
        for topic, payload in plant.received:
            assert kinds[topic].model_validate_json(payload).payload() == payload
        with Subscriber(broker) as latecomer:
            wait_until(lambda: len(latecomer.retained) == 2)
        state = latecomer.retained["state"]
        assert (state["batch"]["counts"]["passed"], state["alarms"][0]["fault"]) == (3, True)
        assert desk.records.outbox.waiting() == 0


def test_nothing_is_lost_or_out_of_order_when_the_broker_stops_restarts_or_stalls(tmp_path):
    with Broker(tmp_path) as broker, desk_for(broker, tmp_path) as desk, Subscriber(broker) as plant:
        rejects = []
        with publishing(desk) as publisher:
            for fail, recover in (broker.stop, broker.start), (broker.stall, broker.resume):
                wait_until(lambda: not publisher.warnings)
                rejects += desk.send(*[BAD] * 200)
                fail()
                rejects += desk.send(*[BAD] * 200)
                wait_until(lambda: publisher.warnings)
                recover()
            wait_until(lambda: len(plant.of("events/reject")) == 800 and plant.summed("rejected") == 800)
    assert [event["part"] for event in plant.of("events/reject")] == rejects
    sequence = [payload["sequence"] for _, payload in plant.messages.values()]
    assert sequence == list(range(1, len(sequence) + 1))


def test_each_part_is_in_exactly_one_interval_across_restarts(tmp_path):
    with Broker(tmp_path) as broker, desk_for(broker, tmp_path) as desk, Subscriber(broker) as plant:
        for _ in range(3):
            desk.send(GOOD, BAD)
            desk.see()
            with publishing(desk) as publisher:
                wait_until(lambda: not publisher.warnings)
            desk.send(GOOD)
            desk.kill_and_restart()
        with publishing(desk):
            wait_until(lambda: plant.summed("unknown") == 3)
    assert [plant.summed(name) for name in ("seen", "passed", "rejected", "in_flight")] == [12, 6, 3, 0]


def test_a_message_that_the_broker_forbids_stays_in_the_outbox(tmp_path, caplog):
    (tmp_path / "acl").write_text("topic readwrite pillsight/+/+/status\ntopic readwrite pillsight/+/+/state\n")
    with (
        Broker(tmp_path, f"allow_anonymous true\nacl_file {tmp_path}/acl") as broker,
        desk_for(broker, tmp_path) as desk,
    ):
        with publishing(desk) as publisher:
            wait_until(lambda: "refused a message (Not authorized). Give this user access" in caplog.text)
            assert publisher.warnings
        assert desk.records.outbox.after(0, 1)[0].sequence == 1


def test_a_broker_without_mqtt_5_gets_every_message(tmp_path):
    with embedded_broker() as url, Desk(tmp_path, mqtt={"broker": url}) as desk, publishing(desk):
        desk.send(BAD)
        wait_until(lambda: desk.records.database.fact("delivered"))
        wait_until(lambda: not desk.records.outbox.waiting())


def test_a_password_opens_the_broker_and_stays_out_of_the_log(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    if not shutil.which("mosquitto_passwd"):
        pytest.skip("Mosquitto is not installed")
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "passwords", "line", SECRET], check=True)
    (tmp_path / "secret").write_text(f"{SECRET}\r\n", encoding="utf-8-sig")
    with Broker(tmp_path, f"password_file {tmp_path}/passwords") as broker:
        with desk_for(broker, tmp_path, user="line", password_file="secret") as desk, publishing(desk) as publisher:
            wait_until(lambda: not publisher.warnings)
        (folder := tmp_path / "other").mkdir()
        with desk_for(broker, folder, user="line", password=f"{SECRET}!") as desk, publishing(desk):
            wait_until(lambda: "Check the user and the password" in caplog.text)
    assert SECRET not in caplog.text + repr(desk.config)


@pytest.mark.parametrize(
    "mqtt",
    [
        {"broker": f"mqtt://line:{SECRET}@127.0.0.1"},
        {"broker": "127.0.0.1:1883"},
        {"broker": "mqtt://127.0.0.1:99999"},
        {"broker": "mqtt://127.0.0.1", "password": SECRET},
        {"broker": "mqtt://127.0.0.1", "ca_file": "ca.pem"},
    ],
)
def test_settings_that_cannot_work_are_refused_without_repeating_a_secret(tmp_path, mqtt):
    with pytest.raises(Refusal, match="mqtt") as refusal:
        Desk(tmp_path, mqtt=mqtt)
    assert SECRET not in str(refusal.value)


def certificate(folder, name, issuer=None, is_authority=False):
    """For the name `localhost`, with its key in the same file. Self-signed, unless an issuer's file is given."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(timezone.utc)
    subject, signer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, issuer.stem if issuer else name))
    extension = x509.BasicConstraints(True, None) if is_authority else x509.SubjectAlternativeName([LOCALHOST])
    signed = (
        x509.CertificateBuilder(signer, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(extension, critical=is_authority)
        .sign(serialization.load_pem_private_key(issuer.read_bytes(), None) if issuer else key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, folder / f"{name}.pem"
    path.write_bytes(
        signed.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return path


def test_tls_checks_the_broker_and_proves_the_station(tmp_path):
    server, station, stranger = (certificate(tmp_path, name) for name in ("server", "station", "stranger"))
    tls = f"cafile {station}\ncertfile {server}\nkeyfile {server}\nrequire_certificate true\nallow_anonymous true"
    with Broker(tmp_path, tls) as broker:
        right = {"broker": f"mqtts://localhost:{broker.port}", "ca_file": server, "certificate_file": station}
        connect(Access(BrokerSettings(**right))).close()
        for wrong, cause in [
            ({"ca_file": stranger}, "not trusted"),
            ({"ca_file": None}, "not trusted"),
            ({"broker": f"mqtts://127.0.0.1:{broker.port}"}, "not trusted"),
            ({"certificate_file": stranger}, None),
            ({"certificate_file": None}, None),
        ]:
            with pytest.raises(BrokerAway, match=cause):
                connect(Access(BrokerSettings(**right | wrong)))
        with pytest.raises(Refusal, match="PEM files"):
            Access(BrokerSettings(**right | {"ca_file": tmp_path / "mosquitto.conf"}))


def test_an_authority_from_plain_openssl_is_trusted_where_python_verifies_strictly(tmp_path, monkeypatch):
    def as_in_python_3_13(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    usual = ssl.create_default_context
    authority = certificate(tmp_path, "authority", is_authority=True)
    server = certificate(tmp_path, "server", issuer=authority)
    monkeypatch.setattr("ssl.create_default_context", as_in_python_3_13)
    with Broker(tmp_path, f"certfile {server}\nkeyfile {server}\nallow_anonymous true") as broker:
        access = Access(BrokerSettings(broker=f"mqtts://localhost:{broker.port}", ca_file=authority))
        connect(access).close()
        access.tls.verify_flags |= ssl.VERIFY_X509_STRICT
        with pytest.raises(BrokerAway, match="not trusted"):
            connect(access)


def test_the_published_schemas_are_those_of_the_code():
    docs = Path(__file__).parents[3] / "docs"
    published = {path.name: json.loads(path.read_bytes()) for path in (docs / "schemas").iterdir()}
    assert published == schemas(), "Run: python -m edge.mqtt.schemas docs/schemas"
    manual = (docs / "mqtt.md").read_text(encoding="utf-8")
    assert all(f"schemas/{name}" in manual for name in published)
