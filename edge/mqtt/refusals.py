"""Why a broker is of no use, and what to do about it. No message holds a secret."""

from paho.mqtt.reasoncodes import ReasonCode

from models.refusal import Refusal

ENOUGH_BYTES = 65536  # several times a Sparkplug birth, which is the longest message
SLOW_DOWN = "Raise the broker's limits for this client, or lower mqtt.messages_per_s"
REMEDIES = {  # by the reason codes of MQTT 5, section 2.4
    0x85: "Let the broker accept client identifiers that start with pillsight",
    0x86: "Check the user and the password",
    0x8A: "Lift the ban at the broker",
    0x8C: "Let the broker take a password or a client certificate",
    0x8E: "Another station has the same name. Give each its own",
    0x90: "Check which topic names the broker allows",
    0x93: SLOW_DOWN,
    0x95: "Raise the broker's limit on the size of a message",
    0x96: SLOW_DOWN,
    0x97: SLOW_DOWN,
    0x9B: "Let the broker use QoS 1, without which it cannot confirm a message",
    0x9C: "Set mqtt.broker to the one that it names in its log",
    0x9D: "Set mqtt.broker to its new address",
}
UNSUPPORTED_VERSION, NOT_AUTHORISED, TOO_LARGE, NO_RETAIN, QOS_NOT_SUPPORTED = 0x84, 0x87, 0x95, 0x9A, 0x9B
PASSING = (0x88, 0x89, 0x8B, 0x8D, 0x9F)  # unavailable, busy, shutting down, keep-alive missed, too many connections


class BrokerAway(Refusal):
    """It cannot be reached, or was lost."""


class Unreachable(BrokerAway):
    """Nothing at all was sent to it."""


class BrokerRefuses(BrokerAway):
    """It is there, and will go on refusing until somebody changes a setting."""


class TooLarge(BrokerRefuses):
    def __init__(self, broker: str, what: str, size: int, limit: float | None = None) -> None:
        super().__init__(
            f"The broker {broker} limits the size of packets{f' to {limit} bytes' if limit else ''}, and {what} has "
            f"{size} bytes. Allow {ENOUGH_BYTES} (max_packet_size and message_size_limit in Mosquitto), and restart it."
        )
        self.size = size


def refusal(broker: str, what: str, reason: ReasonCode, if_not_authorised: str) -> BrokerAway:
    remedy = if_not_authorised if reason.value == NOT_AUTHORISED else REMEDIES.get(reason.value, "See the broker's log")
    kind = BrokerAway if reason.value in PASSING else BrokerRefuses
    return kind(f"The broker {broker} {what} ({reason}). {remedy}.")
