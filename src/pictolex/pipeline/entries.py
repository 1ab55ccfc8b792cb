"""The last stage: scored candidates become entries, with the reviewers' decisions, counts and examples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import is_pair_in
from pictolex.core.corpus import Corpus
from pictolex.core.dictionary import Dictionary
from pictolex.core.entries import NAME, NUMBER, Candidate, Headword, list_gloss_languages
from pictolex.core.lexicon import Lexicon
from pictolex.core.progress import format_list, log
from pictolex.core.vocabulary import Vocabulary
from pictolex.corpus.concordance import build_concordance_line
from pictolex.corpus.example_lines import example_lines
from pictolex.embeddings.quality import Report
from pictolex.embeddings.signal import MappedVectors
from pictolex.formats.files import PathLike
from pictolex.pipeline.decisions import select_top_candidates
from pictolex.pipeline.evidence import Evidence
from pictolex.pipeline.gloss_languages import join_gloss_languages
from pictolex.pipeline.headwords import add_headwords, calibrate_entries, group_synonyms, order_senses
from pictolex.pipeline.inputs import TEXT_KINDS, ValidatedInputs
from pictolex.pipeline.methods import AUTO, Method, select_kinds
from pictolex.pipeline.phrase_entries import describe_phrases, drop_spelling_guesses, merge_phrases
from pictolex.pipeline.references import pool_references
from pictolex.pipeline.text import Corpora
from pictolex.signals.base import SignalSpec


@dataclass(frozen=True, eq=False, repr=False)
class InducedLexicon(Lexicon):
    """A lexicon with the report on its vectors' alignment. It is not `sound` if it rests on one that failed."""

    alignment: Report | None = None
    sound: bool = True
    text: Sequence[Corpus] | None = None  # that `lines` numbers: the source's, then each target's
    tags: tuple[str, ...] = ()  # of the source and of each target, if they are known
    # By `Candidate.language`, the headword for the key of each inflected form.
    inflections: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def examples(self, source: str, target: str) -> list[tuple[str, str]]:
        """A few paired lines that hold a word and one of its candidates."""
        candidates = self[source]
        index = Vocabulary(candidate.target for candidate in candidates).row(target)
        return self._examples(self.row(source), candidates[index]) if index >= 0 else []

    def example_rows(self) -> Iterator[tuple[str, str, str, str]]:
        """Each pair with each of its examples."""
        for row, source in enumerate(self.sources):
            for candidate in self.candidates_at(row):
                yield from ((source, candidate.target, *lines) for lines in self._examples(row, candidate))

    def line(self, number: int) -> tuple[str, ...]:
        """The source's text and each target's. It is empty for a target that lacks the segment."""
        assert self.text
        return tuple(corpus.read_line(number) for corpus in self.text)

    def get_reference(self, line_index: int) -> str:
        """The verse, unit id or key of a line that `lines` names. It is empty if the input has none."""
        assert self.text
        return self.text[0].read_reference(line_index)

    def save(self, path: PathLike) -> None:
        from pictolex.formats.lexicon import write_lexicon  # Polars is slow to import, and a look-up writes no file

        write_lexicon(path, self)

    def _examples(self, row: int, candidate: Candidate) -> list[tuple[str, str]]:
        word, translation = self.headword_at(row), Headword.of(candidate.target)
        tag = candidate.language or (self.tags and self.tags[1])
        indices = [index for index, other in enumerate(self.tags) if index and other == tag] or [1]
        examples = []
        for texts in map(self.line, candidate.lines):
            quoted = [build_concordance_line(texts[index], translation) for index in indices]
            best = max(quoted, key=lambda line: bool(line.word))
            examples.append((str(build_concordance_line(texts[0], word)), str(best)))
        return examples


class ScoredCandidates(NamedTuple):
    """Every candidate of one target, with the confidence that this target alone gives it."""

    lexicon: Lexicon
    evidence: Evidence
    report: Report | None = None
    has_other_evidence: bool = False  # than the vectors that `report` is on


def score_entries(lexicon: Lexicon, evidence: Evidence, signals: Sequence[SignalSpec]) -> ScoredCandidates:
    """Add the counts and the phrases to the ranker's candidates, and calibrate them as entries."""
    inputs, lemmas, phrases = evidence.inputs, evidence.lemmas, evidence.phrases
    kinds, has_other_signals = select_kinds(inputs, AUTO), inputs.reading.text_encoder or inputs.ranking.signals
    if lemmas and evidence.alignments:
        lexicon = order_senses(lexicon, inputs, lemmas, evidence.alignments[0])
    if phrases and phrases.table.targets:
        lexicon = merge_phrases(lexicon, phrases, inputs)
    if lemmas and inputs.lists[0] and kinds <= TEXT_KINDS and not has_other_signals:
        lexicon = drop_spelling_guesses(lexicon, inputs)
    if lemmas and evidence.alignments and _chooses_headwords(inputs):
        is_text_only = bool(lemmas.corpora.parallel) and kinds <= TEXT_KINDS and not has_other_signals
        lexicon = calibrate_entries(lexicon, inputs, lemmas, evidence.alignments[0], is_text_only)
    report = next((spec.signal.report for spec in signals if isinstance(spec.signal, MappedVectors)), None)
    if report:
        (log.info if report.aligned else log.warning)("%s", report)
    return ScoredCandidates(lexicon, evidence, report, bool(kinds - {"vectors", "text"} or has_other_signals))


def build_entries(targets: Sequence[ScoredCandidates]) -> InducedLexicon:
    """Return the entries of `auto`, with the glosses of all the `targets`."""
    inputs = targets[0].evidence.inputs
    groups = [
        [target for target in targets if target.evidence.inputs.target.gloss_language == language]
        for language in inputs.gloss_targets
    ]
    lexicons = [
        _describe_entries(pool_references([target.lexicon for target in group]), [target.evidence for target in group])
        for group in groups
    ]
    texts = [[target.evidence.lemmas.corpora for target in group if target.evidence.lemmas] for group in groups]
    bitexts = [[corpora.examples for corpora in group if corpora.examples] for group in texts]
    lexicon = _drop_names(join_gloss_languages(lexicons, bitexts, inputs.tags), inputs)
    for tag in lexicon.gloss_tags or [""]:
        _log_expected_accuracy(lexicon.select_language(tag), inputs.ranking.min_confidence, tag)
    return _attach_sources(lexicon, targets, [part.targets.inflections for part in lexicons])


def build_published_entries(lexicon: Lexicon, evidence: Evidence, method: Method) -> InducedLexicon:
    lexicon = _select_top(lexicon, evidence.inputs, method)
    if evidence.corpora:
        lexicon = _add_examples(lexicon, evidence.corpora)
    scored = ScoredCandidates(lexicon, evidence, evidence.space.alignment.report if evidence.space else None)
    return _attach_sources(_drop_names(lexicon, evidence.inputs), [scored], [lexicon.targets.inflections])


def _describe_entries(lexicon: Lexicon, references: Sequence[Evidence]) -> Lexicon:
    """Return the best candidates in one gloss language, with their headwords, examples and senses."""
    evidence = references[0]
    inputs, lemmas = evidence.inputs, evidence.lemmas
    lexicon = _drop_unlikely(_select_top(lexicon, inputs, AUTO), inputs)
    for reference in references:
        lexicon = _add_examples(lexicon, reference.lemmas.corpora) if reference.lemmas else lexicon
    if lemmas:
        lexicon = add_headwords(lexicon, lemmas, reorder=not (inputs.lists[0] or inputs.reading.terms))
    for phrases in (reference.phrases for reference in reversed(references)):
        lexicon = describe_phrases(lexicon, phrases) if phrases and phrases.table.targets else lexicon
    if lemmas and evidence.alignments and not (evidence.phrases and evidence.phrases.is_terminology):
        lexicon = group_synonyms(lexicon, inputs, lemmas, evidence.alignments[0])
    return lexicon


def _chooses_headwords(inputs: ValidatedInputs) -> bool:
    return not (inputs.model_lists[0] or inputs.reading.terms or inputs.reading.forms)


def _select_top(lexicon: Lexicon, inputs: ValidatedInputs, method: Method) -> Lexicon:
    lexicon = select_top_candidates(lexicon, inputs.feedback, inputs.ranking.top)
    unanswered = lexicon.sources.select(np.flatnonzero(lexicon.counts == 0)).words
    answered_count = len(lexicon) - len(unanswered)
    log.info("%s: found candidates for %s of %s words", method.name, f"{answered_count:,}", f"{len(lexicon):,}")
    if unanswered:
        log.info("No evidence for %s", format_list(unanswered))
    return lexicon


def _drop_unlikely(lexicon: Lexicon, inputs: ValidatedInputs) -> Lexicon:
    bulk_pairs = Dictionary(inputs.feedback.bulk).rows(lexicon.sources, lexicon.targets)
    is_bulk = is_pair_in(np.column_stack([lexicon.group_ids, lexicon.choices]), bulk_pairs)
    return lexicon.keeping(is_bulk | ~(lexicon.confidences < inputs.ranking.min_confidence))


def _add_examples(lexicon: Lexicon, corpora: Corpora) -> Lexicon:
    """A candidate keeps any examples that an earlier reference gave it."""
    if not (bitext := corpora.examples):
        return lexicon
    sources = bitext[0].words.rows(lexicon.sources)[lexicon.group_ids]
    targets = bitext[1].words.rows(lexicon.targets)[lexicon.choices]
    lines = example_lines(bitext, sources, targets)
    return replace(
        lexicon, lines=lines if lexicon.lines is None else np.where(lexicon.lines[:, :1] < 0, lines, lexicon.lines)
    )


def _drop_names(lexicon: Lexicon, inputs: ValidatedInputs) -> Lexicon:
    if not inputs.ranking.no_names:
        return lexicon
    kinds = [lexicon.headword_at(row).kind for row in range(len(lexicon))]
    return lexicon.of_sources(np.flatnonzero(~np.isin(kinds, (NAME, NUMBER))))


def _attach_sources(
    lexicon: Lexicon, targets: Sequence[ScoredCandidates], inflections: Sequence[Mapping[str, str]]
) -> InducedLexicon:
    """`inflections` has those of each gloss language."""
    inputs = targets[0].evidence.inputs
    reports = [target.report for target in targets if target.report]
    bitexts = [bitext for target in targets if target.evidence.corpora and (bitext := target.evidence.corpora.examples)]
    return InducedLexicon(
        **{column.name: getattr(lexicon, column.name) for column in fields(Lexicon)},
        alignment=min(reports, key=lambda report: report.aligned, default=None),
        sound=all(not target.report or target.report.aligned or target.has_other_evidence for target in targets),
        text=(bitexts[0][0], *(bitext[1] for bitext in bitexts)) if bitexts and lexicon.lines is not None else None,
        tags=inputs.tags,
        inflections=dict(zip(list_gloss_languages(inputs.tags), inflections, strict=True)),
    )


def _log_expected_accuracy(lexicon: Lexicon, min_confidence: float, tag: str) -> None:
    label = f"{tag}: " if tag else ""
    confidences = np.nan_to_num(lexicon.confidences).astype(np.float64)
    firsts = confidences[lexicon.offsets[:-1][lexicon.counts > 0]]
    if min_confidence:
        log.info(
            "%s",
            f"{label}Kept {len(confidences):,} entries of {len(firsts):,} words at confidence "
            f"{min_confidence:g} or more; about {confidences.sum():,.0f} are expected to be right",
        )
    log.info(
        "%s",
        f"{label}About {firsts.sum():,.0f} of the {len(firsts):,} first answers are expected to be right; "
        f"{(firsts >= 0.9).sum():,} have confidence 0.9 or more",
    )
