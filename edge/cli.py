"""The `pillsight-station` program."""

from edge.commands import access, commissioning, line, records
from edge.commands.program import Version, new_app, run

app = new_app("Run, commission and look after a Pillsight inspection station.")
for commands in (line, commissioning, access, records):
    app.add_typer(commands.app)


@app.callback()
def options(_: Version = False) -> None:
    pass


def main() -> None:
    run(app)
