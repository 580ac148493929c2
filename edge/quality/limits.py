"""Where approval is required, a limit that the configuration loosens keeps its old value until QA has signed."""

import json
import math
from collections.abc import Iterator
from typing import Any

from edge.config.sections import Config
from edge.quality.policy import approval_required
from edge.records.database import NEWEST, Row
from edge.records.settings import Values, product_setting
from edge.records.signatures import Facts, Signature
from edge.storage.store import Records
from models.refusal import Refusal
from models.verdict import SEVERITIES

SUBJECT = "limits"
LOT_LIMITS = {severity: f"max_{severity}_percent" for severity in SEVERITIES}
PRODUCT_LIMITS = ("waive_unseen_print", *LOT_LIMITS.values())  # each is looser when higher, and loosest when not set
GATE_LIMITS = ("consecutive_rejects",)


class HeldLimit(Row):
    key: str
    in_force: bool | int | float
    asked: bool | int | float | None


def hold_back(config: Config, records: Records) -> Config:
    """The configuration with which the station may run. Call it at each start, before the settings are recorded."""
    last = records.settings.before(NEWEST)
    held: dict[str, HeldLimit] = {}
    if last and approval_required(records):
        signed = _signed_since(records, last.entry)
        held = {each.key: each for each in _loosened(config, last.settings) if _fact(each) not in signed}
    records.database.set_fact("held_limits", json.dumps([each.model_dump() for each in held.values()]))

    def restored(section: str, settings: Any) -> Any:
        kept = {name: held[key].in_force for name, _ in settings if (key := f"{section}.{name}") in held}
        return settings.model_copy(update=kept)

    products = {name: restored(f"products.{name}", product) for name, product in config.products.items()}
    return config.model_copy(
        update={
            "gate": restored("gate", config.gate),
            "product": restored("product", config.product),
            "products": products,
        }
    )


def held_limits(records: Records) -> list[HeldLimit]:
    """Those that the present run keeps at their old values."""
    return [HeldLimit(**each) for each in json.loads(records.database.fact("held_limits") or "[]")]


def limit_facts(records: Records) -> Facts:
    return dict(map(_fact, held_limits(records)))


def limits_signed(records: Records) -> bool:
    """Whether the limits that are held will apply at the next start."""
    last = records.settings.before(NEWEST)
    signed = _signed_since(records, last.entry if last else 0)
    return all(_fact(each) in signed for each in held_limits(records))


def sign_limits(records: Records, user: str, shown_hash: str, why: str) -> Signature:
    if limits_signed(records):
        raise Refusal("No looser limit awaits approval.")
    return records.signatures.add(user, "approve limits", SUBJECT, limit_facts(records), shown_hash, why)


def _loosened(config: Config, last: Values) -> Iterator[HeldLimit]:
    pairs = {f"gate.{name}": (last.get(f"gate.{name}"), getattr(config.gate, name)) for name in GATE_LIMITS}
    for name in PRODUCT_LIMITS:
        own = {f"products.{product}.{name}": product for product in config.products}
        for key, product in own.items():
            pairs[key] = product_setting(last, product, name), getattr(config.products[product], name)
        # A product whose section was removed now falls under [product], which so must be as strict as that was.
        inherited = [value for key, value in last.items() if key.endswith(f".{name}") and key not in own]
        pairs[f"product.{name}"] = min(inherited, key=_looseness, default=None), getattr(config.product, name)
    for key, (old, new) in pairs.items():
        if old is not None and _looseness(new) > old:
            yield HeldLimit(key=key, in_force=old, asked=new)


def _looseness(limit: float | None) -> float:
    return math.inf if limit is None else limit


def _fact(limit: HeldLimit) -> tuple[str, object]:
    return limit.key, [limit.in_force, limit.asked]


def _signed_since(records: Records, entry: int) -> list[tuple[str, object]]:
    signatures = [each for each in records.signatures.of(SUBJECT) if each.entry > entry]
    return [fact for each in signatures for fact in (records.signatures.facts_of(each) or {}).items()]
