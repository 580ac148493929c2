"""The pouch inspector: find the pieces, read each against the stock, and reconcile them with the order."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from models.pouch import ensemble, foreground
from models.pouch.arrays import Polygon, Scene, stored
from models.pouch.backdrop import Backdrop, reduction
from models.pouch.ensemble import VOTING_PIXELS, Layout, Svms, Votes
from models.pouch.marks import Marks
from models.pouch.parting import part
from models.pouch.reconcile import Evidence, reconcile
from models.pouch.runtime import Graph
from models.pouch.silhouette import AREA, Clump, find_clumps
from models.pouch.spectrum import sample
from models.pouch.stock import Piece, Stock
from models.pouch.view import RGB_BANDS, View
from models.recipe import Recipe
from models.verdict import Capture, Finding, Order, Outline, Picture, Verdict

LIGHT_RANGE = 2.0  # drift within this factor is corrected; beyond it, a lamp has failed or the lens is covered
MOST_CLUMPS = 60


def load(recipe: Recipe) -> "PouchModel":
    return PouchModel(recipe)


class PouchModel:
    def __init__(self, recipe: Recipe) -> None:
        self.backdrop, self.view = stored(Backdrop, recipe), stored(View, recipe)
        self.stock, self.votes = stored(Stock, recipe), stored(Votes, recipe)
        self.svms = Svms(recipe.members[ensemble.GRAPH], stored(Layout, recipe))
        self._network = Graph(recipe.members[foreground.GRAPH])
        self._marks = stored(Marks, recipe)
        self._reduction = reduction(*recipe.manifest.shape[:2])
        self._items = set(self.stock.items.tolist())

    def judge(self, captures: Sequence[Capture], order: Order | None) -> Verdict:
        """Every view must show the whole order."""
        if not order:
            return Verdict.uninspected("no_order")
        if unknown := [item for item in order if item not in self._items]:
            return Verdict.uninspected("unknown_item", *unknown)
        if any(not quantity > 0 or 2 * quantity % 1 for quantity in order.values()):
            return Verdict.uninspected("bad_quantity")
        verdicts = [self._judge_view(capture, order) for capture in captures]
        view, worst = max(enumerate(verdicts), key=lambda each: np.inf if each[1].score is None else each[1].score)
        return replace(
            worst,
            findings=tuple(replace(finding, view=view) for finding in worst.findings),
            sightings=tuple(replace(sighting, view=view) for sighting in worst.sightings),
        )

    def _judge_view(self, capture: Capture, order: Order) -> Verdict:
        scene, lights = self.backdrop.level(capture)
        light = float(lights.mean())
        if lights.min() < 1 / LIGHT_RANGE or lights.max() > LIGHT_RANGE:
            reason = "lamp_too_dim" if lights.min() < 1 / LIGHT_RANGE else "lamp_too_bright"
            return Verdict(None, (Finding(reason),), light=light, rig_at_fault=True)
        pieces = self.pieces(scene)
        if pieces is None:
            return Verdict(None, (Finding("too_many_pieces"),), light=light)
        evidence = [self._evidence(piece, order) for piece in pieces]
        if crumb := self._marks.crumb(scene, [piece.outline for piece in pieces]):
            depth, box = crumb
            evidence.append(Evidence(self._outline(box), colour_misfit=depth))
        return replace(reconcile(evidence, order), light=light)

    def clumps(self, scene: Scene) -> list[Clump]:
        return find_clumps(foreground.tablet_chance(self._network, self.backdrop, scene), self.stock.least_area)

    def pieces(self, scene: Scene) -> list[Piece] | None:
        """None if there are too many to read."""
        clumps = self.clumps(scene)
        if len(clumps) > MOST_CLUMPS:
            return None
        return [piece for clump in clumps for piece in part(self.stock, scene, clump)]

    def _evidence(self, piece: Piece, order: Order) -> Evidence:
        best, colour_misfit = piece.best, piece.best.colour_misfit
        if best.item in order:  # any other item rejects already, so its SVMs are spared
            scores = self.votes.scores(self.svms, best.appearance, sample(piece.spectra, VOTING_PIXELS))
            colour_misfit = max(colour_misfit, self.votes.misfit(best.appearance, scores))
        undersized = bool(piece.shape[AREA] < self.stock.whole_areas[best.appearance])
        doubt, rival = self.stock.doubt(best, piece.rival)
        outline = self._outline(piece.outline)
        return Evidence(outline, best.item, best.share, colour_misfit, best.shape_misfit, undersized, doubt, rival)

    def _outline(self, polygon: Polygon) -> Outline:
        corners = (cv2.approxPolyDP(polygon, 0.3, closed=True)[:, 0] + 0.5) * self._reduction
        return tuple((x, y) for x, y in corners.astype(int).tolist())

    def picture(self, capture: Capture) -> Picture:
        if capture.shape[2] == RGB_BANDS and capture.dtype == np.uint8:
            return capture
        picture = self.view.picture(self.backdrop.scene(capture))
        return np.asarray(cv2.resize(picture, capture.shape[1::-1]), np.uint8)

    def expected(self, capture: Capture, order: Order | None) -> dict[str, Picture]:
        """An item's appearances stand side by side."""
        known = [item for item in order or () if item in self._items]
        return {item: np.concatenate(self.stock.pictures[self.stock.items == item], axis=1) for item in known}
