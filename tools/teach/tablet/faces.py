"""Sorts captures of one tablet by the face that is up, with no labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Plane
from models.face.comparison import Face, FaceComparer
from models.tablet.alignment import Finder, Found, Match
from tools.teach.faces import SeenFace, average_face, comparison_graph
from tools.teach.sources import spread_over

SEEDS, SEED_TRIALS = 4, 16
LEAST_SHARE = 0.18  # of the captures, for a second face: a stray product among an eighth of them must not become one
SEPARATION = 0.6  # a second face leaves its captures at most this share of their distance from the first
MOST_AVERAGED = 40


@dataclass(frozen=True)
class SortedFace:
    face: Face
    colours: Plane


class FaceSorter:
    def __init__(self, finder: Finder, found: Sequence[Found]) -> None:
        self.finder, self.found, self._comparer = finder, found, FaceComparer(comparison_graph())
        everything = np.arange(len(found))
        self.faces = [self._grown(everything)]
        self.matches = [self._matches(self.faces[0], everything)]
        """For each face and capture."""

        self._add_second_face()
        self.faces = [self._averaged(self.typical(number)) for number in range(len(self.faces))]
        self.matches = [self._matches(face, everything) for face in self.faces]

    @property
    def distances(self) -> Plane:
        return np.array([[match.distance for match in matches] for matches in self.matches])

    def typical(self, number: int) -> list[int]:
        """Captures of a face, the most typical first, without the least typical quarter, which may be bad parts."""
        distances = self.distances
        showing = np.flatnonzero(distances.argmin(axis=0) == number)
        order = showing[np.argsort(distances[number, showing], kind="stable")].tolist()
        return spread_over(order[: len(order) * 3 // 4 + 1], MOST_AVERAGED)

    def _add_second_face(self) -> None:
        (first,) = self.distances
        second = self._grown(np.argsort(-first, kind="stable")[: len(first) * 2 // 5])
        matches = self._matches(second, np.arange(len(first)))
        better = np.mean([match.distance for match in matches] < SEPARATION * first)
        worse = np.mean([match.distance for match in matches] > first)
        if min(better, worse) >= LEAST_SHARE:
            self.faces.append(second)
            self.matches.append(matches)

    def _grown(self, among: Plane) -> SortedFace:
        """The face that most of these captures share: the most typical of a few, averaged with those most like it."""
        sample = np.array(spread_over(among.tolist(), SEED_TRIALS))
        trials = [self._matches(self._averaged([seed]), sample) for seed in spread_over(sample.tolist(), SEEDS)]
        best = min(trials, key=lambda matches: np.quantile([match.distance for match in matches], 0.3))
        nearest = np.argsort([match.distance for match in best])[: max(len(sample) // 4, 2)]
        return self._averaged(sample[nearest].tolist())

    def _averaged(self, members: Sequence[int]) -> SortedFace:
        found = [self.found[index] for index in members]
        face = average_face([SeenFace(each.relief, each.shape) for each in found], self._comparer)
        matches = [
            self.finder.match(each, face, np.ones((2, 3)), self._comparer) for each in spread_over(found, SEED_TRIALS)
        ]
        return SortedFace(face, np.maximum(np.median([match.colours for match in matches], axis=0), 1))

    def _matches(self, face: SortedFace, among: Plane) -> list[Match]:
        return [self.finder.match(self.found[index], face.face, face.colours, self._comparer) for index in among]
