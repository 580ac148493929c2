"""Teaching capsules: other rigs, untidy teaching sets, thresholds, and the commands."""

import socket
from functools import cache

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from hw.images import find_images, read_image
from hw.sim.capsules import CapsuleProduct
from models.capsule.unwrap import ROWS, Q
from models.inspector import Inspector
from models.part.checks import check_named
from models.part.settings import Limits
from models.recipe import read_recipe
from models.refusal import Refusal
from tests.models.parts import PRODUCT, at_rate, captures, filters_or_skip, print_only_recipe, taught
from tools import cli
from tools.bench import capsules as bench
from tools.bench.capsules.peers import coreset
from tools.evaluate.metrics import auroc
from tools.teach.capsule.appearance import regress
from tools.teach.part import teach_part
from tools.teach.part.captures import FEWEST
from tools.teach.part.faults import FAULTS
from tools.teach.part.limits import HeldOut, exceeded_at, limit_at, limits_of, outlier_limit
from tools.teach.sources import scratch_files
from tools.teach.weights import WeightsUnavailable, load_filters


def pillsight(*words):
    return CliRunner().invoke(cli.app, [str(word) for word in words], catch_exceptions=False).output


def at_any_angle_on_a_light_ground(capture, rng):
    turn = cv2.getRotationMatrix2D((240, 180), rng.uniform(0, 360), 1.2) + np.array([[0, 0, 60], [0, 0, 120]])
    return cv2.warpAffine(255 - capture, turn, (600, 600), borderMode=cv2.BORDER_REPLICATE)


def grey_in_twelve_of_sixteen_bits(capture, rng):
    return cv2.cvtColor(capture, cv2.COLOR_RGB2GRAY).astype(np.uint16)[..., None] * 16


@pytest.mark.parametrize("rig", [at_any_angle_on_a_light_ground, grey_in_twelve_of_sixteen_bits])
def test_another_rig_needs_no_settings(rig):
    rng = np.random.default_rng(0)
    inspector = Inspector(taught([rig(each, rng) for each in captures(40, seed=1)]).recipe)
    assert sum(inspector.inspect([rig(each, rng)]).passed for each in captures(20)) >= 18
    for defect in ("print_missing", "print_faint", "wrong_length"):
        assert not any(inspector.inspect([rig(each, rng)]).passed for each in captures(3, defect))


def test_bad_capsules_and_unusable_files_are_named_and_do_not_blunt_the_recipe(tmp_path):
    bad = [captures(1, defect)[0] for defect in ("print_missing", "print_faint", "foreign", "squeeze")]
    odd = [PRODUCT.empty(np.random.default_rng(0)), captures(1)[0][:300]]
    paths = scratch_files(tmp_path, [*bad, *odd, *captures(60, seed=1)])
    paths.append(tmp_path / "cut.png")
    paths[-1].write_bytes(paths[9].read_bytes()[:999])
    teaching = teach_part(paths, None)
    assert {*paths[:6], paths[-1]} <= set(teaching.set_aside)
    assert len(teaching.set_aside) <= 9
    assert "no capsule" in teaching.set_aside[paths[4]]
    assert "480 × 300" in teaching.set_aside[paths[5]]
    limits, clean = (limits_of(each).readings for each in (teaching.recipe, print_only_recipe()))
    assert {check: limits[check] for check in clean if limits[check] >= 1.25 * clean[check]} == {}
    # One that was set aside may have been good, so the quoted rate counts it.
    assert HeldOut.of(teaching.recipe).rejected(limits_of(teaching.recipe))[0] >= 4


def test_a_few_marked_parts_in_a_small_set_raise_no_limit_above_a_plain_mark():
    readings = np.append(np.linspace(0.6, 1.7, 35), [2.1, 2.3, 2.4, 2.8, 3.4])
    assert 1.7 < outlier_limit("surface", readings) < 2.1


def test_a_small_set_with_a_long_tail_still_rejects_a_bold_mark():
    readings = np.append(np.linspace(0.3, 1.1, 18), [1.2, 1.3, 1.6, 1.7, 2.0, 2.1])
    assert limit_at("blemish", readings, 0.002) < 2.5 < limit_at("blemish", 3 * readings, 0.002)


@pytest.mark.parametrize("good", range(20, 140, 3))
def test_how_bad_the_captures_are_that_were_set_aside_widens_no_limit(good):
    readings = np.random.default_rng(good).normal(3, 0.3, good)
    set_aside = np.arange(good + good // 7) >= good

    def limit(bad):
        held_out = HeldOut({"marks": np.append(readings, np.full(good // 7, bad))}, set_aside)
        return held_out.at_rates(Limits(readings={}), {check_named("marks").severity: 0.01}).readings["marks"]

    assert limit(10) == limit(100)


def test_where_teaching_always_showed_print_a_capsule_without_it_is_rejected():
    any_roll = Inspector(print_only_recipe())
    facing = [each for each in captures(30, "print_faint") if any_roll.inspect([each]).reasons == ("print_faint",)]
    inspector = Inspector(taught(facing).recipe)  # here faint print is the product
    bare = next(each for each in captures(30) if any_roll.inspect([each]).print_verified < 0.02)
    assert inspector.inspect([bare]).reasons == ("print_missing",)
    assert inspector.recipe.manifest.unverified_share == 0


def test_too_few_captures_or_none_with_a_capsule_are_refused():
    with pytest.raises(Refusal, match="at least 20"):
        taught(captures(19))
    with pytest.raises(Refusal, match="No part"):
        taught([PRODUCT.empty(np.random.default_rng(seed)) for seed in range(20)])


def test_the_commands_teach_the_same_model_twice_from_the_fewest_captures_and_tune_without_them(tmp_path, monkeypatch):
    monkeypatch.setattr("tools.teach.part.certificate.TRIALS", 2)
    *_, stranger = scratch_files(tmp_path / "good", [*captures(FEWEST - 1), *captures(1, "foreign")])
    first, second, looser = (tmp_path / f"{name}.recipe" for name in "abc")
    said = pillsight("teach", "capsule", tmp_path / "good", "--out", first, "--print-only")
    assert f"Set aside {stranger}" in said and "Changed character" in said
    monkeypatch.setattr("tools.teach.part.certificate.FAULTS", {})  # a certificate is no part of the model
    pillsight("teach", "capsule", tmp_path / "good", "--out", second, "--print-only")
    assert read_recipe(first).model_hash == read_recipe(second).model_hash
    assert "95% interval" in said
    assert "good, held out" in pillsight("tune", first)
    pillsight("tune", first, "--false-reject-rate", 0.0001, "--out", looser)
    before, after = read_recipe(first), read_recipe(looser)
    Inspector(after).prove()
    moved = {name for name, limit in limits_of(after).readings.items() if limit != limits_of(before).readings[name]}
    assert {check_named(name).severity for name in moved} == {"major", "minor"}
    assert after.manifest.good_score < before.manifest.good_score
    assert after.version != before.version
    with pytest.raises(Refusal, match="out of range"):
        pillsight("tune", first, "--false-reject-rate", 2, "--out", looser)


def test_qa_sets_a_size_in_millimetres_and_sees_what_it_gives_up(tmp_path, monkeypatch):
    def spotted(radius):
        image = captures(1, seed=10)[0]
        where = cv2.moments((image[..., 0] > 170).astype(np.uint8))
        at = round(where["m10"] / where["m00"]), round(where["m01"] / where["m00"]) + 34
        return cv2.circle(image, at, radius, (200, 20, 20), -1)

    monkeypatch.setattr("tools.teach.part.certificate.FAULTS", {"speck": FAULTS["speck"]})
    recipe, tuned = tmp_path / "a.recipe", tmp_path / "b.recipe"
    recipe.write_bytes(print_only_recipe().to_bytes())
    for name, images in {"good": captures(2), "small": [spotted(4)], "large": [spotted(9)]}.items():
        scratch_files(tmp_path / "test" / name, images)
    (tmp_path / "test" / "small" / "empty.png").touch()  # is no defect caught
    with pytest.raises(Refusal, match="does not know its scale"):
        pillsight("tune", recipe, "--major-mm", 0.75)
    with pytest.raises(Refusal, match="out of range"):
        pillsight("tune", recipe, "--major-mm", 9, "--mm-per-px", 0.05)
    said = pillsight("tune", recipe, tmp_path / "test", "--major-mm", 0.75, "--mm-per-px", 0.05, "--out", tuned)
    rows = {line.split()[0]: line.split()[1:4] for line in said.splitlines()}
    assert (rows["small"], rows["large"]) == (["1", "1", "0"], ["1", "1", "1"])  # of, now and new
    assert read_recipe(tuned).manifest.certificate[0].size_px * 0.05 > 0.5
    (finding,) = Inspector(read_recipe(tuned)).inspect([spotted(9)]).findings
    assert (finding.reason, finding.severity, finding.size_mm) == ("spot", "major", pytest.approx(0.95, abs=0.15))


def test_a_softgel_that_rolls_is_taught_with_its_print_either_way_round():
    softgel = CapsuleProduct(1, softgel=True)
    inspector, rng = Inspector(taught(captures(60, seed=1, product=softgel)).recipe), np.random.default_rng(0)
    assert sum(inspector.inspect([each]).passed for each in captures(20, product=softgel)) >= 18
    for _ in range(4):
        assert inspector.inspect(softgel.specimen(rng, "print_wrong", 3).captures).severity == "critical"


def test_the_benchmark_runs(tmp_path, capsys, monkeypatch):
    scratch_files(tmp_path / "teach", captures(20, seed=1))
    scratch_files(tmp_path / "test" / "good", captures(3))
    scratch_files(tmp_path / "test" / "print_wrong", captures(3, "print_wrong"))
    filters_or_skip()
    for name, value in {
        "surface.BLEMISHED_IMAGES": (20, 20),
        "surface.classifier.STEPS": 5,
        "part.validation.SCREENINGS": 1,
    }.items():
        monkeypatch.setattr(f"tools.teach.{name}", value)
    monkeypatch.setattr("tools.bench.capsules.TIMING_ROUNDS", 1)
    monkeypatch.setattr("tools.bench.capsules.peers.INPUT_PIXELS", 96 * 32)
    monkeypatch.setenv("COLUMNS", "200")
    bench.run(tmp_path)
    said = capsys.readouterr().out
    assert all(name in said for name in ("no regression", "Pillsight, int8", "The paper's model"))


def test_without_weights_teaching_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(WeightsUnavailable, match="--print-only"):
        load_filters(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"<html>Sign in to the guest network</html>")
    with pytest.raises(WeightsUnavailable, match="ResNet-18"):
        load_filters(tmp_path)

    def offline(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", offline)
    with pytest.raises(WeightsUnavailable, match="--weights"):
        load_filters()


@pytest.mark.parametrize("draw", ["normal", "gumbel", "exponential"])
def test_a_threshold_keeps_its_promise_on_average(draw):
    sample = getattr(np.random.default_rng(0), draw)
    future = sample(size=20_000)
    assert 0.015 < np.mean([(future > exceeded_at(sample(size=100), 0.03)).mean() for _ in range(200)]) < 0.033


def test_the_regression_on_pose_recovers_a_known_coefficient_and_survives_a_single_angle():
    views = [((5 + 2 * Q)[:, None, None], np.arange(first, first + ROWS)) for first in range(0, 40, 4)]
    assert regress(views, ridge=1e-6).coefficient[40:76] == pytest.approx(2, abs=0.02)
    assert regress(views[:1]).expected(np.arange(ROWS)).ravel() == pytest.approx(5 + 2 * Q)


def test_patchcores_quick_coreset_is_the_greedy_one():
    points, picks = np.random.default_rng(0).normal(size=(3000, 4)), [0]
    distances = np.full(len(points), np.inf)
    for _ in range(199):
        distances = np.minimum(distances, np.linalg.norm(points - points[picks[-1]], axis=1))
        picks.append(distances.argmax())
    assert coreset(points, 200) == picks


def test_real_photographs_meet_the_accuracy_goals(shared):
    recipe = teach_part(find_images(shared / "data/capsules/teach"), filters_or_skip()).recipe
    model, settings = Inspector(recipe).model, [limits_of(recipe), limits_of(at_rate(recipe, 0.001))]
    strict, loose = 0, 1

    @cache
    def in_folder(folder):
        paths = find_images(shared / "data" / folder)
        return [model.judge_under([read_image(path)], settings) for path in paths]

    def verdicts(setting, *folders):
        return [each[setting] for folder in folders for each in in_folder(folder)]

    grave = [f"capsules/test/{kind}" for kind in ("crack", "poke", "squeeze", "faulty_imprint")]
    good, bad = verdicts(strict, "capsules/test/good"), verdicts(strict, *grave, "capsules/test/scratch")
    assert auroc(*(np.array([each.score for each in group]) for group in (good, bad))) >= 0.995
    assert np.mean([not each.passed for each in bad]) >= 0.95
    assert np.mean([not each.passed for each in good]) <= 0.05
    assert {each.severity for each in verdicts(loose, "edits/critical")} == {"critical"}
    assert np.mean([not each.passed for each in verdicts(loose, *grave)]) >= 0.95
    breaks = verdicts(loose, "capsules/test/crack", "capsules/test/poke")
    assert np.mean([each.severity == "critical" for each in breaks]) >= 0.8
    assert all(each.passed for each in verdicts(loose, "capsules/test/good"))
    assert sum(not each.passed for each in verdicts(loose, "edits/good")) <= 1
