"""A Sparkplug host that reads and writes payloads with Eclipse Tahu's own code, and holds the node to the rules."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.subscribeoptions import SubscribeOptions

from tests.waiting import PATIENCE_S

MODULES = [Path(root, "sparkplug/node_modules") for root in (sys.prefix, Path(__file__).parents[1] / ".venv")]
CODEC = """
const codec = require("sparkplug-payload").get("spBv1.0");
const plain = (_, value) => (value && value.toNumber ? value.toNumber() : value);
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const given = JSON.parse(line);
  const result = typeof given === "string"
    ? codec.decodePayload(Buffer.from(given, "hex"))
    : Buffer.from(codec.encodePayload(given)).toString("hex");
  console.log(JSON.stringify(result, plain));
});
"""
GROUP, NODE = "Packaging", "line-1"
REBIRTH = "Node Control/Rebirth"


class Scada:
    """`values` are the node's current metrics, and `history` has (time, name, value) for those flagged historical."""

    def __init__(self, broker, ask_after_reconnecting=True):
        if not (shutil.which("node") and any(folder.is_dir() for folder in MODULES)):
            pytest.skip("Node.js or sparkplug-payload is not installed: run scripts/install-test-tools")
        self.messages, self.history, self.violations, self.values = [], [], [], {}
        self.online, self._bd_seq, self._seq = False, None, None
        self._asks, self._subscribed, self._lock = ask_after_reconnecting, threading.Event(), threading.Lock()
        paths = {"NODE_PATH": os.pathsep.join(map(str, MODULES))}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self._codec = subprocess.Popen(["node", "-e", CODEC], env=os.environ | paths, **pipes)
        self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        as_sent = SubscribeOptions(qos=1, noLocal=True, retainAsPublished=True)
        self._client.on_connect = lambda client, *_: client.subscribe(f"spBv1.0/{GROUP}/#", options=as_sent)
        self._client.on_subscribe, self._client.on_message = self._resume, self._receive
        self._client.reconnect_delay_set(0.1, 0.1)
        self._client.connect("127.0.0.1", broker.port)
        self._client.loop_start()
        assert self._subscribed.wait(PATIENCE_S)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()
        self._client = None  # paho closes its last sockets only when it is dropped
        self._codec.communicate()
        assert self.violations == []

    def of(self, kind):
        return [payload for each, payload in list(self.messages) if each == kind]

    def bd_seqs(self, kind):
        return [metric["value"] for each in self.of(kind) for metric in each["metrics"] if metric["name"] == "bdSeq"]

    def command(self, name, kind="Boolean", value=True):
        payload = {"timestamp": int(time.time() * 1000), "metrics": [{"name": name, "type": kind, "value": value}]}
        self.send(f"spBv1.0/{GROUP}/NCMD/{NODE}", bytes.fromhex(self._tahu(payload)))

    def say(self, host, online, timestamp):
        self.send(f"spBv1.0/STATE/{host}", json.dumps({"online": online, "timestamp": timestamp}), retain=True)

    def send(self, topic, payload, retain=False):
        self._client.publish(topic, payload, qos=1, retain=retain)

    def _tahu(self, given):
        with self._lock:
            print(json.dumps(given), file=self._codec.stdin)
            return json.loads(self._codec.stdout.readline())

    def _resume(self, *_):
        self.online = False
        if self._subscribed.is_set() and self._asks:
            self.command(REBIRTH)
        self._subscribed.set()

    def _receive(self, _, __, message):
        kind = message.topic.split("/")[2]
        try:
            payload = self._tahu(message.payload.hex())
            assert message.topic == f"spBv1.0/{GROUP}/{kind}/{NODE}"
            assert (message.qos, message.retain) == (int(kind == "NDEATH"), False)
            {"NBIRTH": self._birth, "NDATA": self._data, "NDEATH": self._death}[kind](payload)
            self.messages.append((kind, payload))
        except Exception as error:  # which would otherwise end paho's thread unseen
            self.violations.append(f"{kind}: {error!r}")

    def _birth(self, payload):
        assert payload["seq"] == 0 < payload["timestamp"]
        assert all(metric["timestamp"] and not metric.get("isHistorical") for metric in payload["metrics"])
        self._types = {metric["name"]: metric["type"] for metric in payload["metrics"]}
        self.values = {metric["name"]: metric["value"] for metric in payload["metrics"]}
        assert len(self._types) == len(payload["metrics"])
        assert (self._types["bdSeq"], self._types[REBIRTH], self.values[REBIRTH]) == ("Int64", "Boolean", False)
        self.online, self._bd_seq, self._seq = True, self.values["bdSeq"], 0

    def _data(self, payload):
        if not self.online:
            assert self._asks, "data came without a birth"
            return
        self._seq = (self._seq + 1) % 256
        assert payload["seq"] == self._seq
        for metric in payload["metrics"]:
            name, value = metric["name"], metric["value"]
            assert metric["type"] == self._types[name]
            assert 0 < metric["timestamp"] <= payload["timestamp"]
            if metric.get("isHistorical"):
                self.history.append((metric["timestamp"], name, value))
            else:
                assert value != self.values[name], f"{name} was sent without a change"
                self.values[name] = value

    def _death(self, payload):
        assert "seq" not in payload
        (metric,) = payload["metrics"]
        assert (metric["name"], metric["type"]) == ("bdSeq", "Int64")
        self.online &= metric["value"] != self._bd_seq
