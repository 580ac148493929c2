"""`bench`."""

from collections.abc import Callable
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


class Benchmark(str, Enum):
    capsules = "capsules"
    pouches = "pouches"
    station = "station"
    scaling = "scaling"
    records = "records"
    pharmacy = "pharmacy"
    commands = "commands"
    console = "console"


USUAL = [Benchmark.capsules, Benchmark.pouches, Benchmark.station]


@app.command()
def bench(
    benchmarks: Annotated[list[Benchmark] | None, typer.Argument(help="By default, the first three.")] = None,
    capsules: Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="With teach/ and test/.")] = None,
    pouches: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="With library/, empty/, and SET/, SET.orders.csv, SET.truth.csv."
        ),
    ] = None,
    seconds: Annotated[int, typer.Option(min=1, help="How long the line runs in each trial of the station.")] = 15,
) -> None:
    """Measure accuracy and speed against the peers, on simulated parts unless given folders."""
    from tools.bench import capsules as capsule_bench
    from tools.bench import commands, console, pharmacy, records, station
    from tools.bench import pouches as pouch_bench

    runs: dict[Benchmark, Callable[[], None]] = {
        Benchmark.capsules: partial(capsule_bench.run, capsules),
        Benchmark.pouches: partial(pouch_bench.run, pouches),
        Benchmark.station: partial(station.run, capsules, seconds),
        Benchmark.scaling: pouch_bench.run_scaling,
        Benchmark.records: records.run,
        Benchmark.pharmacy: pharmacy.run,
        Benchmark.console: console.run,
        Benchmark.commands: commands.run,
    }
    for benchmark in benchmarks or USUAL:
        runs[benchmark]()
