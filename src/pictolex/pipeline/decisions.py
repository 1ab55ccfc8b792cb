"""Decisions and a lexicon's columns. The pipeline only selects candidates, and decisions are applied after it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pictolex.core.arrays import Mask, compute_offsets, is_pair_in, ranges, rank_within_groups
from pictolex.core.decision import UNDECIDED, Decision
from pictolex.core.entries import Candidate, Entry, apply_decision
from pictolex.core.feedback import Feedback, Pair
from pictolex.core.lexicon import Lexicon
from pictolex.core.vocabulary import Vocabulary


def select_top_candidates(lexicon: Lexicon, feedback: Feedback, top: int) -> Lexicon:
    """Return each source's `top` candidates that were not rejected, and any accepted ones beyond them."""
    if not (feedback.accepted or feedback.rejected):
        return lexicon.best(top)
    ranked = lexicon.keeping(~_mask_pairs(lexicon, feedback.rejected)).best(len(lexicon.choices))
    return ranked.keeping((rank_within_groups(ranked.group_ids) < top) | _mask_pairs(ranked, feedback.accepted))


def apply_feedback[AnyLexicon: Lexicon](lexicon: AnyLexicon, feedbacks: Mapping[str, Feedback], top: int) -> AnyLexicon:
    """Apply the `accepted` and `rejected` pairs of a call that saves no run. `feedbacks` are by gloss language."""
    decisions: dict[int, dict[str, Decision]] = {}
    for language, feedback in feedbacks.items():
        for change, pairs in ((Decision.accept, feedback.accepted), (Decision.reject, feedback.rejected)):
            for word, target in pairs:
                if (row := _find_source(lexicon, word)) >= 0:
                    by_language = decisions.setdefault(row, dict.fromkeys(feedbacks, UNDECIDED))
                    by_language[language] = change(by_language[language], target)
    sources: list[int | Entry] = list(range(len(lexicon)))
    for row, by_language in decisions.items():
        headword, candidates = lexicon.headword_at(row), list[Candidate]()
        for language, decision in by_language.items():
            own = [candidate for candidate in lexicon.candidates_at(row) if candidate.language == language]
            candidates += apply_decision(headword, own, decision, lexicon.targets.key, language)[1]
        sources[row] = Entry(headword, tuple(candidates), replace(by_language.pop(""), by_language=by_language))
    return rebuild_lexicon(lexicon, sources, top) if decisions else lexicon


def rebuild_lexicon[AnyLexicon: Lexicon](lexicon: AnyLexicon, sources: Sequence[int | Entry], top: int) -> AnyLexicon:
    """Return a lexicon of `sources`: indices in `lexicon`, which are copied, or entries, which give their translations.

    A checked translation gets confidence 1.
    """
    is_entry = np.array([isinstance(source, Entry) for source in sources], bool)
    entries = [source for source in sources if isinstance(source, Entry)]
    translations = [_list_translations(entry, ["", *lexicon.gloss_tags[1:]], top) for entry in entries]
    candidates = [candidate for group in translations for candidate in group]
    rows = np.array([source for source in sources if not isinstance(source, Entry)], np.int64)
    counts = np.zeros(len(sources), np.int64)
    counts[is_entry], counts[~is_entry] = list(map(len, translations)), lexicon.counts[rows]
    is_new, copied = np.repeat(is_entry, counts), ranges(lexicon.offsets[rows], lexicon.counts[rows])

    def build_column(column: Any, get_value: Callable[[Candidate], Any], dtype: Any = None) -> Any:
        if column is None:
            return None
        result = np.empty((len(is_new), *column.shape[1:]), dtype or column.dtype)
        result[~is_new] = column[copied]
        for index, candidate in zip(np.flatnonzero(is_new).tolist(), candidates, strict=True):
            result[index] = get_value(candidate)  # None becomes NaN
        return result

    targets = Vocabulary([*lexicon.targets, *(candidate.target for candidate in candidates)], lexicon.targets.key)
    is_calibrated = np.isfinite(lexicon.confidences).any()
    line_count = 0 if lexicon.lines is None else lexicon.lines.shape[1]
    headwords = [source.headword if isinstance(source, Entry) else lexicon.headword_at(source) for source in sources]
    return replace(
        lexicon,
        sources=Vocabulary([headword.text for headword in headwords], lexicon.sources.key),
        targets=targets,
        headwords=headwords if lexicon.headwords else (),
        offsets=compute_offsets(counts),
        choices=build_column(lexicon.choices, lambda candidate: targets.row(candidate.target)),
        scores=build_column(lexicon.scores, lambda candidate: candidate.score),
        confidences=build_column(
            lexicon.confidences, lambda candidate: 1 if candidate.checked and is_calibrated else candidate.confidence
        ),
        evidence={
            name: build_column(column, lambda candidate, name=name: candidate.evidence.get(name))  # type: ignore[misc]
            for name, column in lexicon.evidence.items()
        },
        pair_counts=build_column(lexicon.pair_counts, lambda candidate: candidate.count),
        lines=build_column(lexicon.lines, lambda candidate: (*candidate.lines, *[-1] * line_count)[:line_count]),
        parts_of_speech=build_column(lexicon.parts_of_speech, lambda candidate: candidate.part_of_speech, "U5"),
        sense_ids=build_column(lexicon.sense_ids, lambda candidate: candidate.sense_id),
        segments=build_column(lexicon.segments, lambda candidate: np.array(candidate.segments, np.int64)),
        languages=build_column(
            lexicon.languages, lambda candidate: candidate.language, np.array(["", *lexicon.gloss_tags]).dtype
        ),
    )


def _list_translations(entry: Entry, languages: Sequence[str], top: int) -> list[Candidate]:
    views = map(entry.select_language, languages)
    return [candidate for view in views for candidate in view.translations[: max(top, len(view.decision.accepted))]]


def _mask_pairs(lexicon: Lexicon, pairs: Sequence[Pair]) -> Mask:
    indices = [(_find_source(lexicon, word), lexicon.targets.row(target)) for word, target in pairs]
    known = np.array([pair for pair in indices if min(pair) >= 0], np.int64).reshape(-1, 2)
    return is_pair_in(np.column_stack([lexicon.group_ids, lexicon.choices]), known)


def _find_source(lexicon: Lexicon, word: str) -> int:
    """Return the index of `word` however it is typed, or -1. An inflected form does not match its headword."""
    sources = lexicon.sources
    row = sources.row(word)
    return row if row >= 0 and (sources[row] == word or sources.key(sources[row]) == sources.key(word)) else -1
