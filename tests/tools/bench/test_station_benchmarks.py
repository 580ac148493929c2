"""Each benchmark of the station and the commands, at its smallest size, so that none rots."""

import re
import sys
from dataclasses import replace

import pytest
import tomli_w
import typer.main
from typer.testing import CliRunner

from edge import cli as station_cli
from hw.images import write_image
from hw.whole_file import write_whole
from tests.line.plant import settings
from tests.models import dots
from tools import cli
from tools.bench import commands, console, measure, pharmacy, records, station

PROGRAMS = {"tools": cli.app, "edge": station_cli.app}


@pytest.fixture(autouse=True)
def wide_tables_and_the_test_kind(monkeypatch):
    for name, value in {"COLUMNS": "200", **dots.ENVIRONMENT}.items():
        monkeypatch.setenv(name, value)
    interval_s = sys.getswitchinterval()
    yield
    sys.setswitchinterval(interval_s)


@pytest.fixture
def photographs(tmp_path):
    for name, score in ("good/a", 0.3), ("spot/b", 1.5):
        write_image(tmp_path / "photographs" / name, dots.capture(score))
    return tmp_path / "photographs"


def shrink(monkeypatch, benchmark, **sizes):
    for name, size in sizes.items():
        monkeypatch.setattr(benchmark, name, size)


def test_records(monkeypatch, capsys):
    shrink(monkeypatch, records, A_DAY_OF_REJECTS=50, BATCHES=1, PARTS_A_BATCH=10, POUCHES_A_BATCH=2)
    shrink(monkeypatch, records, ORDERS=1000, STATIONS=2, REPEATS=1)
    records.run()
    assert re.search(r"A file of 1,000 orders\W+[\d.]+ s", capsys.readouterr().out)


def test_pharmacy(monkeypatch, capsys):
    shrink(monkeypatch, pharmacy, POUCHES=1000, SCANNED=5, PHOTOGRAPHED=1, REPEATS=1)
    pharmacy.run()
    assert re.search(r"Pouch number: among 100, then 1,000.* 1 and 1 found", capsys.readouterr().out)


def test_station_with_a_fault_whose_clearing_takes_passed_parts_back(monkeypatch, capsys, tmp_path, photographs):
    def with_a_distant_good_bin(*trial):
        sections = station_settings(*trial)
        sections["gate"] |= {"good_bin_mm": 450, "consecutive_rejects": 2}
        return sections

    def checked_with_each_part_moved(records, in_good_bin):
        passed = next(part for part in in_good_bin if part.taken_back and not part.defective)
        bad = next(part for part in in_good_bin if part.defective)
        without = {part: good for part, good in in_good_bin.items() if part is not passed}
        for untrue in without, without | {replace(passed, taken_back=False): False}, in_good_bin | {bad: True}:
            assert not reconciled(records, untrue)
        return reconciled(records, in_good_bin)

    station_settings, reconciled = station.station_settings, station._reconciled
    shrink(monkeypatch, station, TRIALS=[(10, 1)], SETTLE_S=1, DEADLINE_MS=500, ATTEND_EVERY_S=0.1)
    shrink(monkeypatch, station, station_settings=with_a_distant_good_bin, _reconciled=checked_with_each_part_moved)
    write_image(photographs / "spot" / "c", dots.capture(1.6))
    write_whole(recipe := tmp_path / "dots.recipe", dots.recipe().to_bytes())
    station.report(recipe, photographs, seconds=1)
    [row] = [line for line in capsys.readouterr().out.splitlines() if " yes " in line]
    rate, consoles, parts, _, faults, escaped, *_ = re.findall(r"[\d.]+", row)
    assert (rate, consoles, parts, escaped) == ("10", "1", "10", "0")
    assert int(faults)


def test_console(monkeypatch, capsys, photographs):
    def without_starting_python(package, *arguments):
        if arguments[0] == "run":
            return measure.measure(package, *arguments)
        done = CliRunner().invoke(PROGRAMS[package], list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return measure.Cost(1, 1, 1)

    line = settings(
        station={"recipe": None, "automatic_lot": None},
        simulation={"feed": {"photographs": str(photographs), "parts_per_s": 10}},
    )
    recipes = {"first": dots.recipe(), "second": dots.recipe(name="second")}
    shrink(monkeypatch, console, HISTORIES=[(0, 2)], REPEATS=1, teach_all=lambda _: recipes)
    shrink(monkeypatch, console, _station_settings=lambda: tomli_w.dumps(line), measure=without_starting_python)
    console.run()
    assert re.search(r"restore\W+\d+", capsys.readouterr().out)


def shrink_commands(monkeypatch):
    shrink(monkeypatch, commands, CAPSULES=[("VGA", 20, 2)], POUCHES=[("VGA", 3, 2, 1, 1)])


def test_commands_are_spelt_as_the_programs_take_them(monkeypatch, capsys):
    """Teaching takes too long for here, so only the first command is run. The others are parsed."""
    parsed = []

    def parse(package, *arguments):
        command = typer.main.get_command(PROGRAMS[package])
        words = list(map(str, arguments))
        while words[0] != "--help" and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        if words != ["--help"]:
            command.make_context("command", words)
        parsed.append(arguments)
        return measure.measure(package, *arguments) if len(parsed) == 1 else measure.Cost(1, 1, 1)

    shrink_commands(monkeypatch)
    shrink(monkeypatch, commands, measure=parse)
    commands.run()
    assert "the same among 100,000 orders" in capsys.readouterr().out


@pytest.mark.slow
def test_commands(monkeypatch, capsys):
    shrink_commands(monkeypatch)
    commands.run()
    assert "the same among 100,000 orders" in capsys.readouterr().out
