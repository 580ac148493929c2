"""Set-up: the live view, calibration and teaching captures."""

from starlette.responses import Response

from edge.access.roles import ENGINEERS, TEACHERS
from edge.console.rendering import counted
from edge.console.web import Length, Routes, Visit, done
from edge.services.setup import Reference

routes = Routes()


@routes.get("/setup", TEACHERS)
def camera_page(visit: Visit) -> Response:
    return setup_step(visit, "setup_camera.html")


@routes.get("/calibration", ENGINEERS)
def calibration_page(visit: Visit) -> Response:
    calibrations, product = visit.records.calibrations, visit.station.setup_product
    return setup_step(
        visit,
        "setup_calibration.html",
        taken=visit.console.setup.references_taken,
        version=calibrations.version_for(product),
        undoable=calibrations.undoable(product),
    )


@routes.get("/teaching", TEACHERS)
def teaching_page(visit: Visit) -> Response:
    setup = visit.console.setup
    counts = setup.counts() if visit.station.setup_product else {}
    return setup_step(visit, "setup_teaching.html", counts=counts, collecting=setup.collecting)


def setup_step(visit: Visit, template: str, **context: object) -> Response:
    if visit.station.setup_product:
        return visit.page(template, 200, **context)
    return visit.page(
        "setup_start.html", products=visit.console.setup.products(), batch=visit.records.batches.current()
    )


@routes.post("/api/setup/start", TEACHERS)
def start_setup(visit: Visit, product: str) -> Response:
    visit.require_line_unchanged()
    product, known = product.strip(), visit.console.setup.products()
    if product not in known:  # a slip of the shift key does not make another product
        product = next((name for name in known if name.casefold() == product.casefold()), product)
    visit.station.start_setup(product, visit.user.name)
    return done()


@routes.post("/api/setup/end")
def end_setup(visit: Visit) -> Response:
    visit.require_line_unchanged()
    visit.station.end_setup(visit.user.name)
    return done("Set-up has ended.")


@routes.post("/api/setup/reference", ENGINEERS)
def take_reference(visit: Visit, kind: Reference) -> Response:
    visit.require_line_unchanged()
    visit.console.setup.take_reference(kind)
    return done()


@routes.post("/api/setup/calibrate", ENGINEERS)
def calibrate(visit: Visit, field_width_mm: Length | None = None, why: str = "") -> Response:
    """Calibrates the product that is in set-up, and no other."""
    visit.require_line_unchanged()
    visit.console.setup.calibrate(field_width_mm, visit.user.name, why)
    return done(f"The camera is calibrated for {visit.station.setup_product}.")


@routes.post("/api/setup/calibration/undo", ENGINEERS)
def undo_calibration(visit: Visit, version: str, why: str = "") -> Response:
    visit.require_line_unchanged()
    visit.console.setup.undo_calibration(version, visit.user.name, why)
    return done(f"The last calibration of {visit.station.setup_product} is undone.")


@routes.post("/api/setup/capture", TEACHERS)
def capture(visit: Visit, label: str) -> Response:
    visit.require_line_unchanged()
    label = visit.console.setup.capture(label.strip())
    return done(f"Captured. {label} now has {counted(visit.console.setup.counts()[label], 'part')}.")


@routes.post("/api/setup/collect", TEACHERS)
def collect(visit: Visit, label: str) -> Response:
    visit.require_line_unchanged()
    visit.console.setup.collect(label.strip())
    return done()


@routes.post("/api/setup/stop", TEACHERS)
def stop_collecting(visit: Visit) -> Response:
    visit.console.setup.collect(None)
    return done()


@routes.post("/api/setup/discard", TEACHERS)
def discard(visit: Visit, label: str) -> Response:
    visit.require_line_unchanged()
    parts = visit.console.setup.discard(label, visit.user.name)
    return done(f"The captures of {label} are discarded: {counted(parts, 'part')}.")
