"""Teaching images and kept captures, for `pillsight pull`: a listing, and then each file that the desktop lacks."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from starlette.responses import FileResponse, JSONResponse, Response

from edge.access.roles import TEACHERS
from edge.console.pages.parts import require_right_to_see
from edge.console.web import NotFound, Routes, Visit
from edge.reports.export import capture_layout
from edge.reports.judged import judged_layout
from hw.images import SUFFIXES, find_images
from models.refusal import Refusal

routes = Routes()


@routes.get("/api/teaching", TEACHERS)
def teaching_images(visit: Visit, product: str | None = None) -> Response:
    """The product may go unnamed if there is only one."""
    visit.require_right_to_pictures(None)
    teaching = visit.console.setup.teaching
    products = sorted(folder.name for folder in teaching.glob("*/"))
    if not products:
        raise Refusal("The station has no teaching images. Capture some in the console, under Set-up.")
    if product not in products and (product or len(products) > 1):
        raise Refusal(f"Name one of the products that the station has teaching images of: {', '.join(products)}.")
    folder = teaching / (product or products[0])
    images = {path.relative_to(folder).as_posix(): path for path in find_images(folder)}
    return _listing(visit, f"teaching images of {folder.name}", images, product=folder.name)


@routes.get("/api/captures", TEACHERS)
def kept_captures(visit: Visit, batch: str | None = None) -> Response:
    identity = visit.records.batches.named(batch).id
    return _listing(visit, f"captures of batch {identity}", *capture_layout(visit.records, identity))


@routes.get("/api/judged", TEACHERS)
def judged_captures(visit: Visit, product: str | None = None) -> Response:
    """Marked rejects and decided pouches: by default, of the product in use."""
    if (recipe := next((each for each in visit.records.recipes.all() if product in (None, each.name)), None)) is None:
        raise Refusal("The station has no recipe of this product. Name one that is listed under Set-up, Recipes.")
    visit.require_right_to_pictures(recipe.version)
    judged = judged_layout(visit.records, recipe.name)
    more = {"truth": judged.truth, "overruling": judged.overruling, "product": recipe.name}
    return _listing(visit, f"judged captures of {recipe.name}", judged.files, judged.orders, **more)


@routes.get("/api/files/{place:path}", TEACHERS)
def file(visit: Visit, place: str) -> Response:
    with suppress(OSError, ValueError):
        path = (visit.records.folder / place).resolve()
        folders = visit.console.setup.teaching.resolve(), visit.records.captures.folder.resolve()
        if any(map(path.is_relative_to, folders)) and path.suffix.lower() in SUFFIXES and path.is_file():
            if path.is_relative_to(folders[1]):
                require_right_to_see(visit, f"{path.relative_to(folders[1]).parts[0]}-{path.name.partition('-')[0]}")
            else:
                visit.require_right_to_pictures(None)
            return FileResponse(path)
    raise NotFound("The station has no such image.")


def _listing(visit: Visit, subject: str, files: Mapping[str, Path], orders: str = "", **more: object) -> Response:
    visit.records.audit.append(visit.user.name, "pull", None, subject)
    entries = list(_entries(files, visit.records.folder))
    return JSONResponse({"subject": subject, "files": entries, "orders": orders, **more})


def _entries(files: Mapping[str, Path], data: Path) -> Iterator[dict[str, object]]:
    for name, path in files.items():
        with suppress(FileNotFoundError):
            yield {"name": name, "place": path.relative_to(data).as_posix(), "size": path.stat().st_size}
