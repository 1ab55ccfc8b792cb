"""A source word whose images show two things is ranked as two words, whose candidates then become its senses."""

from dataclasses import replace

import numpy as np

from pictolex.core.arrays import compute_offsets, encode_pairs, is_pair_in
from pictolex.core.dictionary import Dictionary
from pictolex.core.lexicon import Lexicon
from pictolex.core.progress import format_list, log
from pictolex.core.vocabulary import Vocabulary
from pictolex.pipeline.evidence import Words
from pictolex.pipeline.images import Images
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.pipeline.naming import load_word_features
from pictolex.signals.homonyms import find_second_senses, split_senses

SECOND_SENSE = "\u2063"  # an invisible separator, which ends the name of a word's second sense
LISTED_HOMONYM_COUNT = 20


def split_homonyms(inputs: ValidatedInputs, images: Images | None) -> Images | None:
    """Give each second sense of a source word a set of images of its own. Captioned photos always show many things."""
    if not images or images.captioned or not (tower := load_word_features(inputs, images.sets[0].encoder)):
        return images
    source, *others = images.cleaned_sets
    is_second = find_second_senses(source, tower.concepts)
    names = {index: source.words[index] + SECOND_SENSE for index in np.unique(source.group_ids[is_second]).tolist()}
    return images._replace(cleaned_sets=[split_senses(source, is_second, names), *others]) if names else images


def add_second_senses(words: Words, images: Images | None) -> Words:
    """Request the second sense of each requested source."""
    (sources, targets), sets = words.requested, images.cleaned_sets[:1] if images else ()
    senses = [word for side in sets for word in side.words if word.endswith(SECOND_SENSE) and word[:-1] in sources]
    if not senses:
        return words
    sources = sources.union(Vocabulary(senses))
    return Words((sources, targets), (sources.union(words.full_vocabulary[0]), words.full_vocabulary[1]))


def merge_second_senses(lexicon: Lexicon, inputs: ValidatedInputs) -> Lexicon:
    """Give the candidates of the second senses, which are the last sources, to their words, and tell the user."""
    word_count = len(lexicon) - sum(word.endswith(SECOND_SENSE) for word in lexicon.sources)
    if len(lexicon) == word_count:
        return lexicon
    sources = lexicon.sources.select(np.arange(word_count))
    word_indices = sources.rows(word.removesuffix(SECOND_SENSE) for word in lexicon.sources.words[word_count:])
    best = lexicon.best(1)
    notes = [
        f"{sources[index]} ({' / '.join(first.target for row in (index, sense) for first in best.candidates_at(row))})"
        for sense, index in enumerate(word_indices.tolist(), word_count)
    ]
    log.warning(
        "The pictures of these words show two different things, so each has two senses. If it should not, move the "
        "wrong pictures: %s",
        format_list(notes, LISTED_HOMONYM_COUNT),
    )
    pairs = np.column_stack([np.r_[np.arange(word_count), word_indices][lexicon.group_ids], lexicon.choices])
    order = np.argsort(-lexicon.scores, kind="stable")
    rows = order[np.unique(encode_pairs(pairs[order]), return_index=True)[1]]  # the better of a pair that both have
    rows = rows[~is_pair_in(pairs[rows], Dictionary(inputs.feedback.rejected).rows(sources, lexicon.targets))]
    offsets = compute_offsets(np.bincount(pairs[rows, 0], minlength=word_count))
    return replace(lexicon.keeping(rows), sources=sources, offsets=offsets)
