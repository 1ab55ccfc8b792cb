"""Fit the three networks of pictolex.terms: "span", "translation" and "termhood", in that order.

term_data.py describes DATA. Each network's examples are cached in SCRATCH; delete them after a change to its features.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import term_data
from fitting.learning import Learner, averaged, descend

from pictolex.alignment.cooccurrence import cooccurrence
from pictolex.alignment.word_alignment import PIECE_TOKENS, ROUNDS, align_words
from pictolex.core.arrays import expit, ranges, rank_within_groups
from pictolex.core.corpus import split_long_lines
from pictolex.corpus.language import Language
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.lemmas import lemmatize
from pictolex.pipeline.text import tokenize
from pictolex.terms.extractor import TermCandidates, TermLimits
from pictolex.terms.matcher import PhraseMatcher, rank_randomly
from pictolex.terms.phrase_table import MAX_CELLS, MAX_OCCURRENCES, Candidates, load_network, select_lines
from pictolex.terms.span_model import SpanModel, softmax_by_group
from pictolex.terms.token_table import Spans, TokenTable

WEIGHTS = Path(__file__).parents[1] / "src/pictolex/terms/weights"
UNTAGGED_LANGUAGES = "es", "fi", "tr"
BATCH_GROUPS = 256
NOT_NOUN_LABEL, FRAGMENT_LABEL = 0.03, 0.25
MAX_TERMS = 800  # of one data set and direction
MAX_SPAN_EXAMPLES = 4  # occurrences of a term
SINGLE_WORD_FRACTION = 0.6  # of the words that are translated by a word, which short messages overrepresent
HALF_COMPOUND_WEIGHT = 0.4  # relative to the whole compound
# The weight of each data set, by the start of its name. The glossaries of the catalogues are the least like terms.
DATASET_WEIGHTS = {"wmt23-cs": 6, "wmt25": 1, "reports": 2, "catalogues": 1, "acter": 1}


class Settings(NamedTuple):
    datasets: tuple[str, ...]  # the starts of their names
    hidden_size: int
    member_count: int  # of the networks whose outputs are averaged
    step_count: int
    origin: str


MEMORY_ORIGIN = (
    "Fitted on the Czech-English terms of the WMT 2023 terminology task, on the WMT 2025 terminology task "
    "(CC BY-NC 4.0), and on the translators' work for GIMP, Gnumeric, Evolution, Inkscape and darktable."
)
TERMHOOD_ORIGIN = (
    "Fitted on ACTER (Rigouts Terryn, Hoste and Lefever 2020; CC BY-NC-SA 4.0), and on the financial reports "
    "of the WMT 2025 terminology task (CC BY-NC 4.0)."
)
NETWORKS = {
    "span": Settings(("wmt", "reports", "catalogues"), 16, 2, 2000, MEMORY_ORIGIN),
    "translation": Settings(("wmt", "reports", "catalogues"), 4, 3, 600, MEMORY_ORIGIN),
    "termhood": Settings(("acter", "reports-2015"), 16, 2, 800, TERMHOOD_ORIGIN),
}


def load_examples(network, name, read_dataset, scratch):
    """Return the examples of one data set by part, from `scratch` if they are there."""
    if not (directory := scratch / network / name).exists():
        dataset = read_dataset()
        bitext = load_bitext(list(zip(*dataset.segments, strict=True)), dataset.languages)
        parts = create_examples(network, name, bitext, dataset.glossary, dataset.languages)
        directory.mkdir(parents=True)
        for part, examples in parts.items():
            np.savez(directory / f"{part}.npz", **examples)
    return {path.stem: dict(np.load(path)) for path in sorted(directory.iterdir())}


def load_bitext(parallel, tags):
    """Return the lemmatized bitext, as a run with `terms` would have it."""
    if tags[0] == tags[1]:
        inputs = load_inputs({"text": [parallel[0], ["x"]], "languages": [tags[0], "qaa"]})
        return lemmatize(inputs, tokenize(inputs, DiskCache()), DiskCache()).corpora.whole
    inputs = load_inputs({"parallel": parallel, "languages": tags, "terms": 1})
    return lemmatize(inputs, tokenize(inputs, DiskCache()), DiskCache()).corpora.parallel


def create_examples(network, name, bitext, glossary, tags):
    """Return the examples of each direction. Some hide `tags`, so that the networks also work without a language."""
    if network == "termhood":
        sides = [0] if tags[0] == tags[1] else [0, 1]
        return {
            f"{name}-{side}-{tag}": create_termhood_examples(bitext[side], [pair[side] for pair in glossary], tag)
            for side in sides
            for tag in (tags[side], "untagged")
        }
    create = {"span": create_span_examples, "translation": create_translation_examples}[network]
    forward_tags = ("", "") if name.endswith(UNTAGGED_LANGUAGES) else tags
    return {
        f"{name}-forward": create(Alignment(bitext, glossary, forward_tags)),
        f"{name}-backward": create(Alignment(bitext[::-1], [pair[::-1] for pair in glossary], tags[::-1])),
    }


def count_links(bitext):
    pieces = split_long_lines(bitext, PIECE_TOKENS)
    return align_words(pieces, cooccurrence(pieces), ROUNDS)


class Alignment:
    """The occurrences of the glossary's terms that have their translation in the paired line at least once."""

    def __init__(self, bitext, glossary, tags):
        translations = defaultdict(set)
        for term, translation in glossary:
            translations[term.lower()].add(translation)
        terms = [str(term) for term in np.random.default_rng(0).permutation(sorted(translations))]
        matches = PhraseMatcher.compile(terms, bitext[0]).search_corpus(bitext[0])
        lines = select_lines(bitext, matches, MAX_OCCURRENCES, MAX_CELLS // 2)
        self.source, self.target = (
            TokenTable.load(corpus, Language(tag), lines) for corpus, tag in zip(bitext, tags, strict=True)
        )
        term_ids, texts = zip(
            *((index, text) for index, term in enumerate(terms) for text in translations[term]), strict=True
        )
        answers = PhraseMatcher.compile(texts, bitext[1]).find_spans(self.target)
        self.answers = Spans(np.array(term_ids)[answers.group_ids], answers.starts, answers.stops)
        self.matcher = PhraseMatcher.compile(terms, bitext[0])
        spans = self.matcher.find_spans(self.source)
        spans = spans.select(rank_randomly(spans.group_ids, self.source.line_ids[spans.starts]) < MAX_OCCURRENCES)
        answer_lengths = self.get_answer_lengths(spans)
        term_lengths = np.zeros(len(terms))
        np.maximum.at(
            term_lengths, spans.group_ids, (answer_lengths + spans.stops - spans.starts) * (answer_lengths > 0)
        )
        is_sampled = np.random.default_rng(0).random(len(terms)) < SINGLE_WORD_FRACTION
        kept = np.flatnonzero((term_lengths > 2) | ((term_lengths > 0) & is_sampled))[:MAX_TERMS]
        self.occurrences = spans.select(np.isin(spans.group_ids, kept))
        self.model = SpanModel(self.source, self.target, count_links(bitext))

    def get_answer_lengths(self, occurrences):
        """Return the number of tokens in the translation that each occurrence's line has, or 0."""
        term_ids, starts, stops = self.answers
        lengths = dict(
            zip(
                zip(term_ids.tolist(), self.target.line_ids[starts].tolist(), strict=True),
                (stops - starts).tolist(),
                strict=True,
            )
        )
        keys = zip(occurrences.group_ids.tolist(), self.source.line_ids[occurrences.starts].tolist(), strict=True)
        return np.array([lengths.get(key, 0) for key in keys])

    def is_answer(self, term_ids, spans):
        answers = set(zip(*(column.tolist() for column in self.answers), strict=True))
        return np.array(
            [key in answers for key in zip(term_ids.tolist(), spans.starts.tolist(), spans.stops.tolist(), strict=True)]
        )


def create_span_examples(alignment):
    """A group of proposed spans for each occurrence. Its correct answer may be that none is the translation."""
    source, occurrences = alignment.source, alignment.occurrences
    lengths = alignment.get_answer_lengths(occurrences)
    is_used = lengths > 0
    is_used[is_used] = rank_randomly(occurrences.group_ids[is_used], occurrences.starts[is_used]) < MAX_SPAN_EXAMPLES
    weights = is_used / np.sqrt(np.bincount(occurrences.group_ids, is_used)[occurrences.group_ids].clip(1))
    # Where two words are translated by one compound, neither word has a translation of its own.
    compounds = np.flatnonzero(is_used & (occurrences.stops - occurrences.starts == 2) & (lengths == 1))
    compounds = compounds[: 0 if alignment.target.corpus.writing.is_unspaced else None]
    halves = occurrences.starts[compounds] + np.arange(len(compounds)) % 2
    order = np.argsort(source.lemma_ids[halves], kind="stable")
    halves, weights = halves[order], np.r_[weights, HALF_COMPOUND_WEIGHT * weights[compounds][order]]
    half_spans = len(alignment.matcher.keys) + source.lemma_ids[halves], halves, halves + 1
    occurrences = Spans(*map(np.concatenate, zip(occurrences, half_spans, strict=True)))

    spans, features = alignment.model.compute_features(occurrences)
    kept = weights[spans.group_ids] > 0
    spans, features = spans.select(kept), {name: values[kept] for name, values in features.items()}
    labels = alignment.is_answer(occurrences.group_ids[spans.group_ids], spans)
    return pack_examples(features, labels, spans.group_ids, weights[spans.group_ids])


def create_translation_examples(alignment):
    candidates = Candidates(alignment.model, alignment.matcher, alignment.occurrences, load_network("span"))
    labels = alignment.is_answer(candidates.source_ids, candidates.best_spans)
    weights = np.ones(len(labels))
    return pack_examples(candidates.compute_features(), labels, candidates.source_ids, weights)


def create_termhood_examples(corpus, terms, tag):
    """Frequent candidates weigh more, since they are the ones that compete for a termbase."""
    table = TokenTable.load(corpus, Language(tag.removesuffix("untagged")), np.arange(len(corpus)))
    candidates = TermCandidates(table, TermLimits())
    features = candidates.compute_features()
    weights = np.sqrt(candidates.counts.clip(max=100))
    return pack_examples(features, candidates.match_phrases(terms), np.arange(len(weights)), weights)


def pack_examples(features, labels, group_ids, weights):
    rows = np.array(list(features.values()), np.float16).T
    return {"names": list(features), "rows": rows, "labels": labels, "group_ids": group_ids, "weights": weights}


def adjust_termhood_labels(part):
    """The annotators also marked adjectives, verbs and the parts of longer terms, which a termbase seldom lists."""
    features = dict(zip(part["names"], part["rows"].T, strict=True))
    is_not_noun = features["last word: adjective"] + features["last word: verb"] > 0.5
    neighbor_fractions = np.maximum(
        *(features[f"most frequent content word on the {side}"] for side in ("left", "right"))
    )
    factors = np.where(is_not_noun, NOT_NOUN_LABEL, 1) * np.where(neighbor_fractions > 0.7, FRAGMENT_LABEL, 1)
    return part | {"labels": part["labels"] * factors}


def fit_network(name, parts, settings):
    """Minimize the cross-entropy of the labels: as one choice in each group for "span", else independently."""
    rows, labels = (np.concatenate([part[column] for part in parts.values()]) for column in ("rows", "labels"))
    is_first = [rank_within_groups(part["group_ids"]) == 0 for part in parts.values()]
    weights = np.concatenate(
        [
            get_dataset_weight(dataset) * part["weights"][firsts] / part["weights"][firsts].sum()
            for (dataset, part), firsts in zip(parts.items(), is_first, strict=True)
        ]
    )
    offsets = np.append(np.flatnonzero(np.concatenate(is_first)), len(labels))
    print(f"Fitting {name} on {len(weights):,} groups of {len(labels):,} examples")
    names, members = [str(feature) for feature in next(iter(parts.values()))["names"]], []
    for seed in range(settings.member_count):
        rng = np.random.default_rng(seed)
        learner = Learner(
            name, names, rows[rng.choice(len(rows), 20_000)].astype(np.float32), 1, seed, settings.hidden_size
        )
        batches = iter(rng.choice(len(weights), (settings.step_count, BATCH_GROUPS), p=weights / weights.sum()))

        def compute_gradients(learner=learner, batches=batches):
            groups = next(batches)
            sizes = offsets[groups + 1] - offsets[groups]
            indices, group_ids = ranges(offsets[groups], sizes), np.repeat(np.arange(len(groups)), sizes)
            scores, backward = learner.forward(rows[indices].astype(np.float32))
            if name == "span":
                probabilities = softmax_by_group(group_ids, scores, null_weight=1)
                correct = probabilities * labels[indices]
                errors = probabilities - correct / (np.bincount(group_ids, correct)[group_ids] + 1e-30)
            else:
                errors = expit(scores) - labels[indices]
            return [(name, backward((errors / BATCH_GROUPS).astype(np.float32)))]

        descend({name: learner}, compute_gradients, settings.step_count)
        members.append(learner.network())
    return averaged(members)


def get_dataset_weight(dataset):
    return next(weight for prefix, weight in DATASET_WEIGHTS.items() if dataset.startswith(prefix)) * (
        0.3 if dataset.endswith("untagged") else 1
    )


def save_network(path, network, origin):
    numbers = {
        name: np.float64(values).round(4).tolist()
        for name, values in zip(network._fields[1:], network[1:], strict=True)
    }
    path.write_text(json.dumps({"origin": origin, "features": network.features, **numbers}) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("scratch", type=Path, metavar="SCRATCH")
    parser.add_argument("--networks", nargs="+", choices=list(NETWORKS), default=list(NETWORKS))
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    readers = term_data.list_memories(options.data) | term_data.list_annotated_texts(options.data)
    for network in options.networks:
        settings, parts = NETWORKS[network], {}
        for name in filter(lambda name: name.startswith(settings.datasets), readers):
            parts |= load_examples(network, name, readers[name], options.scratch)
        if network == "termhood":
            parts = {name: adjust_termhood_labels(part) for name, part in parts.items()}
        fitted = fit_network(network, parts, settings)
        save_network(WEIGHTS / f"{network}.json", fitted, settings.origin)


if __name__ == "__main__":
    main()
