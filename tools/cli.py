"""The `pillsight` program."""

from importlib.util import find_spec

from edge.commands.program import Version, new_app, run
from models.refusal import Refusal
from tools.commands import bench, demo, files, parts, proving, stations, tablets, watch

DESKTOP_MODULES = ("amqtt", "jax", "joblib", "matplotlib", "onnx", "sklearn")

teach = new_app("Make a recipe from captures of good parts.")
teach.add_typer(parts.teach)
teach.add_typer(tablets.teach)

app = new_app("Teach, evaluate and deploy recipes for Pillsight inspection stations.")
app.add_typer(teach, name="teach")
for commands in (demo, files, proving, parts, tablets, stations, watch, bench):
    app.add_typer(commands.app)


@app.callback()
def require_desktop(_: Version = False) -> None:
    if not all(find_spec(module) for module in DESKTOP_MODULES):
        raise Refusal('The desktop extra is not installed. In the Pillsight folder, run: pip install ".[desktop]"')


def main() -> None:
    run(app)
