"""The probability that a span of the target line translates one occurrence of a source phrase.

Spans are proposed by the links of their subwords. A network then scores them by how their insides and outsides are
linked, how their edge words are used, and whether the same phrase is proposed for the source's other occurrences.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pictolex.alignment.hmm import index_cells, link_tokens
from pictolex.alignment.leave_one_out import CHARACTER_MODEL, MODEL, align_tokens
from pictolex.alignment.word_alignment import WORD_HMM, AlignmentCounts
from pictolex.compute.network import Network
from pictolex.compute.threads import call_concurrently
from pictolex.core.arrays import Doubles, Floats, Indices, compute_offsets, ranges, rank_within_groups
from pictolex.core.corpus import Lines
from pictolex.core.progress import track
from pictolex.terms.subwords import split_subwords
from pictolex.terms.token_table import MAX_SPAN_TOKENS, Spans, TokenTable, number_pairs

BATCH_OCCURRENCES = 2500
MAX_PROPOSALS = 20  # for each occurrence
NEUTRAL_LINK = 0.25  # the link to the source at which a subword neither raises nor lowers a span's link score
BREAK_PENALTY = 0.5
MAX_SCORE_GAP = 1.5  # between the link scores of a proposal and of the best one
LINK_SCORE_SCALE = 4  # turns link scores into approximate log odds
MIN_PROBABILITY = 0.01

Features = dict[str, NDArray[Any]]


def softmax_by_group(group_ids: Indices, scores: Floats, null_weight: float = 0) -> Floats:
    """Return each element's probability within its group, in which "none of them" has `null_weight`."""
    odds = np.exp(scores.clip(-60, 60), dtype=np.float64)
    return (odds / (np.bincount(group_ids, odds) + null_weight)[group_ids]).astype(np.float32)


class SpanModel:
    """Aligns two tables of the same lines twice: by their own subwords, and by the whole text's `word_counts`."""

    def __init__(self, source: TokenTable, target: TokenTable, word_counts: AlignmentCounts) -> None:
        self.source, self.target = source, target
        source_subwords, target_subwords = split_subwords(source), split_subwords(target)
        self._subword_offsets = source_subwords.token_offsets
        self._subword_counts = np.diff(target_subwords.token_offsets)
        is_unspaced = source.corpus.writing.is_unspaced or target.corpus.writing.is_unspaced
        subwords = source_subwords.lines, target_subwords.lines, source_subwords.texts, target_subwords.texts
        (forward, backward, similarities), (self._word_links, word_features) = call_concurrently(
            lambda: align_tokens(*subwords, CHARACTER_MODEL if is_unspaced else MODEL),
            lambda: (_link_words(source, target, word_counts), target.word_features),
        )
        # From here on, rows are source subwords and columns are target tokens.
        self._link_offsets = forward.indptr
        self._link_targets = np.repeat(np.arange(len(target)), self._subword_counts)[forward.indices]
        joint, sizes = forward.data * backward.data, self._subword_counts[self._link_targets]
        self._link_values = {
            "forward": forward.data / sizes,
            "backward": backward.data,
            "joint": joint / sizes,
            "cognate": similarities.data * np.sqrt(joint),
        }
        self._joint_totals = np.bincount(self._link_targets, self._link_values["joint"], len(target))
        rows = np.repeat(np.arange(forward.shape[0]), np.diff(forward.indptr))
        self._link_codes, self._backward_sums = rows << 32 | self._link_targets, _prefix_sums(backward.data)
        self._source_joint_totals = np.bincount(rows, joint, forward.shape[0])
        self._line_links = np.bincount(target.line_ids, self._joint_totals, len(target.lines)) / np.diff(
            target.offsets
        ).clip(1)
        self._word_link_totals = self._word_links.sum(axis=0)
        self._word_features = word_features | {"linked": target.compute_rates(self._joint_totals)}

    def predict(self, occurrences: Spans, network: Network) -> tuple[Spans, Floats]:
        """Return target spans grouped by their index in `occurrences`, and their probabilities."""
        group_ids, columns = occurrences.group_ids, []
        cuts = np.r_[np.unique(np.searchsorted(group_ids, group_ids[::BATCH_OCCURRENCES])), len(group_ids)]
        for start, stop in track(pairwise(cuts.tolist()), "Translating phrases", len(cuts) - 1):
            spans, features = self.compute_features(occurrences.select(slice(start, stop)))
            probabilities = softmax_by_group(spans.group_ids, network(features), null_weight=1)
            is_likely = probabilities >= MIN_PROBABILITY
            columns.append([column[is_likely] for column in (spans.group_ids + start, *spans[1:], probabilities)])
        group_ids, starts, stops, probabilities = map(np.concatenate, zip(*columns, strict=True))
        return Spans(group_ids, starts, stops), probabilities

    def compute_features(self, occurrences: Spans) -> tuple[Spans, Features]:
        """Return the proposed spans and their features. `occurrences` has all those of each of its phrases."""
        tokens, shifts, links = self._gather_links(occurrences)
        spans, scores = self._propose_spans(occurrences, tokens, shifts, links)
        features = {"link score": scores}
        edge_features, source_features = call_concurrently(
            lambda: self._describe_edges(spans, shifts[spans.group_ids], links),
            lambda: self._describe_source(spans, occurrences.select(spans.group_ids)),
        )
        features |= edge_features | self._describe_inside(spans, shifts[spans.group_ids], links) | source_features
        features |= self._describe_agreement(spans, occurrences, scores)
        return spans, features

    def _gather_links(self, occurrences: Spans) -> tuple[Indices, Indices, Features]:
        """Return the tokens of each occurrence's target line, concatenated, with their links to the occurrence.

        Target token `j` of occurrence `i` has the index `shifts[i] + j`.
        """
        lines = self.source.line_ids[occurrences.starts]
        line_starts, widths = self.target.offsets[lines], np.diff(self.target.offsets)[lines]
        tokens, shifts = ranges(line_starts, widths), compute_offsets(widths)[:-1] - line_starts
        lows, highs = (self._link_offsets[self._subword_offsets[edge]].astype(np.int64) for edge in occurrences[1:])
        link_ids = ranges(lows, highs - lows)
        indices = np.repeat(shifts, highs - lows) + self._link_targets[link_ids]
        links = {
            name: np.bincount(indices, values[link_ids], len(tokens)) for name, values in self._link_values.items()
        }
        lows, highs = (self._word_links.indptr[edge].astype(np.int64) for edge in occurrences[1:])
        link_ids = ranges(lows, highs - lows)
        indices = np.repeat(shifts, highs - lows) + self._word_links.indices[link_ids]
        links["word link"] = np.bincount(indices, self._word_links.data[link_ids], len(tokens))
        links["word link outside"] = self._word_link_totals[tokens] - links["word link"]
        links["linked outside"] = self._joint_totals[tokens] - links["joint"]
        return tokens, shifts, {name: values.clip(0, 2).astype(np.float32) for name, values in links.items()}

    def _propose_spans(
        self, occurrences: Spans, tokens: Indices, shifts: Indices, links: Features
    ) -> tuple[Spans, Floats]:
        """Return each occurrence's best spans, and their link scores relative to the best."""
        target, sizes = self.target, self._subword_counts[tokens]
        gains = (links["forward"] * sizes + np.minimum(links["backward"], sizes)) / 2 - NEUTRAL_LINK * sizes
        penalties = BREAK_PENALTY * target.breaks[tokens]
        sums, widths = (
            _prefix_sums(gains - penalties),
            np.diff(target.offsets)[self.source.line_ids[occurrences.starts]],
        )
        group_ids = np.repeat(np.arange(len(shifts)), widths)
        # A span may start at any token that has a likely link within MAX_SPAN_TOKENS.
        linked_sums = compute_offsets(gains > -NEUTRAL_LINK * sizes / 2)
        max_lengths = np.maximum(MAX_SPAN_TOKENS, 2 * (occurrences.stops - occurrences.starts))[group_ids]
        max_lengths = np.minimum(max_lengths, target.offsets[target.line_ids[tokens] + 1] - tokens)
        starts = np.flatnonzero(linked_sums[np.arange(len(tokens)) + max_lengths] > linked_sums[:-1])
        # An article agrees with its noun and so is linked to it, but is no part of the translation of a bare noun.
        is_article = (target.is_stop_word & (target.determiner_scores > 0.5))[target.lemma_ids[tokens[starts]]]
        is_bare = ~self.source.is_stop_word[self.source.lemma_ids[occurrences.starts]]
        starts = starts[~(is_article & is_bare[group_ids[starts]])]
        starts, stops = np.repeat(starts, max_lengths[starts]), ranges(starts + 1, max_lengths[starts])
        scores, group_ids = sums[stops] - sums[starts] + penalties[starts], group_ids[starts]
        best_scores = np.full(len(shifts), -np.inf)
        np.maximum.at(best_scores, group_ids, scores)
        scores -= best_scores[group_ids]
        kept = np.flatnonzero((scores > -MAX_SCORE_GAP) & (linked_sums[stops] > linked_sums[starts]))
        kept = kept[np.argsort(group_ids[kept] * (MAX_SCORE_GAP + 1) - scores[kept])]
        kept = kept[rank_within_groups(group_ids[kept]) < MAX_PROPOSALS]
        group_ids = group_ids[kept]
        return Spans(group_ids, starts[kept] - shifts[group_ids], stops[kept] - shifts[group_ids]), scores[kept].astype(
            np.float32
        )

    def _describe_edges(self, spans: Spans, shifts: Indices, links: Features) -> Features:
        """The first and the last token of each span, and its two neighbors."""
        target = self.target
        features: Features = {}
        span_counts = target.count_phrases(spans.starts, spans.stops)
        for side, inner, outer, boundary in (
            ("left", spans.starts, spans.starts - 1, spans.starts),
            ("right", spans.stops - 1, spans.stops, spans.stops),
        ):
            is_joined = ~target.breaks[boundary]
            outer = np.where(is_joined, outer, inner)
            for position, tokens, mask in ((f"{side} edge", inner, True), (f"{side} neighbor", outer, is_joined)):
                indices, lemma_ids = shifts + tokens, target.lemma_ids[tokens]
                features |= {f"{position}: {name}": values[indices] * mask for name, values in links.items()}
                features |= {
                    f"{position}: {name}": values[lemma_ids] * mask for name, values in self._word_features.items()
                }
                features |= {
                    f"{position}: {name}": values[tokens] * mask for name, values in target.tag_features.items()
                }
            features[f"{side} break"] = ~is_joined
            # A span that nearly always has the same neighbor is part of a longer unit.
            extended = target.count_phrases(np.minimum(spans.starts, outer), np.maximum(spans.stops, outer + 1))
            bigrams = target.count_phrases(np.minimum(inner, outer), np.maximum(inner, outer) + 1)
            for name, repeats, totals in (
                ("span", extended, span_counts),
                ("edge", bigrams, target.counts[target.lemma_ids[inner]]),
                ("neighbor", bigrams, target.counts[target.lemma_ids[outer]]),
            ):
                features[f"{side} collocation, given the {name}"] = (is_joined * (repeats - 1) / totals).clip(max=1)
        return features

    def _describe_inside(self, spans: Spans, shifts: Indices, links: Features) -> Features:
        target, lengths, features = self.target, spans.stops - spans.starts, {}
        for name, values in links.items():
            sums = _prefix_sums(values)
            features[f"mean {name}"] = (sums[shifts + spans.stops] - sums[shifts + spans.starts]) / lengths
        function_sums = _prefix_sums(target.function_scores[target.lemma_ids])
        return features | {
            "total linked outside": (features["mean linked outside"] * lengths).clip(max=3),
            "total word link": (features["mean word link"] * lengths).clip(max=3),
            "total word link outside": (features["mean word link outside"] * lengths).clip(max=3),
            "function words": (function_sums[spans.stops] - function_sums[spans.starts]).clip(max=3),
            "tokens": np.log(lengths),
            "mean link in the line": self._line_links[target.line_ids[spans.starts]],
            "breaks": target.count_breaks(spans.starts, spans.stops).clip(max=2),
        }

    def _describe_source(self, spans: Spans, occurrences: Spans) -> Features:
        """How well each span covers its own one of `occurrences`, and what that occurrence is like."""
        source, first_rows = self.source, self._subword_offsets[occurrences.starts]
        sizes = self._subword_offsets[occurrences.stops] - first_rows
        rows, offsets = ranges(first_rows, sizes), compute_offsets(sizes)
        coverage = self._compute_coverage(rows, np.repeat(spans.starts, sizes), np.repeat(spans.stops, sizes))
        length_ratio = compare_lengths(source, occurrences, self.target, spans)
        features = {
            "mean coverage": np.add.reduceat(coverage, offsets[:-1]) / sizes,
            "min coverage": np.minimum.reduceat(coverage, offsets[:-1]),
            "first coverage": coverage[offsets[:-1]],
            "last coverage": coverage[offsets[1:] - 1],
            "length ratio": length_ratio,
            "length mismatch": abs(length_ratio),
            "source subwords": np.log(sizes),
            "source tokens": np.log(occurrences.stops - occurrences.starts),
            "source breaks": source.count_breaks(occurrences.starts, occurrences.stops).clip(max=2),
        }
        counts = source.count_phrases(occurrences.starts, occurrences.stops)
        for side, inner, step, boundaries in (
            ("left", occurrences.starts, -1, source.boundaries[0]),
            ("right", occurrences.stops - 1, 1, source.boundaries[1]),
        ):
            is_joined = ~source.breaks[inner + (step > 0)]
            outer, is_content = inner + step * is_joined, 1 - boundaries[inner]
            neighbor_rows = self._subword_offsets[outer + (step < 0)] - (step < 0)
            extended = source.count_phrases(
                np.minimum(occurrences.starts, outer), np.maximum(occurrences.stops, outer + 1)
            )
            features |= {
                f"source {side} boundary": boundaries[inner],
                f"source {side} edge: function word": source.function_scores[source.lemma_ids[inner]],
                f"source {side} edge: noun": source.tag_features["noun"][inner],
                f"source {side} edge: verb": source.tag_features["verb"][inner],
                f"source {side} edge: closed class": source.tag_features["closed class"][inner],
                f"source {side} collocation": (is_content * (extended - 1) / counts).clip(max=1),
                f"source {side} neighbor: coverage": is_content * self._compute_coverage(neighbor_rows, *spans[1:]),
                f"source {side} neighbor: unlinked": is_content * (1 - self._source_joint_totals[neighbor_rows]),
            }
        return features

    def _compute_coverage(self, rows: Indices, starts: Indices, stops: Indices) -> Doubles:
        """Return the probability that each source subword of `rows` is linked into the target span beside it."""
        lows, highs = (np.searchsorted(self._link_codes, rows << 32 | edge) for edge in (starts, stops))
        return np.asarray(self._backward_sums[highs] - self._backward_sums[lows])

    def _describe_agreement(self, spans: Spans, occurrences: Spans, scores: Floats) -> Features:
        """How often the same phrase is proposed for the source's other occurrences, and how often it occurs at all."""
        source_ids = occurrences.group_ids[spans.group_ids]
        pair_ids = number_pairs(source_ids, self.target.keys(spans.starts, spans.stops))[1]
        source_counts = np.bincount(occurrences.group_ids)[source_ids]
        target_counts = self.target.count_phrases(spans.starts, spans.stops)
        pair_counts = np.minimum(np.bincount(pair_ids)[pair_ids], np.minimum(source_counts, target_counts))
        probabilities = softmax_by_group(spans.group_ids, LINK_SCORE_SCALE * scores)
        other_probabilities = np.bincount(pair_ids, probabilities)[pair_ids] - probabilities
        return {
            "chosen elsewhere": (other_probabilities / source_counts).clip(max=1),
            "proposed elsewhere": (pair_counts - 1) / source_counts,
            "source repeats": 1 - 1 / source_counts,
            "target repeats": np.log(target_counts).clip(max=5) / 2,
            "target occurs without the source": np.log(target_counts / pair_counts).clip(max=5) / 2,
        }


def _link_words(source: TokenTable, target: TokenTable, word_counts: AlignmentCounts) -> sparse.csr_array:
    """Return the joint posterior of each pair of a source and a target token."""
    lines = [Lines(table.lemma_ids.astype(np.int32), table.offsets) for table in (source, target)]
    cells = index_cells(lines[0], lines[1], word_counts.counts)
    links = link_tokens(lines[0], lines[1], cells, word_counts.compute_emissions(), WORD_HMM)
    return sparse.csr_array(
        (links.forward * links.backward, (links.sources, links.targets)), (len(source), len(target))
    )


def compare_lengths(source: TokenTable, source_spans: Spans, target: TokenTable, target_spans: Spans) -> Doubles:
    """Return the log ratio of target to source length in characters, relative to that of the whole texts."""
    source_lengths, target_lengths = (
        (table.character_offsets[spans.stops] - table.character_offsets[spans.starts]) / table.character_offsets[-1]
        for table, spans in ((source, source_spans), (target, target_spans))
    )
    return np.asarray(np.log(target_lengths / source_lengths).clip(-2, 2))


def _prefix_sums(values: Floats | Doubles) -> Doubles:
    return np.insert(np.cumsum(values, dtype=np.float64), 0, 0)
