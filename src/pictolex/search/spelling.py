"""Each word's nearest spellings among thousands, by the bit-parallel edit distance of Myers (1999) and Hyyrö (2003).

RapidFuzz has the same distance, but must hand back the whole table of scores, which takes about three times as long.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.bits import GROUP, count_bits, lowest_bit, reaching
from pictolex.compute.compiling import compiled
from pictolex.compute.threads import for_each
from pictolex.core.arrays import Floats, Indices, compute_offsets, spans
from pictolex.search.index import Neighbours
from pictolex.search.kernels import keep

Letters = NDArray[np.uint8]
Bits = NDArray[np.uint32]  # one for each letter of a source

ALPHABET_SIZE = 128
MAX_LETTERS = 32
BATCH_SIZE = 256  # sources, whose bits then stay in the first cache


def encode_letters(words: Sequence[str]) -> tuple[Letters, Indices]:
    """Return the letters of ASCII words, none of which is 0, and each word's offset among them."""
    letters = np.frombuffer("".join(words).encode("ascii"), np.uint8).clip(1)
    return letters, compute_offsets(np.fromiter(map(len, words), np.int64, len(words)))


def find_near_spellings(sources: Sequence[str], targets: Sequence[str], k: int, threshold: float) -> Neighbours:
    """For ASCII words: the k targets with the highest 1 - distance / longer length, if that reaches `threshold`."""
    nearest, others = Neighbours.empty(len(sources), k), encode_letters(targets)

    def search(part: slice) -> None:
        letters, offsets = encode_letters([word[:MAX_LETTERS] for word in sources[part]])
        lengths = np.diff(offsets)
        group_ids = np.repeat(np.arange(len(lengths)), lengths)
        positions = np.zeros((ALPHABET_SIZE, len(lengths)), np.uint32)
        np.add.at(
            positions, (letters, group_ids), (1 << np.arange(len(letters)) - offsets[group_ids]).astype(np.uint32)
        )
        masks, columns = ((1 << lengths) - 1).astype(np.uint32), np.empty((2, len(lengths)), np.uint32)
        similarities, thresholds = (np.full(len(lengths) + GROUP, start, np.float32) for start in (-1, threshold))
        lists = nearest.targets[part], nearest.scores[part]
        _search_batch(positions, masks, lengths.astype(np.float32), *others, *columns, similarities, thresholds, *lists)

    for_each(search, spans(len(sources), BATCH_SIZE))
    return nearest


@compiled(error_model="numpy", _nrt=False)
def _search_batch(
    positions: Bits,
    masks: Bits,
    lengths: Floats,
    letters: Letters,
    offsets: Indices,
    rises: Bits,
    falls: Bits,
    similarities: Floats,
    thresholds: Floats,
    best: Indices,
    scores: Floats,
) -> None:
    """`positions[letter]` marks where each source has that letter.

    A column of the table of distances is held as the positions where it `rises` by one, and those where it `falls`.
    """
    sources = len(masks)
    for target in range(len(offsets) - 1):
        for i in range(sources):
            rises[i], falls[i] = masks[i], 0
        for offset in range(offsets[target], offsets[target + 1]):
            matches = positions[letters[offset]]
            for i in range(sources):
                # Numba widens every result to 64 bits, which would halve the lanes of the vector instructions.
                rise, fall, match = rises[i], falls[i], matches[i]
                unchanged = np.uint32((np.uint32((match & rise) + rise) ^ rise) | match | fall)  # along the diagonal
                higher = np.uint32(np.uint32(fall | ~(unchanged | rise)) << 1 | 1)  # than the last column
                lower = np.uint32((unchanged & rise) << 1)
                rises[i], falls[i] = lower | ~(unchanged | higher), higher & unchanged
        length = np.float32(offsets[target + 1] - offsets[target])
        for i in range(sources):
            change = np.int32(count_bits(rises[i] & masks[i]) - count_bits(falls[i] & masks[i]))
            longer = lengths[i] if lengths[i] > length else length
            similarities[i] = np.float32(1) - (length + np.float32(change)) / longer
        for start in range(0, sources, GROUP):
            bits = reaching(similarities, start, thresholds)
            while bits:
                i, bits = start + lowest_bit(bits), bits & (bits - 1)
                keep(best, scores, i, target, similarities[i])
                thresholds[i] = max(thresholds[i], scores[i, -1])
