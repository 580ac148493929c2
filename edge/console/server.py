"""Serves the console from a thread of the services process."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import uvicorn
from fastapi import FastAPI
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from edge.config.sections import Config
from edge.console.console import Console
from edge.console.openapi import describe
from edge.console.pages import (
    access,
    approvals,
    audit,
    label,
    line,
    lots,
    parts,
    pouches,
    recipes,
    records,
    rejects,
    review,
    setup,
    strips,
    transfers,
)
from edge.console.rendering import STATIC, STATIC_URL
from edge.console.web import Routes, no_such_page
from edge.services.setup import Setup
from edge.services.station import Station
from models.refusal import Refusal

PAGES = (
    access,
    label,
    line,
    parts,
    rejects,
    review,
    strips,
    pouches,
    lots,
    records,
    audit,
    approvals,
    setup,
    recipes,
    transfers,
)
MAX_CONNECTIONS = 200  # a browser opens six
SHUTDOWN_S = 1  # for requests under way


ROUTES = Routes(route for page in PAGES for route in page.routes)


@ROUTES.get("/api/openapi.json", roles=None)
def this_description() -> Response:
    return JSONResponse(_description())


@cache
def _description() -> dict[str, Any]:
    return describe(ROUTES)


@contextmanager
def serve_console(station: Station, setup: Setup) -> Iterator[None]:
    config, settings = station.config, station.config.console
    assert settings
    if settings.demo and (config.pins.driver, config.camera.driver) != ("simulated", "simulated"):
        raise Refusal("console.demo lets anybody in, so it is for a simulated station only. Remove it, and add users.")
    app = _app(Console(station, setup, settings))
    with ExitStack() as stack:
        servers = {stack.enter_context(_listen(settings.host, settings.port, "console")): _server(app)}
        if https := settings.https:
            servers[stack.enter_context(_listen(https.host, https.port, "console.https"))] = _secure_server(app, config)
        thread = threading.Thread(target=asyncio.run, args=(_serve(servers),), name="console")
        thread.start()
        try:
            yield
        finally:
            for server in servers.values():
                server.should_exit = True
            thread.join()


def _app(console: Console) -> FastAPI:
    routes = [Mount(STATIC_URL, StaticFiles(directory=STATIC)), *ROUTES]
    app = FastAPI(routes=routes, exception_handlers={404: no_such_page}, openapi_url=None)
    app.state.console = console
    return app


async def _serve(servers: dict[socket.socket, uvicorn.Server]) -> None:
    await asyncio.gather(*(server.serve([listener]) for listener, server in servers.items()))


def _listen(host: str, port: int, section: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refusal(
            f"The console cannot listen on {host}, port {port}: {error.strerror}. "
            f"Stop the program that has the port, or choose another in [{section}]."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # else each answer waits 40 ms for an ACK
    return listener


def _secure_server(app: FastAPI, config: Config) -> uvicorn.Server:
    from edge.console.certificate import certificate_file

    assert config.console and config.console.https
    certificate = certificate_file(config)
    try:
        return _server(app, ssl_certfile=certificate, ssl_keyfile=config.console.https.key_file)
    except OSError as error:
        raise Refusal(
            f"{certificate} and its key cannot be used: {error.strerror}. Give PEM files, with no passphrase."
        ) from error


def _server(app: FastAPI, **tls: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        access_log=False,  # addresses hold pouch numbers
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=SHUTDOWN_S,
        **tls,
    )
    config.load()
    return uvicorn.Server(config)
