"""Parts of speech: of English tokens by a shipped model, and of another language's forms by their affixes."""

from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, encode_pairs
from pictolex.core.corpus import Corpus, Tokens, split_batches
from pictolex.core.sorting import find_distinct, renumber
from pictolex.corpus.token_store import factorize
from pictolex.morphology.headwords import NO_TAG, TAGS
from pictolex.morphology.letters import Letters
from pictolex.morphology.tables import build_membership

BOUNDARY = "<boundary>"  # the neighbor of a token at punctuation or at the end of a line
# An inflectional ending, and what replaces it in the lemma.
ENDINGS = {"": ("",), "s": ("",), "es": ("",), "ies": ("y",), "ed": ("e", ""), "ied": ("y",), "ing": ("e", "")}
MAX_SUFFIX_LENGTH, MAX_PREFIX_LENGTH = 5, 3
AFFIX_SMOOTHING = 6.0  # the number of forms with an affix at which its counts outweigh the next shorter affix's
AFFIX_WEIGHT = 0.6  # of the affixes' log likelihood ratios, which count some evidence twice
MIN_HOMOGRAPH_LINKS, MAX_HOMOGRAPH_OVERLAP = 3, 0.1
BATCH_TOKENS = 1 << 18
CACHED_TEXT_COUNT = 4  # several stages tag the same text


class EnglishModel(NamedTuple):
    """A multinomial logistic regression on features of a token and of its two neighbors."""

    feature_ids: dict[str, int]
    weights: Floats  # [previous, current or next token, feature, tag]
    word_classes: dict[str, str]  # WordNet's parts of speech of a lemma, most frequent first, such as "vn"


@cache
def load_english_model() -> EnglishModel:
    with (files("pictolex.morphology") / "weights" / "english_tagger.npz").open("rb") as file, np.load(file) as arrays:
        features, lemmas, classes = (
            arrays[name].tobytes().decode().split("\n") for name in ("features", "lemmas", "classes")
        )
        feature_ids = {feature: index for index, feature in enumerate(features)}
        weights = arrays["weights"] * arrays["scale"]
        return EnglishModel(feature_ids, weights.astype(np.float32), dict(zip(lemmas, classes, strict=True)))


def extract_word_features(word: str, word_classes: Mapping[str, str]) -> Iterator[str]:
    """Yield the features of the lowercase English `word`."""
    yield from ("bias", f"word={word}", f"suffix={word[-2:]}", f"suffix={word[-4:]}", f"digit={word[:1].isdigit()}")
    for ending in ENDINGS:
        if word.endswith(ending) and (
            word_class := next(filter(None, map(word_classes.get, iter_stems(word, ending))), None)
        ):
            yield f"class={word_class}+{ending}"


def iter_stems(word: str, ending: str) -> Iterator[str]:
    """Yield the words that would be spelled as the English `word` with `ending`, which is a key of `ENDINGS`."""
    if word.endswith(ending):
        stem = word.removesuffix(ending)
        yield from (stem + replacement for replacement in ENDINGS[ending])
        if ending and stem[-1:] == stem[-2:-1]:  # stopped
            yield stem[:-1]


@lru_cache(CACHED_TEXT_COUNT)
def _compute_form_logits(surface_forms: tuple[str, ...]) -> list[Floats]:
    """Return what each form, and last the boundary, adds to the logits as the previous, current and next token."""
    model, (words, word_ids) = load_english_model(), factorize([*map(str.lower, surface_forms), BOUNDARY])
    cells = [
        (row, model.feature_ids[feature])
        for row, word in enumerate(words)
        for feature in extract_word_features(word, model.word_classes)
        if feature in model.feature_ids
    ]
    shape = len(words), len(model.feature_ids)
    features = sparse.csr_array((np.ones(len(cells), np.float32), tuple(np.array(cells).T)), shape)
    return [(features @ weights)[word_ids] for weights in model.weights]


class EnglishTagger:
    def __init__(self, corpus: Corpus) -> None:
        # The corpus's words may be lemmas, whose inflections only the surface forms show.
        self._corpus, self._logits = corpus, _compute_form_logits(tuple(corpus.writing.surface_forms))
        self._is_punctuation = np.array([bool(separator.strip()) for separator in corpus.writing.separators], bool)

    def tag_tokens(self, part: slice) -> Indices:
        """Return the index in `TAGS` of each token of the lines `part`."""
        forms, separators = self._corpus.read_surface_tokens(part)
        is_boundary = np.append(self._is_punctuation[separators], True)
        is_boundary[self._corpus.starts[part.start : part.stop] - self._corpus.starts[part.start]] = True
        previous = np.where(is_boundary[:-1], -1, np.roll(forms, 1))
        following = np.where(is_boundary[1:], -1, np.roll(forms, -1))
        logits = self._logits[1].take(forms, axis=0)
        logits += self._logits[0].take(previous, axis=0)
        logits += self._logits[2].take(following, axis=0)
        return np.asarray(logits.argmax(axis=1))


def tag_words(corpus: Corpus) -> Floats:
    """Return, for each word of the English `corpus`, the fraction of its tokens that have each of `TAGS`."""
    tagger, counts = EnglishTagger(corpus), np.zeros(len(corpus.words) * len(TAGS))
    for part in split_batches(BATCH_TOKENS, corpus):
        counts += np.bincount(
            corpus.read_lines(part).tokens * len(TAGS) + tagger.tag_tokens(part), minlength=len(counts)
        )
    return (counts.reshape(-1, len(TAGS)) / np.maximum(corpus.counts, 1)[:, None]).astype(np.float32)


def score_affixes(letters: Letters, tag_counts: Floats) -> Floats:
    """Return for each form the log likelihood ratio of each tag, given the form's suffixes and prefixes.

    The evidence is the `tag_counts` of the other forms with the same affix, each form counting at most once. The
    estimate for an affix is smoothed toward that for the next shorter one.
    """
    votes = tag_counts / (tag_counts.sum(axis=1, keepdims=True) + 0.5)
    prior = (votes.sum(axis=0) + 1) / (votes.sum() + len(TAGS))
    scores = np.zeros_like(votes)
    for hash_affixes, max_length in (
        (letters.hash_suffixes, MAX_SUFFIX_LENGTH),
        (letters.hash_prefixes, MAX_PREFIX_LENGTH),
    ):
        probabilities = prior
        for length in range(1, max_length + 1):
            ids = renumber(hash_affixes(length))
            counts = ((build_membership(ids) @ votes)[ids] - votes).clip(0) + AFFIX_SMOOTHING * probabilities
            probabilities = counts / counts.sum(axis=1, keepdims=True)
        scores += np.log(probabilities / prior + 0.02)
    return scores


def tag_clusters(tag_counts: Floats, affix_scores: Floats, cluster_ids: Indices) -> Floats:
    """Return each cluster's probability of each tag, from its forms' affixes and the tags that they are linked to."""
    members = build_membership(cluster_ids)
    prior = tag_counts.clip(max=1).sum(axis=0) + 1
    counts = members @ tag_counts
    scores = np.log(counts / (counts.sum(axis=1, keepdims=True) + 0.5) + 0.3 * prior / prior.sum())
    scores += AFFIX_WEIGHT * (members @ affix_scores) / np.sqrt(members.sum(axis=1))[:, None]
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def tag_entries(
    linked_forms: tuple[Indices, Indices],
    link_tags: Indices,
    link_weights: Floats,
    source_ids: Tokens,
    target_ids: Tokens,
    affix_scores: Floats,
) -> tuple[Indices, Indices]:
    """Return each source word's tag, and its translations that have another (see `Headwords.homographs`).

    The two `ids` map forms to words. A translation marks a homograph if it is hardly ever used with the word's tag,
    and if the affixes of the forms that are linked to it agree.
    """
    tag_counts = np.zeros_like(affix_scores)
    np.add.at(tag_counts, (linked_forms[0], link_tags), link_weights)
    tags = tag_clusters(tag_counts, affix_scores, source_ids.astype(np.int64)).argmax(axis=1)
    if not len(link_tags):
        return np.full(len(tags), NO_TAG), np.empty((0, 3), np.int64)
    linked_words = np.column_stack([source_ids[linked_forms[0]], target_ids[linked_forms[1]]]).astype(np.int64)
    firsts, pair_ids, _ = find_distinct(encode_pairs(linked_words))
    pairs, rows = linked_words[firsts], np.arange(len(firsts))
    counts = sparse.csr_array((link_weights, (pair_ids, link_tags)), (len(pairs), len(TAGS))).toarray()
    affixes = (
        sparse.csr_array((link_weights, (pair_ids, linked_forms[0])), (len(pairs), len(affix_scores))) @ affix_scores
    )
    usual, own = tags[pairs[:, 0]], counts.argmax(axis=1)
    is_homograph = (counts[rows, own] >= MIN_HOMOGRAPH_LINKS) & (affixes[rows, own] >= affixes[rows, usual])
    is_homograph &= counts[rows, usual] <= MAX_HOMOGRAPH_OVERLAP * counts[rows, own]
    # Translations differ in word class from their originals too often for any other difference to count.
    is_homograph &= own + usual == TAGS.index("NOUN") + TAGS.index("VERB")
    return tags, np.column_stack([pairs, own])[is_homograph]
