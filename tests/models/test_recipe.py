import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hw.whole_file import write_whole
from models import recipe as recipes
from models.recipe import Manifest, Recipe, array_bytes, parse_recipe, read_recipe
from models.refusal import Refusal
from tests.models import dots

RECIPE = dots.recipe(needs_order=True, shape=(1, 2, 1))
CONTENT = RECIPE.to_bytes()
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-9, 9) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


def repacked(members=None, method=zipfile.ZIP_DEFLATED, **fields):
    with zipfile.ZipFile(io.BytesIO(CONTENT)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    entries["manifest.json"] = json.dumps(json.loads(entries["manifest.json"]) | fields)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, member in (entries | (members or {})).items():
            archive.writestr(name, member)
    return packed.getvalue()


@given(st.dictionaries(st.text("abæ/.", min_size=1, max_size=8), st.binary(max_size=20), max_size=4), JSON)
def test_a_recipe_is_read_back_as_it_was_written(members, setting):
    recipe = Recipe(Manifest(kind="dots", shape=(1, 2, 3), depth="uint8", settings={"a": setting}), members)
    read = parse_recipe(recipe.to_bytes())
    assert (read.members, read.manifest.settings, read.version) == (members, {"a": setting}, recipe.version)
    assert read.to_bytes() == recipe.to_bytes()


def test_any_change_gives_another_version():
    other_threshold = Recipe(RECIPE.manifest.model_copy(update={"settings": {"threshold": 2}}), RECIPE.members)
    other_graph = Recipe(RECIPE.manifest, {**RECIPE.members, "graph": b"1"})
    assert len({RECIPE.version, other_threshold.version, other_graph.version}) == 3


def test_a_recipe_cut_off_anywhere_is_refused():
    for length in range(len(CONTENT)):
        with pytest.raises(Refusal, match="cut off"):
            parse_recipe(CONTENT[:length])


@settings(max_examples=400)
@given(st.dictionaries(st.integers(0, len(CONTENT) - 1), st.integers(0, 255), min_size=1, max_size=3))
def test_a_damaged_recipe_is_refused_or_unchanged(damage):
    try:
        read = parse_recipe(bytes(damage.get(place, byte) for place, byte in enumerate(CONTENT)))
    except Refusal:
        return
    assert (read.version, read.members) == (RECIPE.version, RECIPE.members)


@given(st.sampled_from(list(Manifest.model_fields)), JSON)
def test_any_value_in_the_manifest_is_refused_or_can_be_written_again(field, value):
    try:
        read = parse_recipe(repacked(**{field: value}))
    except Refusal:
        return
    assert parse_recipe(read.to_bytes()).version == read.version


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (repacked(format=3, novelty=1), "Upgrade Pillsight"),
        (repacked({"references/0.npy": b"other"}), "does not match its hash"),
        (repacked(kind="../os"), "manifest is damaged"),
        (repacked({"manifest.json": "[" * 100_000}), "manifest is damaged"),
        (repacked(method=zipfile.ZIP_BZIP2), "not a whole recipe"),
    ],
    ids=["newer", "altered", "kind", "nested", "bzip2"],
)
def test_an_unsuitable_recipe_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "x.recipe").write_bytes(content)
    with pytest.raises(Refusal, match=rf"x\.recipe: .*{cause}"):
        read_recipe(tmp_path / "x.recipe")


def test_arrays_are_plain_and_a_pickle_is_never_loaded():
    np.save(pickled := io.BytesIO(), np.array([{}], object))
    recipe = Recipe(RECIPE.manifest, {"plain": array_bytes(np.eye(2)[::-1]), "pickled": pickled.getvalue()})
    assert recipe.array("plain").tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ValueError, match="pickle"):
        recipe.array("pickled")


def test_a_recipe_too_large_to_read_never_replaces_a_saved_one(tmp_path, monkeypatch):
    write_whole(tmp_path / "x.recipe", RECIPE.to_bytes())
    monkeypatch.setattr(recipes, "MAX_BYTES", 2**20)
    with pytest.raises(Refusal, match="limit of 1 MiB"):
        write_whole(tmp_path / "x.recipe", Recipe(RECIPE.manifest, {"graph": bytes(2**20)}).to_bytes())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [CONTENT]
