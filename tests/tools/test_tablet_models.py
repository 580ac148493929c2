"""The fitting behind a pouch recipe, and its export."""

import numpy as np
import onnx
import pytest
from sklearn.svm import SVC

from models.pouch import ensemble, foreground
from models.pouch.ensemble import Svms
from models.pouch.runtime import Graph
from tests.models.pouch.pharmacy import recipe
from tools.bench.pouches.graph import stock_graph
from tools.teach.tablets.ensemble import EVERYTHING, PIXELS, Ensemble, PixelSpace, Samples, export, extended
from tools.teach.tablets.graphs import network_graph, svm_graph
from tools.teach.tablets.network import Network
from tools.teach.tablets.svm import Svm, f_score, fit, pruned


def clouds(bands, apart, seed=0):
    positive = np.arange(300) < 150
    return np.random.default_rng(seed).normal(size=(300, bands)) + apart * positive[:, None], positive


@pytest.mark.parametrize("bands", [1, 3, 26])
def test_the_exported_graph_and_the_stock_nodes_agree_with_scikit_learn(bands):
    rng = np.random.default_rng(0)
    space = PixelSpace(rng.normal(size=bands), np.diag(rng.uniform(20, 40, bands)), np.empty(0))
    fitted = [SVC(gamma=rng.uniform(0.1, 1) / bands).fit(*clouds(bands, 1, seed)) for seed in range(14)]
    pixels = np.concatenate([clouds(bands, 1, seed)[0] for seed in (20, 21)])
    spectra = (pixels @ np.linalg.inv(space.whitening) + space.centre).astype(np.float32)
    expected = np.array([each.decision_function(space.standard(spectra)) for each in fitted])
    svms = [Svm.of(each) for each in fitted]
    exported = Svms(*svm_graph(svms, space.centre, space.whitening))
    np.testing.assert_allclose(exported.decide(spectra, range(14)), expected, atol=1e-4)
    np.testing.assert_allclose(exported.decide(spectra, [9, 2]), expected[[9, 2]], atol=1e-4)
    np.testing.assert_allclose(Graph(stock_graph(svms, space))(spectra=spectra)[:, 1::2].T, expected, atol=1e-4)


@pytest.mark.parametrize("member", [ensemble.GRAPH, foreground.GRAPH])
def test_the_graphs_hold_only_standard_operators(member):
    model = onnx.load_from_string(recipe().members[member])
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}


def test_the_exported_network_gives_what_teaching_computed():
    rng, network = np.random.default_rng(0), Network(5)
    planes = rng.normal(size=(1, 24, 32, 5)).astype(np.float32)
    cover, weight = (planes[..., 0] > 0).astype(np.float32), np.ones((1, 24, 32), np.float32)
    errors = [network.learn(planes, cover, weight, pace=1)[0] for _ in range(40)]
    assert errors[-1] < errors[0] / 10
    chance = Graph(network_graph(network))(planes=np.ascontiguousarray(planes.transpose(0, 3, 1, 2)))[:, 0]
    assert network.learn(planes, chance, weight, pace=0)[0] < 1e-12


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


def test_only_types_that_respond_to_each_other_get_a_pair_svm_and_it_votes_for_both():
    rng, items = np.random.default_rng(0), np.array(["A", "B", "C"])
    spectra = rng.normal(size=(3, PIXELS, 2)) + np.array([[0, 0], [0.7, 0], [0, 12]])[:, None]
    samples = Samples(spectra.astype(np.float32), np.tile(np.arange(PIXELS) % 2, (3, 1)))
    space = PixelSpace(np.zeros(2), np.eye(2), rng.normal(-12, 1, (50, 2)))
    taught = extended(Ensemble({}, np.empty((0, 0))), space, samples, items)
    assert list(taught.svms) == [(0, EVERYTHING), (1, EVERYTHING), (2, EVERYTHING), (0, 1)]
    _, _, votes = export(taught, space, samples, items)
    assert np.sign(votes.weights[:, 1]).tolist() == [1, -1, 0]
    np.testing.assert_allclose(np.abs(votes.weights).sum(axis=1), 2, rtol=1e-6)
    np.testing.assert_allclose(votes.signatures.sum(axis=1), 1, rtol=1e-5)
