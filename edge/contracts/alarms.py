"""Every alarm, with its cause and remedy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Alarm:
    fault: bool
    """A fault stops the line until a person clears it. Any other alarm warns, and ends with its cause."""

    cause: str
    remedy: str


def _fault(cause: str, remedy: str) -> Alarm:
    return Alarm(True, cause, f"{remedy} Move every part between the actuator and the good bin to the reject bin.")


def _warning(cause: str, remedy: str) -> Alarm:
    return Alarm(False, cause, remedy)


ALARMS = {
    "unconfirmed_reject": _fault(
        "A rejected part did not reach the reject bin.", "Check the actuator, its air and the reject sensor."
    ),
    "unconfirmed_pass": _fault(
        "A passed part did not reach the good exit.", "Check the actuator and the exit sensor, and look for a jam."
    ),
    "unpassed_at_exit": _fault("A part without a pass reached the good exit.", "Check the actuator and its air."),
    "consecutive_rejects": _fault(
        "Too many parts in a row were rejected.", "Look at the rejects, and check the product and the recipe."
    ),
    "sensor_blocked": _fault("The part sensor is blocked.", "Free the jam, or clean the sensor."),
    "strip_unseen": _fault(
        "The strip has ended, or ran on with no pouch seen.", "If it has not ended, check the part sensor."
    ),
    "encoder_stopped": _fault("Parts are moving but the encoder is not.", "Check the encoder's wheel and cable."),
    "gate_late": _fault(
        "The gate was held up, and may have missed a part.", "Stop other programs on the station, or slow the belt."
    ),
    "pins_failed": _fault("The pins cannot be used, or lost a signal.", "Run `pillsight-station selftest`."),
    "cover_open": _fault("The cover was opened, and the UV lamps are off.", "Close the cover."),
    "lamp_on_too_long": _fault("A UV lamp was on for too long.", "Check the lamps' settings."),
    "rig_at_fault": _fault(
        "Captures are dark, too bright or blurred.", "Check the lamps, and clean and focus the lens."
    ),
    "camera_failed": _fault("The camera stopped giving frames.", "Check its cable and its trigger."),
    "print_ran_dry": _fault("More parts show no print than chance allows.", "Check the printer's ink."),
    "cannot_record": _fault("The station cannot write its records.", "Free disk space, or replace the storage."),
    "records_damaged": _fault("The station's records are damaged.", "Check the disk, and restore a backup."),
    "process_stopped": _fault("A part of the station's software stopped.", "Show the journal to an engineer."),
    "recipe_failed": _fault("The recipe in use cannot be loaded.", "Choose another recipe, or deploy it again."),
    "unchecked_stop": _fault(
        "The station stopped while parts could pass the actuator unchecked.", "Check the station's power."
    ),
    "challenge_failed": _fault(
        "A challenge test was not passed.", "Hold what was made since the last good test, and call QA."
    ),
    "strip_stopped": _warning(
        "The strip is stopped at a pouch that did not pass.",
        "Mark the pouch at the stop position, and clear this. After a start or a fault, mark all back to the sensor.",
    ),
    "retest_due": _warning(
        "The last challenge test failed, so no part can pass.", "Find the cause, and run a challenge test again."
    ),
    "no_priority": _warning(
        "The gate was refused real-time priority, so other programs can delay it.",
        "Run the station as its service, or raise its limit with `ulimit -r 50`.",
    ),
    "recipe_file_missing": _warning(
        "The file that station.recipe names cannot be read, so the station runs its own copy.",
        "Put the file back or remove the setting, and restart the station.",
    ),
    "teach_again": _warning(
        "The recipe is from an older Pillsight, and knows too little to pass anything. Every pouch goes to review.",
        "Teach it again from its captures, and deploy the new version.",
    ),
    "camera_away": _warning("The camera is being reopened.", "Check its cable if this lasts."),
    "score_drift": _warning(
        "Good parts score higher than when they were taught.",
        "Clean the lens, and compare the product with its recipe.",
    ),
    "light_drift": _warning("The lighting has moved from what was taught.", "Check the lamps, and calibrate."),
    "disk_low": _warning(
        "The disk is nearly full.", "Back the station up and free space, or lower the picture budget."
    ),
    "pictures_at_risk": _warning(
        "At this week's rate, the disk will not hold pouches' pictures for as long as is set.",
        "Fit a larger disk, or lower records.picture_days or records.picture_budget_mb.",
    ),
    "pictures_dropped": _warning(
        "Pictures of rejects or pouches were lost, as the disk is too slow or too full.",
        "Free space, or fit faster storage. Each batch's report counts the rejects with no picture.",
    ),
    "broker_away": _warning("The MQTT broker cannot be reached. Messages wait.", "Check the network and the broker."),
    "broker_refuses": _warning(
        "The MQTT broker refuses the station or some of its messages, which wait.",
        "Have an engineer see why in the station's log, or with `pillsight-station doctor`.",
    ),
    "orders_refused": _warning("An orders file was refused.", "See why under Pouches, Strips, and send it again."),
    "awaiting_approval": _warning(
        "The recipe in use is not approved, so no batch can start.", "Ask QA to sign it, under Records, Approvals."
    ),
    "limits_held": _warning(
        "The configuration loosens a limit, and the earlier value still holds.",
        "Ask QA to sign it, under Records, Approvals. Then restart the station.",
    ),
    "results_unwritten": _warning(
        "A strip's results cannot be written, or old ones cannot be erased.",
        "Let the station write to the orders folder and to records.results.",
    ),
    "clock_unsynchronised": _warning("The clock is not synchronised.", "Give the station a time server."),
}
