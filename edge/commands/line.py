"""`run`, `check` and `clear`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge.commands.program import local_user
from edge.process.memory import loading_for_good

app = typer.Typer()

ConfigFile = Annotated[Path, typer.Argument(metavar="STATION.toml", help="The station's configuration.")]


@app.command()
def run(
    file: ConfigFile, seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None
) -> None:
    """Inspect parts until stopped."""
    with loading_for_good():
        from edge.commissioning.check import read_safe_config
        from edge.process.children import start_logging
        from edge.run import run_station
        from edge.simulation.line import line_for

    start_logging()
    with line_for(read_safe_config(file)) as line:
        run_station(line.config, seconds)
    if line.bins:
        print(line.bins)


@app.command()
def check(file: ConfigFile) -> None:
    """Check the configuration, the pins, the distances, and the time that each recipe needs here."""
    from edge.commissioning import check
    from edge.commissioning.timing import NO_RECIPE, time_recipes
    from edge.mqtt.access import Access
    from hw.pins.chips import pull_problem

    config = check.read_safe_config(file)
    print("The settings, the pins and the distances agree, and the belt can stop before the good bin.")
    if config.mqtt:
        Access(config.mqtt)  # reads its certificates and password
    if not config.pins.external_pulls and (problem := pull_problem(config.pins.chip, config.inputs)):
        print(f"The station will not start. {problem}")
    late, manifests = list[str](), {}
    for timing in time_recipes(config):
        print(timing.summary)
        manifests[timing.name] = timing.manifest
        late += timing.problems
    for remark in check.remarks(config, manifests):
        print(remark)
    if not manifests:
        print(NO_RECIPE)
    check.refuse(file, late)


@app.command()
def clear(file: ConfigFile, why: Annotated[str, typer.Option(help="What was done about it.")] = "") -> None:
    """Clear a stopped station's faults. First move every part beyond the actuator to the reject bin."""
    from edge.config.sections import read_config
    from edge.services.active_alarms import ActiveAlarms
    from edge.storage.store import Records

    with closing(Records(read_config(file))) as records:
        alarms = ActiveAlarms(records)
        faults = sorted(alarms.faults)
        alarms.clear(faults, local_user(), why)
    print(f"Cleared: {', '.join(faults)}." if faults else "There is no fault.")
