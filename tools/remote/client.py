"""The desktop's side of a station's HTTP interface."""

import hashlib
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from edge.config.console import is_loopback
from edge.config.tls import client_context
from models.refusal import Refusal

CONNECT_S = 10
ANSWER_S = 300  # a small board proves a large recipe twice before it answers
_ADDRESSES = "the address: usually https:// with port 8443, or http:// with 8080"


class StationClient:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def get(self, path: str, **query: str | None) -> dict[str, Any]:
        return self._answer(self._http.get(path, params=_given(query)))

    def post(self, path: str, **form: str | None) -> dict[str, Any]:
        return self._answer(self._http.post(path, data=_given(form)))

    def upload(self, path: str, content: bytes, **query: str | None) -> dict[str, Any]:
        return self._answer(self._http.post(path, params=_given(query), content=content))

    def download(self, path: str) -> bytes | None:
        """None if the station no longer has it."""
        response = self._http.get(path)
        if response.status_code not in (httpx.codes.OK, httpx.codes.NOT_FOUND):
            self._answer(response)
        return response.content if response.is_success else None

    def _answer(self, response: httpx.Response) -> dict[str, Any]:
        with suppress(ValueError):
            match response.json():
                case {"error": str(cause)}:
                    raise Refusal(cause)
                case dict(answer) if response.is_success:
                    return answer
        raise Refusal(
            f"{self._http.base_url} is not a Pillsight console (HTTP {response.status_code}). Check the port."
        )


@contextmanager
def logged_in(address: str, user: str, password: Callable[[], str], trust: str | None) -> Iterator[StationClient]:
    """The password is asked for only once the station has answered and is trusted, and only if it wants one."""
    url = _url(address)
    try:
        verify = _context(url, trust) if url.scheme == "https" else False
        timeout = httpx.Timeout(ANSWER_S, connect=CONNECT_S)
        with httpx.Client(base_url=url, verify=verify, timeout=timeout, trust_env=False) as http:
            client = StationClient(http)
            if http.get("/api/status", timeout=CONNECT_S).status_code == httpx.codes.UNAUTHORIZED:
                client.post("/api/login", name=user, password=password())
            else:
                client.get("/api/status")
                client.post("/api/login", name=user, password="none")  # the demo wants only a name
            try:
                yield client
            finally:
                with suppress(httpx.TransportError):
                    http.post("/api/logout", timeout=CONNECT_S)
    except httpx.TransportError as error:
        raise Refusal(_explain(url, error)) from error


def _url(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or (url.port or 0) > 65535:
        raise Refusal("Write the station's address as https://HOST:8443, or on the station as http://127.0.0.1:8080.")
    if url.scheme == "http" and not is_loopback(url.host):
        raise Refusal("http:// would send the password unencrypted. Use https://, as `pillsight-station https` shows.")
    return url.copy_with(raw_path=b"/", fragment=None)


def _context(url: httpx.URL, trust: str | None) -> ssl.SSLContext:
    """A fingerprint names the one certificate to trust, under whatever address the station has today."""
    if not trust:
        return client_context(None)
    if not re.fullmatch("[0-9a-f]{64}", wanted := re.sub("[: ]", "", trust.lower())):
        try:
            return client_context(Path(trust))
        except OSError as error:
            raise Refusal("--trust takes a fingerprint of 64 hex digits, or a PEM file of certificates.") from error
    certificate = _certificate(url)
    if hashlib.sha256(certificate).hexdigest() != wanted:
        raise Refusal(
            f"The certificate of {url} is not the one in --trust, so nothing was sent. "
            "Check the address, and run `pillsight-station https` on the station for its fingerprint."
        )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=certificate)
    return context


def _certificate(url: httpx.URL) -> bytes:
    try:
        return ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate((url.host, url.port or 443), timeout=CONNECT_S))
    except OSError as error:
        raise httpx.ConnectError(str(error)) from error


def _explain(url: httpx.URL, error: httpx.TransportError) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return (
            f"The certificate of {url} is not trusted, so nothing was sent. Run `pillsight-station https` on the "
            "station, and give the fingerprint that it prints with --trust."
        )
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return f"{url} cannot be reached ({error}). Check that the station is running, and {_ADDRESSES}."
    return f"{url} stopped answering ({error}). See in its console what was done, and check {_ADDRESSES}."


def _given(fields: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in fields.items() if value}
