"""The real gate on the simulated line in virtual time, with stand-ins for the processes around it."""

import heapq
import itertools
import math
from collections import Counter, deque

from edge.commissioning.check import problems
from edge.config.sections import Config
from edge.contracts.activity import Activity, Seen
from edge.contracts.alarms import ALARMS
from edge.gate.machine import Gate
from edge.gate.messages import Decision, Job, Landed, Permit, Resume, Stop, Tripped
from edge.simulation.line import geometry_of
from hw.sim.line import Line, LinePart
from tests.line.plant import settings

MS = 1_000_000
BATCH = Activity("batch", "version", "batch")
ENCODER = {"belt": {"encoder_mm": 2.5}, "pins": {"at_speed": None, "encoder": {"pin": 5}}}
SENSORS = {
    "gate": {"confirm_mm": 160, "exit_mm": 170},
    "pins": {"reject_sensor": {"pin": 7}, "exit_sensor": {"pin": 8}},
}


def configured(*changes):
    """25 parts a second at 40 mm apart, with 100 ms to inspect each."""
    merged = {
        "belt": {"speed_mm_s": 1000, "relay_ms": 100, "coast_mm": 30},
        "gate": {"distance_mm": 120, "good_bin_mm": 310},
        "product": {"part_mm": 15, "pulse_mm": 24},
        "simulation": {"feed": {"parts": "capsules", "parts_per_s": 1}},
    }
    for change in changes:
        for section, keys in change.items():
            merged[section] = merged.get(section, {}) | keys
    config = Config.model_validate(settings(**merged))
    assert not list(problems(config))
    return config


def part(label, defective=False, pitch_mm=40, length_mm=15, bounces=False):
    return LinePart(label, defective, length_mm, pitch_mm, bounces=bounces)


class VirtualStation:
    def __init__(self, config):
        self.config, self.activity = config, BATCH
        self.queue = deque()
        self.good_bin, self.reject_bin = [], []
        self.line = Line(geometry_of(config), 0, lambda: self.queue.popleft() if self.queue else None, self._to_bin)
        self.faults, self.tripped, self.reports = set(), [], []
        self.levels = {}
        self.passes = set()
        """The parts whose own picture inspection passed."""

        self.latency_ms = lambda part: 20
        self.deliver = lambda frame: [frame]
        self.write_delays_ms = lambda: (0, 0)
        """How long the gate is held up just before, and just after, the actuator's pin changes."""

        self.on_report = lambda report: None
        self.frozen = set()
        self.gate = None
        self._runs, self._order = itertools.count(1), itertools.count()
        self._agenda, self._commands, self._frames = [], [], deque()
        self.start()
        self._renew()

    @property
    def now_ns(self):
        return self.line.now_ns

    @property
    def escapes(self):
        return [part.label for part in self.good_bin if part.defective or part not in self.passes]

    @property
    def reasons(self):
        return Counter(report.reason for report in self.reports if isinstance(report, Landed) and report.reason)

    @property
    def fates(self):
        return Counter(report.fate for report in self.reports if isinstance(report, Landed))

    @property
    def bins(self):
        return [part.label for part in self.good_bin], [part.label for part in self.reject_bin]

    @property
    def false_records(self):
        """The parts whose recorded fate is not their bin. The gate and the line number parts alike within one run."""
        fates = {int(each.part.split("-")[1]): each.fate for each in self.reports if isinstance(each, Landed)}
        in_bins = [(self.good_bin, "rejected"), (self.reject_bin, "passed")]
        return [part.label for parts, untrue in in_bins for part in parts if fates[part.number] == untrue]

    def start(self, unclean=False):
        if unclean:
            self.faults.add("unchecked_stop")
        for name in self.config.outputs:
            self.line.set_output(name, False)
        self.line.edges.clear()
        self._commands.clear()
        self.run_name = f"run{next(self._runs)}"
        inputs = {name: self.line.inputs.get(name, False) for name in self.config.inputs}
        self.gate = Gate(self.config, self.run_name, self.now_ns, inputs)

    def kill(self):
        """The pins keep their levels."""
        self.gate = None

    def tell(self, command):
        self._commands.append(command)

    def stop(self):
        self.tell(Stop())

    def clear(self):
        self.faults.clear()

    def resume_strip(self):
        self.line.mark_stopped_pouch()
        self._commands.append(Resume())

    def after(self, ms, action):
        heapq.heappush(self._agenda, (self.now_ns + round(ms * MS), next(self._order), action))

    def send(self, *parts):
        """Feed these, and run until they have had time to land."""
        self.run(50)
        self.queue += parts
        travel_mm = sum(part.pitch_mm for part in parts) + 2 * self.config.gate.good_bin_mm
        self.run(travel_mm / self.config.belt.speed_mm_s * 1000)

    def run(self, ms):
        end_ns = self.now_ns + round(ms * MS)
        while self.now_ns < end_ns:
            awake = self.gate and "gate" not in self.frozen
            gate_ns = self.gate.due_ns if awake else math.inf
            self.line.advance(max(min(self._agenda[0][0], gate_ns, self.line.due_ns or end_ns, end_ns), self.now_ns))
            while self._agenda[0][0] <= self.now_ns:
                heapq.heappop(self._agenda)[2]()
            if self.gate and "gate" not in self.frozen:
                self._step()

    def _step(self):
        edges = [edge for edge in self.line.edges if edge.name in self._inputs]
        commands, self._commands = self._commands, []
        self.line.edges.clear()
        if not (edges or commands or self.gate.due_ns <= self.now_ns):
            return
        actuator, began_ns = self.levels.get("actuator"), self.now_ns
        self.levels = levels = self.gate.step(self.now_ns, edges, commands)
        before_ms, after_ms = self.write_delays_ms() if levels["actuator"] != actuator else (0, 0)
        if before_ms:
            self.line.advance(self.now_ns + round(before_ms * MS))
        for name in self._outputs:
            self.line.set_output(name, levels[name])
        if after_ms:
            self.line.advance(self.now_ns + round(after_ms * MS))
        for report in self.gate.written(began_ns, self.now_ns):
            self._hear(report)
        if self.gate.finished:
            self.gate = None

    def _renew(self):
        self._inputs, self._outputs = self.config.inputs, self.config.outputs
        if "services" not in self.frozen:
            self._commands.append(Permit(self.activity, None, frozenset(self.faults)))
        self.after(100, self._renew)

    def _hear(self, report):
        if isinstance(report, Job):
            self._inspect(report)
        elif isinstance(report, Tripped):
            self.tripped.append(report.alarm)
            if ALARMS[report.alarm].fault:
                self.faults.add(report.alarm)
        elif isinstance(report, Seen | Landed):
            self.reports.append(report)
        self.on_report(report)

    def _inspect(self, job):
        """Sees only the part nearest to the camera, even when another touches it."""
        self._frames += [frame for exposed in self.line.exposures for frame in self.deliver(exposed)]
        self.line.exposures.clear()
        self.last_frames = seen = [self._frame_between(*window) for view in job.views for window in view]
        passed = all(frame and frame.part and not frame.part.defective for frame in seen)

        def decide():
            if "inspection" in self.frozen:
                return self.after(50, decide)
            if passed:
                self.passes.add(seen[0].part)
            return self._commands.append(Decision(job.part, passed))

        self.after(self.latency_ms(seen[0] and seen[0].part), decide)

    def _frame_between(self, start_ns, end_ns):
        while self._frames and self._frames[0].time_ns < start_ns:
            self._frames.popleft()
        exposure_ns = self.config.product.exposure_us * 1000
        return self._frames.popleft() if self._frames and self._frames[0].time_ns + exposure_ns <= end_ns else None

    def _to_bin(self, part, good):
        (self.good_bin if good else self.reject_bin).append(part)
