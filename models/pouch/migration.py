"""Recipes of format 1 hold colours, SVMs and the moments of outlines, but no face and nothing of the film.

What they hold still names what is plainly wrong with a pouch. It cannot support a pass, so the rest go to review.
"""

import numpy as np

from models.face.outline import ANGLES, shape_of
from models.face.registration import COLUMNS, ROWS
from models.pictures import as_jpeg
from models.pouch.ground import Ground
from models.pouch.pieces import Grain
from models.pouch.poses import pose_spreads, poses_of
from models.pouch.slant import Slant
from models.pouch.stock import UNSEEN, Faces, Twins
from models.recipe import Recipe, array_bytes
from models.tables import members

RENAMED = {"backdrop/unrest.npy": "backdrop/variability.npy"} | {
    f"layout/{field}.npy": f"svminputs/{field}.npy" for field in ("centre", "whitening", "first_vectors")
}
SPREAD, OUTLINE_LIMIT = 0.07, 6  # of the size, and standard deviations: an ellipse only stands in for each outline
EDGE_RARITY, BARCODE_VARIABILITY = 9, 7


def migrate(recipe: Recipe) -> Recipe:
    log_areas, elongations = recipe.array("stock/shapes.npy")[:, 0, 0, :2].T
    count, frame = len(log_areas), recipe.array("backdrop/unrest.npy").shape
    radii = np.exp((log_areas[:, None] + np.outer(elongations, [1, -1])) / 2) / np.sqrt(np.pi)
    circle = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    outlines = [shape_of((circle * each).astype(np.float32)).harmonics for each in radii]
    harmonics, origins = map(np.array, zip(*map(poses_of, outlines), strict=True))
    faces = Faces(
        appearances=np.arange(count),
        captures=recipe.array("stock/captures.npy"),
        harmonics=harmonics,
        origins=origins,
        spreads=np.array([pose_spreads(each, SPREAD * each[0].real) for each in outlines]),
        rarity=np.tile(np.array([0, 0, EDGE_RARITY], np.float32), (count, 1)),
        notches=SPREAD * radii,
        outline_limits=np.full(count, OUTLINE_LIMIT, np.float32),
        imprints=np.full((count, ROWS, COLUMNS), UNSEEN, np.int8),
        steps=np.ones(count, np.float32),
        imprint_limits=np.ones(count, np.float32),
        jpegs=np.array([as_jpeg(each) for each in recipe.array("stock/pictures.npy")]),
    )
    twins = np.array([(face, twin) for face, twin in enumerate(recipe.array("stock/twins.npy")) if twin > face], int)
    no_limit = np.array([np.inf], np.float32)
    widest = np.full((*frame, 2), np.iinfo(np.int16).max, np.int16)
    barcodes = recipe.array("backdrop/unrest.npy") > BARCODE_VARIABILITY
    depths = np.zeros(frame, np.float32), np.full(frame, np.inf, np.float32)
    ground = Ground(*depths, widest, no_limit, no_limit, barcodes, no_limit, no_limit)
    added = members(faces, Twins(twins.reshape(-1, 2)), ground, Slant(np.eye(2, dtype=np.float32), np.zeros(2)))
    added |= members(Grain(no_limit, np.ones(1)))
    added["stock/retired.npy"] = array_bytes(np.zeros(count, bool))
    added["backdrop/creased.npy"] = array_bytes(np.array([True]))
    added["votes/patch_limits.npy"] = added["stock/cleft_limits.npy"] = array_bytes(no_limit.repeat(count))
    kept = {RENAMED.get(name, name): member for name, member in recipe.members.items()}
    settings = recipe.manifest.settings | {"teach_again": True}
    return Recipe(recipe.manifest.model_copy(update={"settings": settings}), kept | added)
