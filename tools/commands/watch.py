"""`pillsight watch`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def watch(
    broker: Annotated[str, typer.Option(metavar="URL", help="mqtt://HOST:PORT or mqtts://HOST:PORT.")],
    site: Annotated[str | None, typer.Option(help="Show only this site.")] = None,
    user: Annotated[str | None, typer.Option(help="The broker's name for you.")] = None,
    password_file: Annotated[Path | None, typer.Option(help="Without it, --user asks for the password.")] = None,
    ca_file: Annotated[Path | None, typer.Option(help="Who vouches for the broker, if not the system.")] = None,
    certificate_file: Annotated[Path | None, typer.Option(help="A client certificate.")] = None,
    key_file: Annotated[Path | None, typer.Option(help="The client certificate's key.")] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after so long, and print every station.")] = None,
) -> None:
    """Show every station on a broker, live."""
    from pydantic import SecretStr, ValidationError

    from edge.config.mqtt import BrokerSettings
    from models.refusal import Refusal
    from tools.remote.watch import follow

    try:
        settings = BrokerSettings(
            broker=broker,
            user=user,
            password_file=password_file,
            ca_file=ca_file,
            certificate_file=certificate_file,
            key_file=key_file,
        )
    except ValidationError as error:
        raise Refusal(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    if user and not password_file:
        settings = settings.model_copy(update={"password": SecretStr(typer.prompt("Password", hide_input=True))})
    follow(settings, site, seconds)
