"""Describes the HTTP interface, from its routes."""

import mimetypes
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi.openapi.utils import get_openapi

from edge.access.roles import Role
from edge.console.answers import Done, Refused
from edge.console.web import GuardedRoute

DESCRIPTION = (
    "Send a token, from `pillsight-station token add`, as `Authorization: Bearer TOKEN`. "
    "`x-roles` says which roles may make a request."
)
REFUSED = (
    "Refused, with status 400, 401 (no login), 403 (role or origin), 404, 409 (stale), 413 (too large) or 429 (wait)."
)


def describe(routes: Sequence[GuardedRoute]) -> dict[str, Any]:
    document = get_openapi(
        title="Pillsight station", version=version("pillsight"), description=DESCRIPTION, routes=routes
    )
    schemas = document["components"]["schemas"]
    for unused in "HTTPValidationError", "ValidationError":  # FastAPI's 422, in place of which the console sends 400
        del schemas[unused]
    schemas |= {model.__name__: model.model_json_schema() for model in (Done, Refused)}
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for route in routes:
        if route.include_in_schema:
            _complete(document["paths"][route.path_format][route.method.lower()], route)
    return document


def _complete(operation: dict[str, Any], route: GuardedRoute) -> None:
    """Adds what the guards do, which FastAPI does not see."""
    rules = route.rules
    if rules.roles:
        operation["x-roles"] = [role.value for role in Role if role in rules.roles]
    if route.needs_a_person:
        operation["description"] = (
            f"{operation.get('description', '')} Only a person who is logged in, never a token.".strip()
        )
    elif rules.roles:
        operation["security"] = [{"token": []}]
    if rules.upload_bytes:
        file = {"type": "string", "format": "binary", "maxLength": rules.upload_bytes}
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": {"schema": file}}}
    elif route.method == "POST":
        _move_fields_to_the_body(operation)
    responses = operation["responses"]
    responses.pop("422", None)
    responses["4XX"] = {"description": REFUSED, "content": _json_of(Refused)}
    if route.response_model is None:
        responses["200"]["content"] = _json_of(Done) if route.method == "POST" else {_media_type(route.path): {}}


def _move_fields_to_the_body(operation: dict[str, Any]) -> None:
    parameters = operation.get("parameters", [])
    operation["parameters"] = [each for each in parameters if each["in"] != "query"]
    if fields := [each for each in parameters if each["in"] == "query"]:
        required = [each["name"] for each in fields if each["required"]]
        schema = {
            "type": "object",
            "properties": {each["name"]: each["schema"] for each in fields},
            "required": required,
        }
        forms = ("application/json", "application/x-www-form-urlencoded")
        operation["requestBody"] = {"required": bool(required), "content": {form: {"schema": schema} for form in forms}}


def _json_of(model: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}


def _media_type(path: str) -> str:
    """A path that names no file gives JSON."""
    is_file = "." in path or ":path}" in path
    return mimetypes.guess_type(path)[0] or ("application/octet-stream" if is_file else "application/json")
