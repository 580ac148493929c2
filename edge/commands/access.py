"""Commands that say who may use the console. They work beside the running station."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from edge.access.roles import Role
from edge.commands.line import ConfigFile
from edge.commands.program import local_user, new_app
from models.refusal import Refusal

if TYPE_CHECKING:
    from edge.access.users import Users
    from edge.storage.store import Records

PASSWORD_VARIABLE = "PILLSIGHT_PASSWORD"

app = typer.Typer()
user = new_app("Add, list and change the console's users.")
app.add_typer(user, name="user")
token = new_app("Add, list and revoke the tokens with which other systems use the HTTP interface.")
app.add_typer(token, name="token")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@user.command()
def add(
    file: ConfigFile,
    name: Name,
    role: Annotated[list[Role] | None, typer.Option(help="Repeat it for more. The first user is an engineer.")] = None,
) -> None:
    """Add a user."""
    with _users(file) as users:
        users.require_new(name)
        if not role and users.all():
            raise Refusal(f"Say what this user is, with --role and one of {', '.join(each.value for each in Role)}.")
        users.add(name, role or [Role.ENGINEER], ask_password(name, new=True), local_user())
        print(f"Added {name}: {users.get(name).standing}.", *_notices(role or []))


@user.command()
def reset(file: ConfigFile, name: Name) -> None:
    """Give a user a new password. This also enables one who was disabled."""
    with _users(file) as users:
        users.set_password(name, ask_password(users.get(name).name, new=True), local_user())
    print(f"{name} has a new password.")


@user.command()
def roles(file: ConfigFile, name: Name, roles: Annotated[list[Role], typer.Argument(metavar="ROLE...")]) -> None:
    """Replace a user's roles."""
    with _users(file) as users:
        users.set_roles(name, roles, local_user())
        print(f"{name}: {users.get(name).standing}.", *_notices(roles))


@user.command()
def disable(file: ConfigFile, name: Name) -> None:
    """Log a user out, and keep them out."""
    with _users(file) as users:
        users.disable(name, local_user())
    print(f"{name} is disabled.")


@user.command("list")
def list_users(file: ConfigFile) -> None:
    """Show every user, with their roles."""
    with _users(file) as users:
        print("\n".join(f"{each.name}: {each.standing}" for each in users.all().values()) or "There are no users yet.")


@token.command("add")
def add_token(file: ConfigFile, name: Name, role: Annotated[Role, typer.Option()] = Role.READ_ONLY) -> None:
    """Print a new token. It is shown only now."""
    from edge.access.tokens import Tokens

    with _records(file) as records:
        print(Tokens(records).add(name, role, local_user()))


@token.command()
def revoke(file: ConfigFile, name: Name) -> None:
    """Make a token useless, at once and for good."""
    from edge.access.tokens import Tokens

    with _records(file) as records:
        Tokens(records).revoke(name, local_user())
    print(f"{name} is revoked.")


@token.command("list")
def list_tokens(file: ConfigFile) -> None:
    """Show every token's name and role."""
    from edge.access.tokens import Tokens

    with _records(file) as records:
        tokens = Tokens(records).all().values()
    print("\n".join(f"{each.name}: {each.standing}" for each in tokens) or "There are no tokens yet.")


@app.command()
def https(
    file: ConfigFile,
    name: Annotated[
        list[str] | None, typer.Option(help="Make a new certificate, also for this host name or address.")
    ] = None,
) -> None:
    """Make the console's certificate if it has none, and say how other computers connect."""
    import socket

    from edge.config.sections import read_config
    from edge.console.certificate import certificate_file, fingerprint, renew

    config = read_config(file)
    settings = config.console.https if config.console else None
    if name and settings and settings.certificate_file:
        raise Refusal(
            "The console uses the plant's certificate. To use its own, remove console.https.certificate_file."
        )
    if name:
        renew(config, name)
    trust = fingerprint(certificate_file(config).read_bytes())
    if not settings:
        print(f"Add the line [console.https] to {file}.")
    if name or not settings:
        print("Restart the station.")
    url = f"https://{name[0] if name else socket.gethostname()}:{settings.port if settings else 8443}"
    print(f"Open {url}, and accept its certificate if the SHA-256 fingerprint is\n  {trust}")
    print(f"To deploy:\n  pillsight deploy RECIPE --to {url} --user NAME --trust {trust}")


def ask_password(name: str, new: bool = False) -> str:
    """From the environment, a terminal or a pipe: never an argument, which other users of the computer can see."""
    if password := os.environ.get(PASSWORD_VARIABLE):
        return password
    if sys.stdin.isatty():
        prompt = f"{'New password' if new else 'Password'} for {name}"
        return str(typer.prompt(prompt, hide_input=True, confirmation_prompt=new, err=True))
    if password := sys.stdin.readline().rstrip("\r\n"):
        return password
    raise Refusal(f"There is no terminal to ask for a password. Pipe it in, or set {PASSWORD_VARIABLE}.")


def _notices(roles: list[Role]) -> list[str]:
    notice = "A QA user switches approval on: no batch starts until its recipe is signed, under Records, Approvals."
    return [notice] if Role.QA in roles else []


@contextmanager
def _users(file: ConfigFile) -> Iterator["Users"]:
    from edge.access.users import Users

    with _records(file) as records:
        yield Users(records)


def _records(file: ConfigFile) -> "closing[Records]":
    from edge.config.sections import read_config
    from edge.storage.store import Records

    return closing(Records(read_config(file), beside=True))
