"""The `relate` verb: how well similarities within one language agree with people's ratings."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pictolex.compute.threads import use_threads
from pictolex.core.arrays import unit_rows
from pictolex.core.errors import InputError
from pictolex.core.options import Reading, shared_options
from pictolex.core.vocabulary import Vocabulary
from pictolex.evaluation.significance import spearman
from pictolex.formats.dictionaries import Rating, read_ratings
from pictolex.formats.files import PathLike
from pictolex.pipeline.arguments import Layers, get_input_name, is_path, load_word_vectors
from pictolex.pipeline.images import load_picture_sets
from pictolex.signals.base import Signal
from pictolex.signals.cosine import Cosine
from pictolex.signals.pictures import POOLING, BestMatches

FEWEST_PAIRS = 3


@dataclass(frozen=True)
class Relatedness:
    """Spearman's ρ for each metric over the pairs whose words both have evidence; None if it scores all alike."""

    pairs: int
    covered_pairs: int
    correlations: dict[str, float | None]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"coverage": self.covered_pairs / self.pairs}

    def __str__(self) -> str:
        lines = [f"{name:8}{'undefined' if rho is None else f'{rho:.3f}'}" for name, rho in self.correlations.items()]
        share = f"{self.covered_pairs:,} of {self.pairs:,} pairs ({self.covered_pairs / self.pairs:.1%})"
        return "\n".join([f"Spearman's rho over {share}", *lines])


@shared_options()
def relate(
    ratings: PathLike | Iterable[tuple[str, str, float]],
    *,
    images: Any = None,
    vectors: Any = None,
    all_words: bool = False,
    encoder: str | None = None,
    layers: Layers = (),
    max_words: int = Reading.max_words,
    encoding: str = Reading.encoding,
    threads: int | None = None,
) -> Relatedness:
    """How well one language's pictures or vectors agree with people's ratings of word pairs.

    Args:
        ratings: a file such as MEN or SimLex-999, or triples of two words and their rating.
        images: a folder of pictures, a file of features, or the result of `encode`.
        vectors: word vectors, in place of `images`.
        all_words: use all of SimLex-999, where Kiela et al. (2015) use only its nouns.
    """
    if (images is None) == (vectors is None):
        raise InputError("Give either `images` or `vectors`.")
    rated = read_ratings(ratings, encoding, not all_words) if is_path(ratings) else [Rating(*row) for row in ratings]  # type: ignore[union-attr]
    wanted = Vocabulary(word for rating in rated for word in rating[:2])
    with use_threads(threads):
        signals: dict[str, Signal]
        if images is None:
            space = load_word_vectors(vectors, get_input_name(vectors, "the vectors"), max_words, wanted)
            rows = unit_rows(space.matrix)
            words, signals = space.words, {"text": Cosine(rows, rows)}
        else:
            (pictures,) = load_picture_sets([images], [wanted], encoder, layers)
            words, everyone = pictures.words, np.arange(len(pictures.words))
            signals = {
                name: BestMatches(pictures, everyone, pictures, everyone, name == "avgmax")
                for name in ("avgmax", "maxmax")
            }
            signals |= {name: Cosine(*[unit_rows(pool(pictures))] * 2) for name, pool in POOLING.items()}
        first, second = (words.rows(rating[side] for rating in rated) for side in (0, 1))  # type: ignore[misc]
        covered = (first >= 0) & (second >= 0)
        if covered.sum() < FEWEST_PAIRS:
            raise InputError(
                f"Only {covered.sum()} of the {len(rated):,} pairs have evidence for both words. Check the language."
            )
        values = np.array([rating.value for rating in rated])[covered]
        rhos = {
            name: spearman(signal.pairs(first[covered], second[covered]), values) for name, signal in signals.items()
        }
    return Relatedness(len(rated), int(covered.sum()), rhos)
