"""Stories of the gate in virtual time, checked where the parts land."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.contracts.activity import Activity
from edge.gate.messages import Decision, Job, ResetPressed
from tests.line.virtual import ENCODER, MS, SENSORS, VirtualStation, configured, part

REJECT = {"gate": {"wiring": "reject"}}
LINES = {
    "accept, timed": (),
    "reject, timed": (REJECT,),
    "accept, encoder": (ENCODER,),
    "reject, encoder": (REJECT, ENCODER),
}
UV = {
    "belt": {"speed_mm_s": 100, "coast_mm": 2, "encoder_mm": 1},
    "pins": {"trigger": {"pin": 10}, "hold": {"pin": 11}, "cover_closed": {"pin": 12}},
    "lamps": {"a": {"pin": 13}, "b": {"pin": 14}},
    "product": {"lamps": ["a", "b"]},
}


@pytest.fixture(params=LINES.values(), ids=LINES)
def line(request):
    return VirtualStation(configured(*request.param))


@pytest.fixture(params=LINES.values(), ids=LINES)
def confirmed(request):
    return VirtualStation(configured(*request.param, SENSORS))


def three():
    return part(1), part(2), part(3)


def test_good_parts_pass_and_a_bad_one_between_them_does_not(confirmed):
    confirmed.send(part(1), part(2, defective=True), part(3))
    assert confirmed.bins == ([1, 3], [2])
    assert (confirmed.fates, confirmed.tripped) == ({"passed": 2, "rejected": 1}, [])


def test_a_late_pass_rejects_its_part_and_fits_no_other(line):
    line.latency_ms = lambda part: 125 if part.label == 2 else 20
    line.send(*three())
    assert (line.bins, line.reasons) == (([1, 3], [2]), {"late": 1})


def test_a_part_whose_frame_is_lost_is_rejected_and_its_neighbours_pass(line):
    line.deliver = lambda frame: [] if frame.part.label == 2 else [frame]
    line.send(*three())
    assert line.bins == ([1, 3], [2])


def test_a_pass_from_an_earlier_run_fits_no_part(line):
    line.kill()
    line.run(500)
    line.start()
    line.latency_ms = lambda part: 1e6
    line.on_report = lambda report: isinstance(report, Job) and line.tell(Decision("run1-1", True))
    line.run(200)
    line.send(part(1))
    assert line.bins == ([], [1])


@pytest.mark.parametrize("mode", ["idle", "setup", "challenge"])
def test_outside_a_batch_every_part_is_rejected(line, mode):
    line.activity = Activity(mode)
    line.run(200)
    line.line.by_hand += three()
    line.send()
    assert line.bins == ([], [1, 2, 3])


@pytest.mark.parametrize(("pitch_mm", "reason"), [(14, {"two_parts": 1}), (20, {"too_close": 2})])
def test_parts_that_touch_or_crowd_are_both_rejected(line, pitch_mm, reason):
    line.send(part(1), part(2, pitch_mm=pitch_mm), part(3, pitch_mm=60), part(4))
    assert (line.bins, line.reasons) == (([1, 4], [2, 3]), reason)


@pytest.mark.parametrize("offset_mm", [40, 40.5, 41, 41.5, 42])
def test_overlapping_parts_are_rejected_wherever_the_encoders_pulses_fall(offset_mm):
    line = VirtualStation(configured(REJECT, ENCODER))
    line.send(part(1, pitch_mm=offset_mm), part(2, pitch_mm=12), part(3, length_mm=12))
    assert line.bins == ([1], [2, 3])


def test_parts_whose_frames_could_be_each_others_are_both_rejected():
    line = VirtualStation(configured({"product": {"window_ms": 35}}))
    line.send(part(1), part(2, pitch_mm=30), part(3), part(4))
    assert line.bins == ([1, 4], [2, 3])


def test_a_fragment_is_rejected_whatever_its_picture_shows(line):
    line.send(part(1), part(2, length_mm=4), part(3))
    assert (line.bins, line.reasons) == (([1, 3], [2]), {"too_short": 1})


def test_a_bouncing_sensor_counts_one_part(confirmed):
    confirmed.send(part(1, bounces=True), part(2, defective=True, bounces=True), part(3, bounces=True))
    assert (confirmed.bins, confirmed.fates) == (([1, 3], [2]), {"passed": 2, "rejected": 1})


def test_with_an_encoder_the_belt_may_stop_with_many_parts_in_flight():
    line = VirtualStation(configured(ENCODER, SENSORS))
    line.after(200, lambda: line.line.stop_belt(True))
    line.after(60_000, lambda: line.line.stop_belt(False))
    line.send(*(part(number, defective=number % 3 == 0) for number in range(1, 9)))
    line.run(61_000)
    assert (line.bins, line.tripped) == (([1, 2, 4, 5, 7, 8], [3, 6]), [])


def test_without_an_encoder_a_stop_rejects_the_parts_before_the_actuator():
    line = VirtualStation(configured(REJECT, SENSORS))
    line.after(245, lambda: line.line.stop_belt(True))
    line.after(2000, lambda: line.line.stop_belt(False))
    line.send(*(part(number) for number in range(1, 9)))
    line.run(2000)
    assert (line.bins, line.tripped) == (([1, 2, 7, 8], [3, 4, 5, 6]), [])
    assert line.fates == {"passed": 4, "rejected": 4}


def test_after_a_restart_the_parts_already_on_the_belt_are_rejected(line):
    line.after(90, line.kill)
    line.send(*three())
    stranded = [each.label for each in line.line.on_belt]
    line.start(unclean=True)
    line.run(300)
    assert not line.line.moving
    line.clear()
    line.send()
    assert stranded
    assert line.good_bin == []


def test_a_stuck_actuator_stops_the_belt_before_the_good_bin(confirmed):
    confirmed.line.stuck_actuator = confirmed.config.gate.wiring == "accept"
    confirmed.send(part(1, defective=True), part(2, defective=True))
    assert (confirmed.tripped, confirmed.good_bin, confirmed.line.moving) == (["unconfirmed_reject"], [], False)


def test_the_exit_sensor_alone_catches_a_stuck_actuator():
    line = VirtualStation(configured(REJECT, {"gate": {"exit_mm": 170}, "pins": {"exit_sensor": {"pin": 8}}}))
    line.line.stuck_actuator = False
    line.send(part(1, defective=True))
    assert (line.tripped, line.good_bin) == (["unpassed_at_exit"], [])


def test_a_passed_part_that_never_reaches_the_exit_is_a_fault_and_not_counted_good(confirmed):
    confirmed.line.stuck_actuator = confirmed.config.gate.wiring == "reject"
    confirmed.send(part(1))
    assert (confirmed.tripped, confirmed.fates) == (["unconfirmed_pass"], {"unknown": 1})


def test_a_run_of_rejects_is_a_fault(line):
    line.send(*(part(number, defective=True) for number in range(24)), part("good"))
    assert line.tripped == []
    line.send(*(part(number, defective=True) for number in range(25)))
    assert (line.tripped, line.levels["fault"], line.line.moving) == (["consecutive_rejects"], True, False)


def test_a_blocked_sensor_is_a_fault(line):
    line.send(part(1, length_mm=5000))
    assert line.tripped == ["sensor_blocked"]


def test_parts_that_move_while_the_encoder_does_not_are_a_fault():
    line = VirtualStation(configured(ENCODER))
    line.config = line.config.model_copy(update={"pins": line.config.pins.model_copy(update={"encoder": None})})
    line.run(100)
    line.send(*three())
    assert (line.tripped, line.good_bin) == (["encoder_stopped"], [])


@pytest.mark.parametrize("ms", [15, 60, 400])
@pytest.mark.parametrize("from_ms", range(160, 200, 8))
def test_a_gate_that_is_held_up_lets_nothing_escape_and_counts_truly(line, from_ms, ms):
    line.after(from_ms, lambda: line.frozen.add("gate"))
    line.after(from_ms + ms, line.frozen.clear)
    line.send(*(part(number, defective=number % 2) for number in range(6)))
    if not line.tripped:
        assert 0 <= len(line.good_bin) - line.fates["passed"] <= line.fates["unknown"]
    line.clear()
    line.send()
    assert line.escapes == []


@pytest.mark.parametrize("delays_ms", [(0, 20), (20, 0), (8, 8)])
def test_a_gate_that_is_held_up_in_a_write_records_no_part_in_the_wrong_bin(line, delays_ms):
    line.write_delays_ms = lambda: delays_ms if line.levels["actuator"] and line.line.on_belt else (0, 0)
    line.send(*(part(number, defective=number % 2, pitch_mm=70) for number in range(6)))
    assert (line.false_records, line.escapes, line.fates["unknown"] > 0) == ([], [], True)


@pytest.mark.parametrize("at_ms", range(152, 176, 3))
def test_a_belt_that_stops_while_the_gate_is_held_up_leaves_no_false_record(at_ms):
    line = VirtualStation(configured())
    line.after(at_ms, lambda: (line.frozen.add("gate"), line.line.stop_belt(True)))
    line.after(at_ms + 40, line.frozen.clear)
    line.after(at_ms + 200, lambda: line.line.stop_belt(False))
    line.send(part(1))
    assert line.false_records == []


def test_without_a_fresh_permit_nothing_passes_and_in_the_end_the_line_stops(line):
    line.run(100)
    line.frozen.add("services")
    line.run(700)
    line.line.by_hand += three()
    line.send()
    assert (line.bins, line.reasons, line.levels["ready"]) == (([], [1, 2, 3]), {"not_recording": 3}, False)
    line.run(10_000)
    assert (line.tripped, line.line.moving) == (["process_stopped"], False)


@pytest.mark.parametrize(("changes", "tripped"), [((), []), ((REJECT,), ["unchecked_stop"])])
def test_stopping_with_parts_in_flight_is_a_fault_only_with_reject_wiring(changes, tripped):
    line = VirtualStation(configured(*changes))
    line.after(300, line.stop)
    line.send(*(part(number, defective=True) for number in range(9)))
    assert (line.gate, line.tripped, line.good_bin) == (None, tripped, [])


def test_each_band_is_exposed_under_its_own_lamp_while_the_strip_is_held():
    line = VirtualStation(configured(ENCODER, UV))
    line.line.exposures = Watched(line, moving := [])
    line.run(300)
    line.send(part(1))
    assert [frame.lamps for frame in line.last_frames] == [{"lamps.a"}, {"lamps.b"}]
    assert (moving, line.bins) == ([False, False], ([1], []))


class Watched(list):
    def __init__(self, station, moving):
        self._station, self._moving = station, moving

    def append(self, exposed):
        self._moving.append(self._station.line.moving)
        super().append(exposed)


def lit(line):
    return line.levels["lamps.a"] or line.levels["lamps.b"]


def run_until_lit(line):
    line.run(300)
    line.queue.append(part(1))
    while not lit(line):
        assert line.now_ns < 5000 * MS
        line.run(1)


def test_opening_the_cover_darkens_the_lamps_at_once_and_no_reset_helps_until_it_is_closed():
    line = VirtualStation(configured(ENCODER, UV))
    run_until_lit(line)
    line.line.set_input("cover_closed", False)
    line.run(0.01)
    assert not lit(line)
    line.run(200)
    line.clear()
    line.run(200)
    assert (line.tripped, line.levels["fault"]) == (["cover_open"] * 2, True)


def test_a_lamp_that_outstays_its_longest_time_is_a_fault():
    config = configured(ENCODER, UV)
    unchecked = config.lamps | {"a": config.lamps["a"].model_copy(update={"longest_on_ms": 5})}
    line = VirtualStation(config.model_copy(update={"lamps": unchecked}))
    run_until_lit(line)
    line.run(30)
    assert (line.tripped, lit(line)) == (["lamp_on_too_long"], False)


@pytest.fixture(params=["accept", "reject"])
def strip(request):
    """Pouches that the sensor sees for 35 mm of every 40."""
    stops = {"gate": {"action": "stop", "wiring": request.param, "good_bin_mm": 300}, "product": {"part_mm": 35}}
    line = VirtualStation(configured(ENCODER, UV, stops))
    line.run(300)
    assert not line.line.moving
    line.resume_strip()
    return line


def pouch(label, **changes):
    return part(label, **{"length_mm": 35} | changes)


def test_a_strip_stops_at_each_pouch_that_did_not_pass_and_the_others_keep_their_passes(strip):
    strip.send(pouch(1), pouch(2, defective=True), *map(pouch, range(3, 12)))
    assert (strip.tripped, strip.line.moving) == (["strip_stopped"] * 2, False)
    strip.resume_strip()
    strip.run(9000)
    assert (strip.bins[0][:3], strip.bins[1], strip.fates) == ([1, 3, 4], [2], {"passed": 10, "rejected": 1})


@pytest.mark.parametrize("length_mm", [0, 41], ids=["blind sensor", "seals unseen"])
def test_a_strip_whose_pouches_the_sensor_cannot_tell_apart_never_reaches_the_good_bin(strip, length_mm):
    if not length_mm:
        strip.line.set_input = lambda name, active: None
    strip.queue += [pouch(number, defective=True, length_mm=length_mm or 35) for number in range(30)]
    for _ in range(5):
        strip.run(4000)
        if not strip.faults:
            strip.resume_strip()
    assert (strip.faults, strip.good_bin) == ({"strip_unseen"}, [])


def test_a_bouncing_reset_button_is_one_press(line):
    presses = []
    line.on_report = lambda report: presses.append(report) if isinstance(report, ResetPressed) else None
    for ms, pressed in (200, True), (2, False), (2, True), (300, False), (2, True), (2, False):
        line.run(ms)
        line.line.set_input("reset", pressed)
    line.run(10)
    assert len(presses) == 1


parts = st.builds(
    part,
    st.none(),
    defective=st.booleans(),
    pitch_mm=st.floats(12, 70),
    length_mm=st.sampled_from([15, 15, 15, 12, 18]),
    bounces=st.booleans(),
)


@settings(max_examples=150)
@given(st.sampled_from(list(LINES.values())), st.lists(st.tuples(parts, st.floats(1, 130)), max_size=12))
def test_however_parts_crowd_and_verdicts_lag_nothing_escapes_and_passes_are_counted_truly(changes, fed):
    line = VirtualStation(configured(*changes))
    line.latency_ms = lambda part: dict(fed).get(part, 20)
    line.send(*dict(fed))
    assert line.escapes == []
    assert line.fates["passed"] == len(line.good_bin)
    assert len(line.good_bin) + len(line.reject_bin) == len(fed)
