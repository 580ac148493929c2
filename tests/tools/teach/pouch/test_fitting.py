"""The fitting behind a pouch recipe, and its export."""

import numpy as np
import onnx
import pytest
from sklearn.svm import SVC

from models.pouch import segmentation, svms
from models.pouch.runtime import Graph
from models.pouch.svms import Svms
from tests.models.pouch.pharmacy import recipe
from tools.bench.pouches.graph import stock_graph
from tools.teach.pouch.ensemble import (
    EVERYTHING,
    GROUND,
    PIXELS,
    Ensemble,
    PixelSpace,
    Samples,
    export,
    extended,
    ground_svm,
)
from tools.teach.pouch.graphs import svm_graph
from tools.teach.pouch.network import Network
from tools.teach.pouch.slant import measure_slant
from tools.teach.pouch.svm import Svm, f_score, fit, pruned


def clouds(bands, apart, seed=0):
    positive = np.arange(300) < 150
    return np.random.default_rng(seed).normal(size=(300, bands)) + apart * positive[:, None], positive


@pytest.mark.parametrize("bands", [1, 3, 26])
def test_the_exported_graph_and_the_stock_nodes_agree_with_scikit_learn(bands):
    rng = np.random.default_rng(0)
    space = PixelSpace(rng.normal(size=bands), np.diag(rng.uniform(20, 40, bands)), np.empty(0), np.empty(0))
    fitted = [SVC(gamma=rng.uniform(0.1, 1) / bands).fit(*clouds(bands, 1, seed)) for seed in range(14)]
    pixels = np.concatenate([clouds(bands, 1, seed)[0] for seed in (20, 21)])
    spectra = (pixels @ np.linalg.inv(space.whitening) + space.centre).astype(np.float32)
    expected = np.array([each.decision_function(space.standard(spectra)) for each in fitted])
    taught = [Svm.of(each) for each in fitted]
    exported = Svms(*svm_graph(taught, space.centre, space.whitening))
    np.testing.assert_allclose(exported.decide(spectra, range(14)), expected, atol=1e-4)
    np.testing.assert_allclose(exported.decide(spectra, [9, 2]), expected[[9, 2]], atol=1e-4)
    np.testing.assert_allclose(Graph(stock_graph(taught, space))(spectra=spectra)[:, 1::2].T, expected, atol=1e-4)


@pytest.mark.parametrize("member", [svms.GRAPH, segmentation.GRAPH])
def test_the_graphs_hold_only_standard_operators(member):
    model = onnx.load_from_string(recipe().members[member])
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}


def test_the_network_learns_the_same_each_time_and_its_graph_gives_what_teaching_computed():
    planes = np.random.default_rng(0).normal(size=(10, 56, 56, 8)).astype(np.float32)
    truth, importance = (planes[..., :3] > 0).astype(np.float32), np.ones((10, 56, 56, 3), np.float32)
    networks = Network(8), Network(8)
    errors = [[each.learn(each.gradients(planes, truth, importance), 1).mean() for _ in range(40)] for each in networks]
    assert errors[0][-1] < errors[0][0] / 2
    assert networks[0].graph() == networks[1].graph()
    chances = Graph(networks[0].graph())(planes=np.ascontiguousarray(planes.transpose(0, 3, 1, 2)))
    assert networks[0].learn(networks[0].gradients(planes, chances.transpose(0, 2, 3, 1), importance), 0).max() < 1e-12


def test_a_slanted_camera_is_measured_from_how_oblong_tablets_change_as_they_turn_and_move():
    rng, circle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 60)
    outlines = []
    for item in range(60):
        place, turn = rng.uniform(20, 180, 2), np.exp(2j * np.pi * rng.random())
        points = turn * ((10 + item // 6) * np.cos(circle) + 7j * np.sin(circle)) * np.exp(0.001 * place[1])
        outlines.append(
            (str(item // 6), (np.column_stack([points.real, 1.2 * points.imag]) + place).astype(np.float32))
        )
    slant = measure_slant(outlines, 1)
    assert slant.to_cells[0, 0] / slant.to_cells[1, 1] == pytest.approx(1.2, abs=0.01)
    assert slant.growth == pytest.approx([0, -0.001], abs=1e-4)


def test_f_beta_is_the_textbook_one_and_not_the_misprint():
    assert f_score(np.array(1.0), np.array(1.0), 0.44) == 1
    assert f_score(np.array(0.95), np.array(0.5), 0.44) == pytest.approx(0.829, abs=0.001)


def test_pruning_drops_most_support_vectors_and_keeps_the_boundary():
    pixels, positive = clouds(3, 1.2)
    soft = fit(pixels, positive, sigma=6, cost=3)
    hard = pruned(soft, pixels, positive, 0.9)
    fresh, _ = clouds(3, 1.2, seed=1)
    assert len(hard.vectors) < len(soft.vectors) / 4
    assert np.mean((hard.decide(fresh) > 0) == (soft.decide(fresh) > 0)) > 0.95


def test_a_pair_svm_is_for_types_that_respond_to_each_other_yet_differ_and_it_votes_for_both():
    rng, items = np.random.default_rng(0), np.array(["A", "B", "C", "D"])
    spectra = rng.normal(size=(4, PIXELS, 2)) + np.array([[0, 0], [3.9, 0], [0, 16], [0.5, 16]])[:, None]
    samples = Samples(spectra.astype(np.float32), np.tile(np.arange(PIXELS) % 2, (4, 1)))
    space = PixelSpace(np.zeros(2), np.eye(2), rng.normal(-12, 1, (50, 2)), rng.normal(0, 1, (50, 2)))
    taught = extended(Ensemble({GROUND: ground_svm(space, spectra)}, np.empty((0, 0))), space, samples, items)
    assert list(taught.svms) == [GROUND, *((own, EVERYTHING) for own in range(4)), (0, 1)]
    _, _, votes = export(taught, space, samples, items)
    assert np.sign(votes.weights[:, 1]).tolist() == [1, -1, 0, 0]
    assert votes.responses[2:].min() > 0.9  # two types that are truly alike cost each other nothing
    np.testing.assert_allclose(np.abs(votes.weights).sum(axis=1), 2, rtol=1e-6)
    np.testing.assert_allclose(votes.signatures.sum(axis=1), 1, rtol=1e-5)
