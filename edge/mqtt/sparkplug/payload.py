"""Sparkplug B's payload, as far as an edge node without devices needs it."""

import time
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

NAMESPACE = "spBv1.0"
SEQUENCE_WRAPS = 256
REBIRTH = "Node Control/Rebirth"

Value: TypeAlias = bool | int | float | str | None


class DataType(IntEnum):
    INT64 = 4
    DOUBLE = 10
    BOOLEAN = 11
    STRING = 12
    DATETIME = 13  # milliseconds since 1970


class Metric(NamedTuple):
    type: DataType
    value: Value
    unit: str = ""


_VALUE_FIELDS = {
    DataType.INT64: "long_value",
    DataType.DOUBLE: "double_value",
    DataType.BOOLEAN: "boolean_value",
    DataType.STRING: "string_value",
    DataType.DATETIME: "long_value",
}
# Each field's number and type, from section 6.4.1. A list is a repeated field.
_SCHEMA: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Payload": {"timestamp": (1, "uint64"), "metrics": (2, ["Metric"]), "seq": (3, "uint64")},
    "Metric": {
        "name": (1, "string"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        "long_value": (11, "int64"),  # uint64 there, which holds a negative number in the same bytes
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "string"),
    },
    "PropertySet": {"keys": (1, ["string"]), "values": (2, ["PropertyValue"])},
    "PropertyValue": {"type": (1, "uint32"), "string_value": (8, "string")},
}


def _payload_class() -> Any:
    """Built here, because code from protoc runs only on the releases of protobuf that match it."""
    file, kinds = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto"), descriptor_pb2.FieldDescriptorProto
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            label, kind = (kinds.LABEL_REPEATED, kind[0]) if isinstance(kind, list) else (kinds.LABEL_OPTIONAL, kind)
            typed = {"type_name": kind} if kind in _SCHEMA else {"type": f"TYPE_{kind}".upper()}
            message.field.add(name=name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


_Payload = _payload_class()


def topic_of(group: str | None, kind: str, node: str) -> str:
    return f"{NAMESPACE}/{group}/{kind}/{node}"


def now_ms() -> int:
    return time.time_ns() // 10**6


def encode(
    metrics: Mapping[str, Metric], at_ms: int, seq: int | None, units: bool = False, historical: bool = False
) -> bytes:
    """The metrics had their values at `at_ms`. Each carries its type, without which Eclipse Tahu cannot read it."""
    payload = _Payload(timestamp=now_ms(), seq=seq)
    for name, (kind, value, unit) in metrics.items():
        content = {"is_null": True} if value is None else {_VALUE_FIELDS[kind]: value}
        metric = payload.metrics.add(name=name, timestamp=at_ms, datatype=kind, **content)
        if historical:
            metric.is_historical = True
        if units and unit:
            metric.properties.keys.append("engUnit")
            metric.properties.values.add(type=DataType.STRING, string_value=unit)
    return bytes(payload.SerializeToString())


def asks_for_rebirth(command: bytes) -> bool:
    try:
        return any(metric.name == REBIRTH and metric.boolean_value for metric in _Payload.FromString(command).metrics)
    except (DecodeError, UnicodeError):
        return False
