"""`run`, `check` and `clear`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge.commands.program import local_user

app = typer.Typer()

ConfigFile = Annotated[Path, typer.Argument(metavar="STATION.toml", help="The station's configuration.")]


@app.command()
def run(
    file: ConfigFile, seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None
) -> None:
    """Inspect parts until stopped."""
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
    from edge.mqtt.access import Access
    from edge.records.database import FILE
    from edge.storage.recipe_files import RecipeFiles
    from edge.storage.store import Records
    from models.inspector import Inspector
    from models.recipe import read_recipe

    config = check.read_safe_config(file)
    print("The settings, the pins and the distances agree, and the belt can stop before the good bin.")
    if config.mqtt:
        Access(config.mqtt)  # reads its certificates and password
    recipes = {path.stem: path for path in [config.station.recipe] if path}
    if (config.station.data / FILE).exists():
        with closing(Records(config, beside=True)) as records:
            recipe_files = RecipeFiles(config.station.data)
            if records.recipes.active():  # the station then runs on, whatever became of the configured file
                recipes = {name: path for name, path in recipes.items() if path.exists()}
            recipes |= {known.name: recipe_files.path(known.version) for known in reversed(records.recipes.all())}
    late, manifests = list[str](), {}
    for name, path in recipes.items():
        product, recipe = config.product_named(name), read_recipe(path)
        manifests[name], section = recipe.manifest, f"products.{name}" if name in config.products else "product"
        latency_ms = check.measure_latency_ms(Inspector(recipe), product.views)
        left_ms = check.time_left_ms(config, product)
        print(f"{name} needs {latency_ms:.1f} ms a part here, and has {left_ms:.1f} ms under [{section}].")
        late += check.timing_problems(config, name, latency_ms)
    for remark in check.remarks(config, manifests):
        print(remark)
    if not recipes:
        print("There is no recipe yet, so the timing is unchecked. Check again once there is one.")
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
