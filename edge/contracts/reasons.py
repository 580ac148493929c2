"""The reasons for a reject that name no defect of the part, each with its meaning and remedy."""

from typing import NamedTuple

from edge.contracts.alarms import ALARMS


class Explanation(NamedTuple):
    meaning: str
    remedy: str


_RERUN = "The part may be good. Send it through again, if the plant's rules allow it."
_FEEDER = "Check that the feeder sends parts one by one, and well apart."
_REVIEW = "A pharmacist decides the pouch under Review."
_LIGHT = "Check the lamps and the cover, clean the lens, and calibrate."
_REPORT = "If it happens again, show the station's journal to an engineer."

_EXPLANATIONS = {
    "late": ("Its verdict did not reach the gate in time.", "If this is frequent, slow the feed or the belt."),
    "no_frame": ("Its frame was lost, too old or a repeat.", "Check the camera's cable and its trigger."),
    "moved": ("It moved between the exposures of its bands.", "Let the belt settle for longer: hold_settle_ms."),
    "two_parts": ("Two parts touched, or were in view together.", _FEEDER),
    "too_close": ("It was too near another part to be sorted alone.", _FEEDER),
    "too_short": ("The sensor saw something shorter than a part.", "Look for fragments, and clean the sensor."),
    "no_barcode": ("No pouch number could be read on it.", "Check the packer's printer. " + _REVIEW),
    "no_order": ("The station has no order for its number.", "Send the orders before the strip. " + _REVIEW),
    "order_cancelled": ("Its order was cancelled.", _REVIEW),
    "order_conflict": ("Its number has two different orders.", "A pharmacist settles which stands, under Strips."),
    "pouch_reused": ("Its number has been used before.", _REVIEW),
    "order_unreadable": ("Its order had a bad row, or its file changed after it was read.", "Send its order again."),
    "unknown_item": ("Its order has an item that the recipe was not taught.", "Teach the item. " + _REVIEW),
    "bad_quantity": ("Its order has a quantity that the station cannot check.", _REVIEW),
    "teach_again": ("Its recipe is from 0.1.0, and cannot pass a pouch.", "Teach the recipe again. " + _REVIEW),
    "print_unseen": ("No view showed its print.", "If this is frequent, check that parts roll under the camera."),
    "lamp_too_dim": ("The light was much weaker than in teaching.", _LIGHT),
    "lamp_too_bright": ("The light was much stronger than in teaching, or a highlight was clipped.", _LIGHT),
    "lens_blurred": ("The picture was less sharp than in teaching.", "Clean and focus the lens."),
    "wrong_size": ("The capture's size does not fit the recipe.", "Check the camera's settings, and calibrate."),
    "wrong_bands": ("The capture's bands do not fit the recipe.", "Check the product's lamps in the configuration."),
    "uncalibrated": ("The calibration does not fit this camera and product.", "Calibrate, under Set-up."),
    "no_recipe": ("It came while its recipe was not loaded.", _RERUN),
    "crashed": ("Inspection failed on it.", _REPORT),
    "rejected": ("The gate rejected it, but inspection's reason was lost.", _REPORT),
    "no_batch": ("Its batch ended before it reached the actuator.", _RERUN),
    "restart": ("It was near parts that were on the belt before the station started.", _RERUN),
    "belt_stopped": ("The belt stopped, and the gate lost track of its place.", _RERUN),
    "fault": ("It was on the belt during a fault.", "Records has the fault, under Alarms."),
    "stopped": ("It was on the belt when the station was shut down.", _RERUN),
    "station_stopped": (
        "The station stopped while it was on the belt, so nobody knows which bin it reached.",
        "Treat what lay between the actuator and the good bin as rejected.",
    ),
    "not_recording": ("It came while the station could not write its records.", "Check the disk and its free space."),
}


def explain(reason: str) -> Explanation | None:
    """None for a defect, which its picture explains."""
    if reason in _EXPLANATIONS:
        return Explanation(*_EXPLANATIONS[reason])
    return Explanation(ALARMS[reason].cause, ALARMS[reason].remedy) if reason in ALARMS else None
