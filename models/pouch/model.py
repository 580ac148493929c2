"""The pouch inspector: find the pieces, identify each, account for all else, and reconcile that with the order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np

from models.arrays import Polygon
from models.pouch import segmentation, svms
from models.pouch.backdrop import Backdrop, reduction
from models.pouch.colour import glare
from models.pouch.ground import Ground, between, clipped
from models.pouch.identification import Identifier
from models.pouch.parting import Part, part
from models.pouch.pieces import Frame, Grain, Piece
from models.pouch.reconcile import Evidence, reconcile
from models.pouch.regions import Region, find_regions
from models.pouch.runtime import Graph
from models.pouch.shortlist import Reading, shortlist
from models.pouch.slant import Slant
from models.pouch.stock import Stock
from models.pouch.svms import SvmInputs, Svms, Votes, largest_patch
from models.pouch.veils import unveiled
from models.pouch.view import RGB_BANDS, View
from models.recipe import Recipe
from models.tables import shared, stored
from models.verdict import Capture, Finding, Order, Outline, Picture, Verdict

LIGHT_RANGE = 2.0  # drift within this factor is corrected; beyond it, a lamp has failed or the lens is covered
MOST_PIECES = 60
SECOND_LOOK = 0.7  # the imprint misfit from which a piece is looked at again, more slowly
MOST_FACES_SHOWN = 3  # of an item, in a picture of what to expect


def load(recipe: Recipe) -> "PouchModel":
    return PouchModel(recipe)


class PouchModel:
    def __init__(self, recipe: Recipe) -> None:
        self.backdrop, self.slant, self.view = shared(Backdrop, recipe), stored(Slant, recipe), stored(View, recipe)
        self.identifier, self.votes, self.ground = Identifier(recipe), stored(Votes, recipe), shared(Ground, recipe)
        self.stock, self.faces = self.identifier.stock, self.identifier.faces
        self.grain = stored(Grain, recipe)
        self.orderable = self.stock.orderable
        self.svms = Svms(recipe.members[svms.GRAPH], stored(SvmInputs, recipe))
        self._network = Graph(recipe.members[segmentation.GRAPH])
        self._teach_again = "teach_again" in recipe.manifest.settings
        self._reduction = reduction(*recipe.manifest.shape[:2])

    def judge(self, captures: Sequence[Capture], order: Order | None) -> Verdict:
        """Every view must show the whole order."""
        if order is None:
            return Verdict.uninspected("no_order")
        if unknown := [item for item in order if item not in self.orderable]:
            return Verdict.uninspected("unknown_item", *unknown)
        if any(not quantity > 0 or 4 * quantity % 1 for quantity in order.values()):
            return Verdict.uninspected("bad_quantity")
        verdicts = [self._judge_view(capture, order) for capture in captures]
        view, worst = max(enumerate(verdicts), key=lambda each: np.inf if each[1].score is None else each[1].score)
        findings = tuple(replace(finding, view=view) for finding in worst.findings)
        if self._teach_again:
            findings += (Finding("teach_again"),)
        return replace(worst, findings=findings, sightings=tuple(replace(each, view=view) for each in worst.sightings))

    def _judge_view(self, capture: Capture, order: Order) -> Verdict:
        frame = self.frame(capture)
        light = float(frame.light.mean())
        if frame.light.min() < 1 / LIGHT_RANGE or frame.light.max() > LIGHT_RANGE:
            reason = "lamp_too_dim" if frame.light.min() < 1 / LIGHT_RANGE else "lamp_too_bright"
            return Verdict(None, (Finding(reason),), light=light, rig_at_fault=True)
        parts = self.parts(frame)
        evidence = [self.evidence(each.piece, each.readings, order) for each in parts or ()]
        known = [each.piece.outline for each, found in zip(parts or (), evidence, strict=True) if found.score < 1]
        if (clipped(frame.scene) & between(frame.scene, known)).sum() > self.ground.clipped_pixels[0]:
            return Verdict(None, (Finding("lamp_too_bright"),), light=light, rig_at_fault=True)
        if parts is None:
            return Verdict(None, (Finding("too_many_pieces"),), light=light)
        return replace(reconcile(evidence + self.foreign(frame, parts), order), light=light)

    def foreign(self, frame: Frame, parts: Sequence[Part]) -> list[Evidence]:
        """What lies between the pieces, and is not the film's own."""
        pieces = [each.piece.outline for each in parts]
        marks = self.ground.foreign(frame.scene, frame.segments.cover, self.backdrop, self.svms, pieces)
        return [Evidence(self._outline(outline), material_misfit=excess) for excess, outline in marks]

    def frame(self, capture: Capture) -> Frame:
        return Frame.of(capture, self.backdrop, self._network)

    def parts(self, frame: Frame) -> list[Part] | None:
        """None if there are too many to read."""

        regions = find_regions(frame.scene, frame.segments.cover, self.stock.least_area, frame.segments.seams)
        regions = [region for region in regions if not self.ground.is_module(region.outline)]
        if len(regions) > MOST_PIECES:
            return None
        parts = part(regions, partial(self._read, frame), self.stock.least_area)
        return [self._looked_at_again(frame, each) for each in parts]

    def _read(self, frame: Frame, region: Region, thorough: bool = False) -> Part:
        piece = Piece.of(frame, self.slant, region)
        likely = shortlist(piece, self.stock, self.faces)
        compare = partial(self.identifier.read, piece, shortlist=likely, thorough=thorough)
        return Part(region, piece, likely, cache(partial(piece.relief, frame, self.grain)), compare)

    def _looked_at_again(self, frame: Frame, first: Part) -> Part:
        best = first.readings[0]
        if (best.imprint_misfit < SECOND_LOOK and best.break_misfit < 1) or best.outline_misfit >= 1:
            return first
        frame = unveiled(frame, self.backdrop, self.ground.printed, first.piece, best.comparison)
        return self._read(frame, first.region, thorough=True)

    def evidence(self, piece: Piece, readings: Sequence[Reading], order: Order) -> Evidence:
        best = readings[0]
        material_misfit = best.colour_misfit
        if best.item in order:  # any other item rejects already, so its SVMs are spared
            material_misfit = max(material_misfit, self._material_misfit(piece, best))
        cleft = max(piece.cleft / float(self.stock.cleft_limits[best.appearance]), best.break_misfit)
        undersized = cleft >= 1 or bool(piece.sizes.prod() < self.faces.sizes[best.face, 0].prod())
        doubt, rival = self.identifier.doubt(readings)
        misfits = material_misfit, max(best.outline_misfit, cleft), best.imprint_misfit
        return Evidence(self._outline(piece.outline), best.item, best.share, *misfits, undersized, doubt, rival)

    def _material_misfit(self, piece: Piece, reading: Reading) -> float:
        """By the SVMs: of the piece as a whole, and of the largest patch on it that is made of something else."""
        scores = self.votes.scores(self.svms, reading.appearance, piece.voters)
        return max(self.votes.misfit(reading.appearance, scores), self.patch_misfit(piece, reading.appearance))

    def patch_misfit(self, piece: Piece, appearance: int) -> float:
        patch = refused_patch(piece, appearance, self.stock, self.votes, self.svms)
        return patch / float(self.votes.patch_limits[appearance])

    def _outline(self, polygon: Polygon) -> Outline:
        corners = (cv2.approxPolyDP(polygon, 0.3, closed=True)[:, 0] + 0.5) * self._reduction
        return tuple((x, y) for x, y in corners.astype(int).tolist())

    def picture(self, capture: Capture) -> Picture:
        if capture.shape[2] == RGB_BANDS and capture.dtype == np.uint8:
            return capture
        picture = self.view.picture(self.backdrop.scene(capture))
        return np.asarray(cv2.resize(picture, capture.shape[1::-1]), np.uint8)

    def expected(self, capture: Capture, order: Order | None) -> dict[str, Picture]:
        """An item's faces stand side by side."""
        pictures = {}
        for item in order or ():
            if len(rows := np.flatnonzero(self.stock.items[self.faces.appearances] == item)):
                commonest = rows[np.argsort(-self.faces.captures[rows], kind="stable")[:MOST_FACES_SHOWN]]
                pictures[item] = np.hstack([self.faces.picture(row) for row in commonest])
        return pictures


def refused_patch(piece: Piece, appearance: int, stock: Stock, votes: Votes, exported: Svms) -> int:
    """The pixels in the largest patch that is of another material than the rest of a piece."""
    spectra = stock.in_taught_shade(appearance, piece.spectra, piece.tones)
    return int(
        largest_patch(
            (votes.refused(exported, appearance, spectra, piece.inside) > glare(piece.spectra)).view(np.uint8)
        ).sum()
    )
