"""The features of Bergsma and Van Durme (2011): bags of SIFT words, and colour histograms."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image
from scipy import sparse

from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, Indices
from pictolex.core.errors import InputError, require_extra
from pictolex.core.progress import track
from pictolex.encoders.base import Encoder
from pictolex.encoders.decode import UnreadablePictureError, decode
from pictolex.formats.images import ImageFile, read_image
from pictolex.search.index import Index

RECIPE = 1  # raise it when either kind of feature changes
SIDE, MOST_KEYPOINTS = 400, 500
FEW_VISUAL_WORDS, MOST_VISUAL_WORDS, POINTS_PER_WORD = 1000, 20_000, 50
SAMPLED_PICTURES, ROUNDS = 2000, 8


class ColourHistogram(Encoder):
    """Pixel counts in 4,096 bins: the top four bits of red, green and blue."""

    identity, side = f"colour:{RECIPE}", SIDE

    def prepare(self) -> None:
        pass

    def encode(self, picture: Image.Image) -> Floats:
        return np.bincount(((np.asarray(picture) >> 4) @ [256, 16, 1]).ravel(), minlength=4096).astype(np.float32)


class VisualWords(Encoder):
    """Counts of SIFT keypoints by their nearest word, in a codebook that k-means learns from `files`."""

    side = SIDE

    def __init__(self, files: Sequence[ImageFile], rng: np.random.Generator) -> None:
        require_extra("sift", "Bergsma and Van Durme's method", "cv2")
        self._sample = [files[at] for at in np.sort(rng.permutation(len(files))[:SAMPLED_PICTURES])]
        self._codebook: Codebook | None = None
        self._seed = int(rng.integers(1 << 62))
        digest = hashlib.sha256()
        for file in self._sample:
            with suppress(OSError):  # listed when the pictures are encoded
                digest.update(read_image(file))
        self.identity = f"sift:{RECIPE}:{digest.hexdigest()[:16]}:{self._seed}"

    def prepare(self) -> None:
        if self._codebook:
            return
        sample, rng = self._sample, np.random.default_rng(self._seed)
        points = np.concatenate(list(track(in_threads(_file_descriptors, sample), "Finding keypoints", len(sample))))
        if not len(points):
            raise InputError("SIFT found no keypoints in the target pictures. Use another `method`.")
        few = min(len(points) // 4 + 1, FEW_VISUAL_WORDS)
        size = min(max(few, len(points) // POINTS_PER_WORD), MOST_VISUAL_WORDS)
        self._codebook = Codebook.learn(points, size, rng)

    def encode(self, picture: Image.Image) -> Floats:
        assert self._codebook
        return np.bincount(self._codebook.nearest(_descriptors(picture)), minlength=self._codebook.size).astype(
            np.float32
        )


class Codebook:
    def __init__(self, centres: Floats) -> None:
        # Distances do not change with the origin, and centred rows round better.
        self.size, self._origin = len(centres), centres.mean(axis=0)
        self._index = Index(centres - self._origin)
        self._half_squares = np.square(self._index.matrix).sum(axis=1) / 2

    def nearest(self, points: Floats) -> Indices:
        return self._index.top(points - self._origin, 1, self._half_squares).targets[:, 0]

    @classmethod
    def learn(cls, points: Floats, size: int, rng: np.random.Generator) -> Codebook:
        centres, everyone = points[rng.permutation(len(points))[:size]], np.arange(len(points))
        for _ in track(range(ROUNDS), "Learning visual words", ROUNDS):
            members = sparse.csr_array(
                (np.ones(len(points), np.float32), (cls(centres).nearest(points), everyone)), (size, len(points))
            )
            counts = members.sum(axis=1)[:, None]
            centres = np.where(counts > 0, members @ points / np.maximum(counts, 1), centres)
        return cls(centres)


def _descriptors(picture: Image.Image) -> Floats:
    import cv2

    grey = picture.convert("L")
    grey.thumbnail((SIDE, SIDE))
    found = cv2.SIFT.create(MOST_KEYPOINTS).detectAndCompute(np.asarray(grey), None)[1]
    return np.empty((0, 128), np.float32) if found is None else np.asarray(found, np.float32)


def _file_descriptors(file: ImageFile) -> Floats:
    try:
        return _descriptors(decode(read_image(file), SIDE))
    except UnreadablePictureError, OSError:  # listed when the pictures are encoded
        return np.empty((0, 128), np.float32)
