"""Checks of a seed dictionary against the two vocabularies."""

from pictolex.core.arrays import Indices
from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.core.vocabulary import Vocabulary


def _check_column_order(seed: Dictionary, sources: Vocabulary, targets: Vocabulary) -> None:
    pairs = seed.rows(sources, targets)
    # Large vocabularies hold many foreign words, but late: so a swap also shows in where the words are found.
    swapped = seed.rows(targets, sources)
    matches_later = len(swapped) >= max(20, len(pairs)) and _compute_median_row(pairs) > 2 * _compute_median_row(
        swapped
    )
    if len(swapped) > 1.5 * len(pairs) + 2 or matches_later:
        raise InputError(
            f"{seed.name}: the columns look swapped ({len(pairs):,} pairs match as given, {len(swapped):,} the other "
            "way round). Put the source language first."
        )


def check_seed(seed: Dictionary, sources: Vocabulary, targets: Vocabulary) -> None:
    """Beside pictures or text, a seed need not share a word with them: it still teaches how spellings correspond."""
    _check_column_order(seed, sources, targets)
    if match_count := len(seed.rows(sources, targets)):
        log.info("%s: %s of the seed's %s pairs occur in the evidence", seed.name, f"{match_count:,}", f"{len(seed):,}")
    else:
        log.warning(
            "%s: none of the seed's %s pairs occurs in the evidence (%s). Check its languages and `encoding`.",
            *(seed.name, f"{len(seed):,}", format_list([" = ".join(pair) for pair in seed.pairs], 2)),
        )


def match_seed(seed: Dictionary, sources: Vocabulary, targets: Vocabulary) -> Indices:
    """Return the pairs that have evidence on both sides. A seed that is swapped or barely matches is refused."""
    _check_column_order(seed, sources, targets)
    pairs = seed.rows(sources, targets)
    unknown = [s if s not in sources else t for s, t in seed.pairs if s not in sources or t not in targets]
    if len(pairs) < min(0.05 * len(seed), 500):
        raise InputError(
            f"{seed.name}: only {len(pairs):,} of {len(seed):,} pairs are in the two vocabularies (not found: "
            f"{format_list(unknown)}). Check the languages, their order and `encoding`."
        )
    log.info("%s: used %s of %s pairs", seed.name, f"{len(pairs):,}", f"{len(seed):,}")
    if unknown:
        log.info("%s: skipped pairs with an unknown word: %s", seed.name, format_list(list(dict.fromkeys(unknown))))
    return pairs


def _compute_median_row(pairs: Indices) -> float:
    """The median row of the pairs' words."""
    return float(sorted(pairs.ravel())[len(pairs)]) if len(pairs) else 0
