import hashlib

from edge.quality.dossier import HISTORY, dossier
from hw.images import write_image
from models.recipe import parse_recipe
from tests.models import dots
from tools.teach.authorship import with_step


def test_a_recipe_keeps_each_step_with_its_teacher_and_captures_and_stays_the_same_model(monkeypatch, tmp_path):
    versions = [dots.recipe()]
    files = [write_image(tmp_path / "good" / str(score), dots.capture(score)) for score in (0.1, 0.2, 0.3)]
    (unreadable := tmp_path / "empty.png").touch()
    for teacher, action, file in zip(("first", "second", "first"), ("teach", "learn", "learn"), files, strict=True):
        monkeypatch.setenv("PILLSIGHT_USER", teacher)
        parent = versions[-1] if action == "learn" else None
        taught = with_step(versions[-1], action, parent, {file: "good", unreadable: "good"})
        versions.append(parse_recipe(taught.to_bytes()))
    last = versions[-1]
    assert last.manifest.taught_by == ("first", "second")
    assert [step.parent for step in last.manifest.history] == [None, versions[1].version, versions[2].version]
    assert [(each.step, each.name, each.file_sha256) for each in last.seen_captures] == [
        (step, f"good/{file.name}", hashlib.sha256(file.read_bytes()).hexdigest()) for step, file in enumerate(files, 1)
    ]
    assert dossier(last)[HISTORY]["2. Learned"].startswith("by second, 20")
    assert len({each.version for each in versions}) == 4
    assert {each.model_hash for each in versions} == {dots.recipe().model_hash} != {dots.recipe(name="x").model_hash}
