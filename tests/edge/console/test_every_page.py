"""Every page and dialog fits both screens, with the longest names and with lists longer than a page."""

import re

import pytest

from edge.access.roles import Role
from edge.records.database import PAGE
from hw.images import write_image
from tests.edge.console.browser import SIZES
from tests.edge.console.floor import PASSWORD
from tests.models import dots

USER = "Maximiliane Wolfeschlegelsteinhausen-Bergerdorff of Night Shift"
PRODUCT = "Acetylsalicylic acid gastro-resistant capsules 100 mg size 0 EU"
LOT = "WM" * 49
DRUG = "Levodopa, carbidopa and entacapone 200 mg/50 mg/200 mg film-coated tablets"
FILE = "Ward 12 East, geriatric psychiatry, week 53, mornings and evenings, corrected.csv"
WHY = "The night shift found powder on the lens, cleaned it, and ran the test again with QA present. " * 2
DIALOGS = """() => [...document.querySelectorAll("main [data-open]:enabled")].map(button => button.dataset.open)"""


@pytest.fixture(scope="module")
def crowded(running):
    """Fills the station, and gives the addresses of its pages."""
    floor, station, records = running, running.station, running.records
    floor.users.add(USER, set(Role) - {Role.QA}, PASSWORD, "test")
    recipe = dots.recipe(needs_order=True, name=DRUG)
    for number in range(PAGE + 1):
        records.batches.start(f"{LOT}{number}", PRODUCT, recipe.version, USER)
        records.alarms.begin("unchecked_stop")
        records.alarms.end("unchecked_stop", USER, WHY)
        records.challenges.count(records.challenges.start(1000, USER), seen=1000, caught=1000)
        records.challenges.end(USER)
        records.batches.end(USER)
    for number in range(8):
        station.deploy(recipe, f"{PRODUCT[:-2]}{number}", USER, WHY)
        write_image(floor.setup.teaching / PRODUCT / "library" / f"{PRODUCT[:-2]}{number}" / "1", dots.capture())
    station.deploy(recipe, PRODUCT, USER, WHY)
    batch = station.start_batch(LOT, USER)
    pouches = [f"{number:024}" for number in range(PAGE + 5)]
    for quantity, among in (2, pouches), (1, pouches[-3:]):
        rows = [f"{pouch},dot,{quantity},{USER},{PRODUCT}" for pouch in among]
        records.orders.add("\n".join(["pouch,item,quantity,patient,ward", *rows]).encode(), f"{quantity} {FILE}", USER)
    short, orders = floor.orders(14)
    records.orders.add(orders, FILE, USER)
    for pouch in short:
        floor.scan(pouch, holding=1)
    first = records.reviews.queue()[0]
    records.reviews.decide(first.revision, "discard", USER, WHY)
    return [
        *("/", "/rejects", f"/rejects?batch={batch.id}&before=3", "/challenges", "/review", "/strips", "/strips/1"),
        *(
            "/orders",
            "/disputes",
            "/pouches?patient=Maximiliane",
            f"/pouches/{first.id}",
            "/decisions",
            "/lots",
            f"/lot?lot={LOT}",
        ),
        *("/batches", f"/batches/{batch.id}", "/approvals", f"/approval?name={PRODUCT}&version={recipe.version}"),
        *("/alarms", "/audit", "/setup", "/recipes", "/account"),
    ]


@pytest.fixture
def floor(running):
    return running


def look_at(person, address, state="Running"):
    """What does not fit, on this page and in each kind of dialog that it has."""
    name = re.sub(r"\W", "-", state + address[:25])
    person.open(person.url + address)
    person.sees(state, "#state, #banner h1")
    faults = {name: person.layout_faults(name)}
    for kind, dialog in {re.sub(r"\d", "", each): each for each in person.page.evaluate(DIALOGS)}.items():
        person.use(person.page.locator(f'[data-open="{dialog}"]').first)
        faults[f"{name} {kind}"] = person.layout_faults(f"{name}.{kind}")
        person.page.keyboard.press("Escape")
    return {screen: found for screen, found in faults.items() if found}


@pytest.mark.slow
@pytest.mark.parametrize("person", SIZES, indirect=True)
def test_every_page_fits(person, floor, crowded):
    station, faults = floor.station, {}
    person.log_in(USER)
    person.sees("Running", "#banner")
    for address in crowded:
        faults |= look_at(person, address)

    station.start_challenge(1000, USER)
    faults |= look_at(person, "/", "Challenge test")
    station.end_challenge(USER)
    for alarm in "cover_open", "unconfirmed_pass", "score_drift":
        station.alarms.begin(alarm)
    faults |= look_at(person, "/", "Fault") | look_at(person, "/alarms", "Fault")
    station.clear_alarms(USER, WHY)
    faults |= look_at(person, "/", "Retest needed")
    floor.records.challenges.count(floor.records.challenges.start(1, USER), seen=1, caught=1)
    station.end_challenge(USER)

    station.end_batch(USER)
    faults |= look_at(person, "/", "No batch")
    station.start_setup(PRODUCT, USER)
    for address in "/setup", "/calibration", "/teaching", "/label":
        faults |= look_at(person, address, "Set-up")
    station.end_setup(USER)
    station.start_batch(LOT, USER)
    assert not faults, "\n".join(f"{screen}: {found}" for screen, found in faults.items())
