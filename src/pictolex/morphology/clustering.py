"""Agglomerative clustering of word forms into lexemes.

The `form pair` network scores pairs of forms. The `merge` network then scores pairs of whole clusters, in rounds.
Each round pools the translations of each cluster, and estimates the language's alternations from the clusters so far.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pictolex.core.arrays import Floats, Indices, Mask, expit
from pictolex.core.sorting import find_distinct, renumber, sort_unique
from pictolex.morphology.form_pairs import FormPairs, is_prefixing
from pictolex.morphology.letters import Letters, strip_marks
from pictolex.morphology.tables import build_membership
from pictolex.morphology.tagger import score_affixes, tag_clusters
from pictolex.morphology.translations import Translations, compare_meanings

# The surest merges come first, so that a doubtful one is judged with the evidence of whole clusters.
MERGE_THRESHOLDS = (0.8, 0.65, 0.5, 0.5)
MAX_EVIDENCE_COUNT = 30  # occurrences, which show a cluster's translations well enough
MIN_PROBABILITY = 0.03  # pairs below it are not scored again


class Forms(NamedTuple):
    """One language's word forms, most frequent first."""

    words: list[str]
    letters: Letters
    oriented_letters: Letters  # reversed in a language that inflects mostly by prefixes, so one model serves both kinds
    oriented_affixes: list[str]  # those that the seed lists
    translations: Translations
    affix_scores: Floats  # see `tagger.score_affixes`
    is_name: Mask
    is_inflectable: Mask

    @classmethod
    def build(
        cls, words: list[str], translations: Translations, is_name: Mask, is_inflectable: Mask, affixes: Sequence[str]
    ) -> Forms:
        letters = Letters(words)
        step = -1 if is_prefixing(letters, translations) else 1
        oriented = letters if step == 1 else Letters(words, step)
        affixes = [affix[::step] for affix in strip_marks(affixes)]
        return cls(
            words,
            letters,
            oriented,
            affixes,
            translations,
            score_affixes(oriented, translations.tag_counts),
            is_name,
            is_inflectable,
        )


class Clusters(NamedTuple):
    ids: Indices  # by form
    duplicate_probabilities: Floats  # by cluster: the highest probability that it belongs to a more frequent cluster


# See `headwords.predict_log_odds`.
Scorer = Callable[[str, Mapping[str, Floats], Any], Floats]


def cluster_forms(forms: Forms, initial_ids: Indices, is_anchored: Mask, score: Scorer) -> Clusters:
    """Merge the clusters `initial_ids`. Two clusters that both have a form which `is_anchored` stay apart."""
    pairs = FormPairs(
        forms.oriented_letters, forms.translations, forms.is_inflectable, is_anchored, forms.oriented_affixes
    )
    ids, rows = renumber(initial_ids), np.arange(len(pairs))
    meanings = _compare_clusters(forms, np.arange(len(ids)), pairs.rare, pairs.frequent)
    # Before any clustering, an alternation is supported by the similar forms that have the same translation.
    weights = np.maximum(meanings["link similarity"], meanings["presence in rare"] / 2)
    weights *= pairs.describe_spelling(rows)["stem of shorter"] ** 2
    is_open = _find_open_pairs(ids, is_anchored, pairs.rare, pairs.frequent)
    rows = rows[is_open]
    features = pairs.describe_spelling(rows) | pairs.describe_alternations(weights, rows)
    features |= {name: values[rows] for name, values in meanings.items()}
    logits, weights = np.zeros((2, len(pairs)), np.float32)
    logits[rows] = score("form pair", features, (np.arange(len(ids)), pairs.rare[rows], pairs.frequent[rows]))
    weights[rows] = expit(logits[rows])
    rows = rows[weights[rows] >= MIN_PROBABILITY]
    rows = rows[np.argsort(-logits[rows], kind="stable")]
    duplicate_probabilities = np.zeros(len(ids), np.float32)
    for threshold in (*MERGE_THRESHOLDS, 1):
        rows = rows[_find_open_pairs(ids, is_anchored, pairs.rare[rows], pairs.frequent[rows])]
        weights[ids[pairs.rare] == ids[pairs.frequent]] = 1
        best_rows, merge_ids, features = _describe_merges(forms, ids, pairs, rows, logits, weights)
        rare, frequent = _order_by_frequency(forms, ids, pairs.rare[best_rows], pairs.frequent[best_rows])
        features |= _compare_clusters(forms, ids, ids[rare], ids[frequent])
        features |= _compare_stems(forms.oriented_letters, ids, ids[rare], ids[frequent])
        probabilities = expit(score("merge", features, (ids, rare, frequent)))
        weights[rows] = probabilities[merge_ids] * expit(logits[rows] + 2)
        if threshold < 1:
            rows = rows[probabilities[merge_ids] >= MIN_PROBABILITY]
            ids = _merge_clusters(ids, is_anchored, ids[rare], ids[frequent], probabilities, threshold)
    np.maximum.at(duplicate_probabilities, ids[rare], probabilities)
    return Clusters(ids, duplicate_probabilities[: ids.max() + 1])


def _find_open_pairs(ids: Indices, is_anchored: Mask, first: Indices, second: Indices) -> Mask:
    has_anchor = np.bincount(ids, is_anchored)[ids] > 0
    return np.asarray((ids[first] != ids[second]) & ~(has_anchor[first] & has_anchor[second]))


def _order_by_frequency(forms: Forms, ids: Indices, first: Indices, second: Indices) -> tuple[Indices, Indices]:
    counts = np.bincount(ids, forms.translations.counts)[ids]
    is_swapped = counts[first] > counts[second]
    return np.where(is_swapped, second, first), np.where(is_swapped, first, second)


def _describe_merges(
    forms: Forms, ids: Indices, pairs: FormPairs, rows: Indices, logits: Floats, weights: Floats
) -> tuple[Indices, Indices, dict[str, Floats]]:
    """For the pairs of clusters that the form pairs `rows` connect, return the best form pair and the features."""
    first, second = np.sort([ids[pairs.rare[rows]], ids[pairs.frequent[rows]]], axis=0)
    best, merge_ids, pair_counts = find_distinct(first * len(ids) + second)
    probabilities, sizes = expit(logits[rows]), np.bincount(ids)
    first, second, totals = first[best], second[best], np.bincount(merge_ids, probabilities)
    alternations = pairs.describe_alternations(weights, rows)
    features = {
        "best pair": logits[rows[best]],
        "mean pair": np.bincount(merge_ids, logits[rows]) / pair_counts,
        "log pairs": np.log(totals),
        "pair coverage": np.log(totals / (sizes[first] * sizes[second])),
    }
    features |= pairs.describe_spelling(rows[best])
    features |= {name: np.bincount(merge_ids, values * probabilities) / totals for name, values in alternations.items()}
    # A cluster that has a far better partner elsewhere, or only this one, is judged by that too.
    strongest = np.zeros(len(sizes))
    for side in (first, second):
        np.maximum.at(strongest, side, totals)
    features["rank for both"] = np.log(totals / np.maximum(strongest[first], strongest[second]))
    features["rank for either"] = np.log(totals / np.minimum(strongest[first], strongest[second]))
    # Large paradigms so far are a reason to expect more forms in each.
    features["paradigm size"] = np.full(len(best), np.log(sizes[ids].mean()))
    return rows[best], merge_ids, features


def _compare_stems(letters: Letters, ids: Indices, rare: Indices, frequent: Indices) -> dict[str, Floats]:
    """Return how much shorter the common start of each cluster's forms becomes by a merge. Derivation costs more."""
    first, last = np.full(ids.max() + 1, len(ids)), np.zeros(ids.max() + 1, np.int64)
    np.minimum.at(first, ids, letters.ranks)
    np.maximum.at(last, ids, letters.ranks)

    def measure_stems(first_ranks: Indices, last_ranks: Indices) -> Floats:
        """What the alphabetically first and last of some words have in common, all of them have."""
        words = letters.order[first_ranks]
        lengths = letters.match_stems(words, letters.order[last_ranks]).common_prefix
        return letters.measure_spans(letters.starts[words], letters.starts[words] + lengths)

    own = measure_stems(first, last)
    merged = measure_stems(np.minimum(first[rare], first[frequent]), np.maximum(last[rare], last[frequent]))
    return {
        "merged stem": np.log1p(merged),
        "stem loss of rare": np.log1p((own[rare] - merged).clip(0)),
        "stem loss of frequent": np.log1p((own[frequent] - merged).clip(0)),
    }


def _compare_clusters(forms: Forms, ids: Indices, rare: Indices, frequent: Indices) -> dict[str, Floats]:
    """Return the features of the meanings and the word classes of the clusters `rare` and `frequent`."""
    # Most clusters are in no pair, so the others are numbered anew.
    used, (rare, frequent) = sort_unique(np.r_[rare, frequent]), renumber(np.array([rare, frequent]))
    members, sizes = build_membership(ids)[used], np.bincount(ids)[used]
    translations = forms.translations.sum_rows(members)
    features, row_features = compare_meanings(translations, rare, frequent)
    for name, values in (row_features | {"log forms": np.log(sizes)}).items():
        features |= {f"{name} of rare": values[rare], f"{name} of frequent": values[frequent]}
    # Two clusters that are each often linked to a word which the other lacks differ, however regular they look.
    overlaps = np.max([features[name] for name in ("presence in rare", "presence in frequent", "link similarity")], 0)
    fractions = np.minimum(features["linked fraction of rare"], features["linked fraction of frequent"])
    evidence = np.log1p(
        np.minimum(translations.counts[rare], translations.counts[frequent]).clip(max=MAX_EVIDENCE_COUNT)
    )
    features["disagreement"] = evidence * fractions * (1 - overlaps.clip(max=1)) ** 3
    features["agreement"] = evidence * fractions * overlaps
    names = members @ forms.is_name.astype(np.float32) / sizes
    linked_tags = translations.tag_counts / (translations.tag_counts.sum(axis=1, keepdims=True) + 0.3)
    affix_tags = tag_clusters(forms.translations.tag_counts, forms.affix_scores, ids)[used]
    has_tags = bool(forms.translations.tag_counts.any())
    for name, tags in (("linked", linked_tags), ("affix", affix_tags * has_tags)):
        roots = np.sqrt(tags)
        features[f"{name} tag agreement"] = np.einsum("ij,ij->i", roots[rare], roots[frequent]) - has_tags / 2
        features[f"{name} verb and noun"] = tags[rare, 0] * tags[frequent, 1] + tags[rare, 1] * tags[frequent, 0]
        features[f"{name} verb"] = np.minimum(tags[rare, 1], tags[frequent, 1])
    # A headword of the seed that the text lacks is a citation form, and has no lines.
    features["seed headword"] = (translations.counts[rare] == 0).astype(np.float32)
    return features | {"both names": names[rare] * names[frequent], "one name": abs(names[rare] - names[frequent])}


def _merge_clusters(
    ids: Indices, is_anchored: Mask, rare: Indices, frequent: Indices, probabilities: Floats, threshold: float
) -> Indices:
    """Attach clusters to their best partners. No chain is formed, since its two ends were never compared."""
    order = np.flatnonzero(probabilities > threshold)
    order = order[np.argsort(-probabilities[order], kind="stable")]
    has_anchor = (np.bincount(ids, is_anchored) > 0).tolist()
    parents, has_children = list(range(len(has_anchor))), [False] * len(has_anchor)
    for child, parent in zip(rare[order].tolist(), frequent[order].tolist(), strict=True):
        is_free = parents[child] == child and parents[parent] == parent and not has_children[child]
        if is_free and not (has_anchor[child] and has_anchor[parent]):
            parents[child], has_children[parent] = parent, True
            has_anchor[parent] |= has_anchor[child]
    return renumber(np.array(parents))[ids]
