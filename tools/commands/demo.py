"""`demo`."""

from enum import Enum
from typing import Annotated

import typer

app = typer.Typer()


class Product(str, Enum):
    capsules = "capsules"
    tablets = "tablets"
    pouches = "pouches"


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The console's port on 127.0.0.1.")] = 8080,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long, and print the counts.")] = None,
    broker: Annotated[str | None, typer.Option(help="mqtt://HOST:PORT, in place of the embedded broker.")] = None,
    product: Annotated[
        Product, typer.Option(help="What runs first. The others follow in the console.")
    ] = Product.capsules,
    new_shade: Annotated[
        bool, typer.Option("--new-shade", help="Mix in capsules of a new shade, to learn from.")
    ] = False,
) -> None:
    """Run a real station on a simulated line, with no hardware and no outside data."""
    from tools.demo.show import show

    if not show(product.value, port, seconds, broker, new_shade):
        raise typer.Exit(1)
