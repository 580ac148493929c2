"""Averages more tablets into the faces and colours that a recipe has. No limit moves."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from models.face.comparison import FaceComparer
from models.pouch.poses import poses_of
from models.pouch.shortlist import Reading
from models.pouch.stock import Faces, Stock, packed
from models.recipe import Recipe
from models.tables import stored, with_tables
from tools.teach.faces import SeenFace, averaged_into, comparison_graph
from tools.teach.pouch.lessons import Lesson
from tools.teach.sources import spread_over

MOST_TABLETS = 20  # of one face in one step, so that a day's pouches cannot outweigh the library for ever


def refined(recipe: Recipe, tablets: Sequence[tuple[Reading, Lesson]]) -> Recipe:
    stock, faces, comparer = stored(Stock, recipe), stored(Faces, recipe), FaceComparer(comparison_graph())
    by_face = defaultdict(list)
    for reading, lesson in tablets:
        by_face[reading.face].append(lesson)
    for row, every in by_face.items():
        lessons, appearance = spread_over(every, MOST_TABLETS), faces.appearances[row]
        seen = [SeenFace(each.relief, each.piece.shape) for each in lessons]
        face = averaged_into(faces.face(row), int(faces.captures[row]), seen, comparer)
        faces.imprints[row] = packed(face.imprint)
        faces.harmonics[row], faces.origins[row] = poses_of(face.harmonics)
        faces.captures[row] += len(lessons)
        stock.captures[appearance] += len(lessons)
        strays = np.array([each.piece.colour for each in lessons]) - stock.colours[appearance]
        stock.colours[appearance] += strays.sum(axis=0) / stock.captures[appearance]
    return with_tables(recipe, stock, faces)
