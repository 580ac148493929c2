"""`deploy`, `pull` and `rollback`, against a station that serves HTTPS."""

import re

import numpy as np
import pytest
from typer.testing import CliRunner

from edge import cli as station_cli
from hw.images import find_images, read_image, write_image
from hw.sim.pouches import Pharmacy
from hw.sim.wire import spare_port
from hw.whole_file import write_whole
from models.inspector import Inspector
from models.recipe import read_recipe
from models.refusal import Refusal
from tests.edge.console.floor import CAPSULES, PASSWORD, open_floor
from tests.models import dots
from tools import cli
from tools.remote.pull import pull_files
from tools.teach.pouch import teach_tablets


@pytest.fixture(scope="module")
def floor(tmp_path_factory):
    port = spare_port()
    with open_floor(tmp_path_factory.mktemp("floor"), https={"host": "127.0.0.1", "port": port}) as floor:
        advice = CliRunner().invoke(station_cli.app, ["https", str(floor.plant.file)]).output
        floor.secure_url, floor.fingerprint = f"https://127.0.0.1:{port}", re.search(r"--trust (\w+)", advice)[1]
        yield floor.reset()


@pytest.fixture
def recipe_file(tmp_path):
    write_whole(file := tmp_path / "dots.recipe", dots.recipe(name=tmp_path.name).to_bytes())
    return file


def pillsight(*words, user="engineer", password=PASSWORD):
    words = [*map(str, words), "--user", user]
    return CliRunner().invoke(cli.app, words, env={"PILLSIGHT_PASSWORD": password}, catch_exceptions=False).output


def test_an_engineer_deploys_over_https_and_rolls_back(floor, recipe_file):
    as_browsers_show_it = ":".join(re.findall("..", floor.fingerprint.upper()))
    said = pillsight("deploy", recipe_file, "--to", f"{floor.secure_url}/login", "--trust", as_browsers_show_it)
    active = floor.records.recipes.active()
    assert said == f"line-1 now runs dots, version {active.version}.\n"
    assert (active.user, active.version != CAPSULES.version) == ("engineer", True)
    authority = floor.records.folder / "https.pem"
    assert CAPSULES.version in pillsight("rollback", "--on", floor.secure_url, "--trust", authority)


@pytest.mark.parametrize(
    ("trust", "cause"),
    [([], "not trusted"), (["--trust", "0" * 64], "not the one in --trust"), (["--trust", "abc"], "64 hex digits")],
)
def test_no_password_goes_to_a_station_that_is_not_trusted(floor, recipe_file, trust, cause):
    trail = floor.trail()
    with pytest.raises(Refusal, match=cause):
        pillsight("deploy", recipe_file, "--to", floor.secure_url, *trust)
    assert floor.trail() == trail


def test_a_deployment_that_cannot_be_made_says_why(floor, recipe_file):
    before = floor.records.recipes.active()
    for url, who, cause in [
        (floor.url, {"password": "not the password"}, "password is wrong"),
        (floor.url, {"password": None}, "PILLSIGHT_PASSWORD"),
        (floor.url, {"user": "operator"}, "for engineers"),
        ("http://line-1.invalid:8080", {}, "unencrypted"),
        ("line-1:8443", {}, "https://HOST"),
        (f"http://127.0.0.1:{spare_port()}", {}, "cannot be reached"),
        (floor.secure_url.replace("https", "http"), {}, "http"),
    ]:
        with pytest.raises(Refusal, match=cause):
            pillsight("deploy", recipe_file, "--to", url, **who)
    assert floor.records.recipes.active() == before


def test_pulling_again_fetches_what_is_new_and_sets_aside_what_was_discarded(floor, tmp_path):
    def pull_tablets():
        return pillsight("pull", tmp_path, "--from", floor.url, "--product", "tablets", user="pharmacist")

    with pytest.raises(Refusal, match="no teaching images"):
        pull_tablets()
    library = floor.setup.teaching / "tablets" / "library"
    wrong, _ = (write_image(library / item / "1", dots.capture()) for item in ("111", "blå 024503"))
    write_image(tmp_path / "mine" / "1", dots.capture())
    assert "2 fetched" in pull_tablets()
    wrong.unlink()
    write_image(library / "blå 024503" / "2", dots.capture(0.7))
    said = pull_tablets()
    assert ("1 fetched" in said, "teach tablets" in said) == (True, True)
    assert [path.parent.name for path in find_images(tmp_path)] == ["blå 024503", "blå 024503", "mine"]
    assert [path.name for path in (tmp_path / "library").iterdir()] == ["blå 024503"]
    assert (read_image(tmp_path / "library/blå 024503/2.png") == dots.capture(0.7)).all()
    assert (tmp_path / ".discarded/library/111/1.png").exists()


@pytest.mark.slow
def test_a_new_generic_takes_a_few_captures_and_one_command(floor, tmp_path):
    pharmacy, rng = Pharmacy(), np.random.default_rng(0)
    library = {item: list(pharmacy.library(rng, pharmacy.drugs[item], 4)) for item in list(pharmacy.names)[:3]}
    new, captures = library.popitem()
    for number, capture in enumerate(captures):
        write_image(floor.setup.teaching / "ward" / "library" / new / str(number), capture)

    def stock(item):
        words = ["--from", floor.url, "--product", "ward", "--name", "Blåbær", "--out", tmp_path / "new.recipe"]
        return pillsight("stock", item, *words, user="pharmacist")

    for item, cause in ("000", "no captures of item 000"), (new, "no recipe of ward"):
        with pytest.raises(Refusal, match=cause):
            stock(item)
    old = teach_tablets(library, [pharmacy.empty(rng) for _ in range(3)], {}, quick=True)
    floor.station.recipe_files.put(old)
    floor.records.recipes.activate("ward", old.version, "pouch", "test", "")
    assert '--name "ward"' in stock(new)
    recipe = read_recipe(tmp_path / "new.recipe")
    assert recipe.manifest.item_names[new] == "Blåbær"
    assert [Inspector(each).inspect(captures[:1], {new: 1}).passed for each in (old, recipe)] == [False, True]


def test_a_batchs_captures_come_laid_out_for_evaluation(floor, tmp_path):
    floor.reset("pouches").station.start_batch("P1", "test")
    pouches, orders = floor.orders(2)
    floor.records.orders.add(orders, "orders.csv", "test")
    for holding, pouch in enumerate(pouches, 1):
        floor.scan(pouch, holding)
    pillsight("pull", tmp_path, "--from", floor.url, "--batch", "P1", user="pharmacist")
    assert [path.parent.name for path in find_images(tmp_path)] == ["good", "missing"]
    assert (tmp_path / "orders.csv").read_text(encoding="utf-8").count("dot,2") == 2
    floor.reset().station.start_batch("P2", "test")
    with pytest.raises(Refusal, match="Choose another folder"):
        pillsight("pull", tmp_path, "--from", floor.url, "--batch", "P2")
    floor.reset()


@pytest.mark.parametrize("name", ["../up.png", "/up.png", "a\\..\\..\\up.png", "C:up.png"])
def test_a_listing_cannot_write_outside_the_folder(tmp_path, name):
    with pytest.raises(Refusal, match="outside the folder"):
        pull_files(None, {"subject": "", "files": [{"name": name}]}, tmp_path)
