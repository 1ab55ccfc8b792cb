"""The tokenization stage: all the text of each language under one vocabulary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from unicodedata import category

import numpy as np

from pictolex.compute.threads import call_concurrently
from pictolex.core.arrays import Indices, Mask
from pictolex.core.corpus import Bitext, Corpus
from pictolex.core.errors import InputError
from pictolex.core.progress import log
from pictolex.corpus.builder import CorpusBuilder, TokenizedText
from pictolex.corpus.joining import join_phrases
from pictolex.corpus.language import Language
from pictolex.formats.cache import DiskCache
from pictolex.formats.documents import is_document, is_wrapped, split_paragraphs
from pictolex.formats.parallel import is_scripture
from pictolex.pipeline.arguments import get_input_name, is_path
from pictolex.pipeline.inputs import SIDE_NAMES, ValidatedInputs
from pictolex.pipeline.segments import (
    SegmentTable,
    are_directories,
    get_joint_name,
    iter_lines,
    load_segments,
    strip_line_markup,
)
from pictolex.pipeline.sentences import Documents, load_documents, split_documents

Sections = Mapping[str, tuple[slice, str]]  # for each option that gave text, its lines and its name

ALIGNED_OPTIONS = ("parallel", "documents")
MAX_LINE_COUNT_RATIO = 1.02  # of two files whose lines may still be segments
WRAP_SAMPLE_LINES = 2000


@dataclass(frozen=True)
class Corpora:
    """The source and one target. `whole` has all their lines, and `sections` says which option gave which of them.

    The source's lines that only other targets translate are `is_untranslated`, and have no tokens in the bitexts.
    """

    whole: Bitext
    sections: tuple[Sections, Sections]
    is_untranslated: Mask
    parallel: Bitext | None
    documents: Bitext | None

    @classmethod
    def from_sections(cls, whole: Bitext, sections: tuple[Sections, Sections], is_untranslated: Mask) -> Corpora:
        source = whole[0].clear_lines(is_untranslated)
        parallel, documents = (
            (source.slice_lines(*sections[0][option]), whole[1].slice_lines(*sections[1][option]))
            if option in sections[0]
            else None
            for option in ALIGNED_OPTIONS
        )
        return cls(whole, sections, is_untranslated, parallel, documents)

    @property
    def bitexts(self) -> list[Bitext]:
        """The sentence pairs and then the documents, as far as they are given."""
        return [bitext for bitext in (self.parallel, self.documents) if bitext]

    @property
    def aligned(self) -> Bitext | None:
        """The documents if there are any, or else the sentence pairs."""
        return self.documents or self.parallel

    @property
    def examples(self) -> Bitext | None:
        """The lines that best show a word beside its translation."""
        return self.parallel or self.documents

    def replace_tokens(self, source: Corpus, target: Corpus) -> Corpora:
        """Return the same lines with other tokens."""
        return self.from_sections((source, target), self.sections, self.is_untranslated)


def tokenize_targets(inputs: ValidatedInputs, model: DiskCache) -> Sequence[Corpora | None]:
    """Read the text as lower-case word forms, with its paired lines validated and its documents aligned.

    The result has an element for each target, and all of them share the source's tokens and line numbers.
    """
    if "text" not in inputs.kinds:
        return [None] * len(inputs.targets)
    if not (texts := _load_texts(inputs, model)):
        texts = _read_texts(inputs)
        for side, text in enumerate(texts) if model.is_writable else ():
            record = text.to_record() | {"symbols": _select_words_with_symbols(text.listed_words)}
            model.save(_get_record_name(side), record)
    for text in texts:
        _log_size(text)
    source, *targets = texts
    return [
        Corpora.from_sections((source.corpus, target.corpus), (source.sections, target.sections), is_untranslated)
        for target, is_untranslated in zip(targets, _find_untranslated_lines(source, targets), strict=True)
    ]


def tokenize(inputs: ValidatedInputs, model: DiskCache) -> Corpora | None:
    """Return the text of the source and one target."""
    return tokenize_targets(inputs, model)[inputs.target_index]


def join_listed_phrases(inputs: ValidatedInputs, corpora: Corpora) -> Corpora:
    """Return the text with each listed phrase as one token, as the published methods and `train` read it."""
    sides = (
        join_phrases(corpora.whole[side], inputs.get_listed_words(side), inputs.languages[side]) for side in (0, 1)
    )
    return corpora.replace_tokens(*sides)


def read_corpus(text: Any, tokens: str, encoding: str, language: Language | None = None) -> Corpus:
    builder = CorpusBuilder(tokens, (), language)
    builder.add_section("text", iter_lines(text, encoding), get_input_name(text, "the text"), keep_text=False)
    _log_size(tokenized := builder.build())
    return tokenized.corpus


def _read_texts(inputs: ValidatedInputs) -> list[TokenizedText]:
    """Tokenize all the text once, and then regroup the lines of the paired options as they translate each other."""
    from pictolex.corpus.language_id import check_languages
    from pictolex.pipeline.pairing import find_duplicates, remove_foreign_lines

    languages, listed_words = zip(*_list_sides(inputs), strict=True)
    builders = [CorpusBuilder(inputs.reading.tokens, *side) for side in zip(listed_words, languages, strict=True)]
    spans, duplicates = {}, {}
    for option in filter(inputs.get_sides, ALIGNED_OPTIONS):
        pairing = _add_paired_text(builders, inputs, option)
        corpora = _get_sections(builders, option)
        spans[option] = remove_foreign_lines(corpora, languages, pairing)
        duplicates[option] = find_duplicates(corpora, spans[option])
        if repeat_count := len(duplicates[option]):
            name = get_joint_name(option, inputs.get_all_sides(option))
            log.info("%s: %s segments repeat an earlier one, and are no further evidence", name, f"{repeat_count:,}")
    for side, text in enumerate(inputs.get_all_sides("text")):
        lines = strip_line_markup(iter_lines(text, inputs.reading.encoding))
        builders[side].add_section("text", lines, _get_side_name(inputs, "text", side), keep_text=False)
    texts = [
        builder.build().regroup_lines({option: spans[option][side] for option in spans}, duplicates)
        for side, builder in enumerate(builders)
    ]
    check_languages([text.corpus for text in texts], languages)
    return texts


def _list_sides(inputs: ValidatedInputs) -> list[tuple[Language, list[str]]]:
    """Return the language and the listed words of the source, and then those of each target."""
    targets = ((view.target.language, view.get_listed_words(1)) for view in inputs.by_target)
    return [(inputs.source_language, inputs.get_listed_words(0)), *targets]


def _find_untranslated_lines(source: TokenizedText, targets: Sequence[TokenizedText]) -> Mask:
    """Return, for each of `targets`, which lines of `source` it lacks while another target has them."""
    has_tokens = np.zeros((len(targets), len(source.corpus)), bool)
    for option in source.sections.keys() & set(ALIGNED_OPTIONS):
        for row, target in zip(has_tokens, targets, strict=True):
            row[source.sections[option][0]] = np.diff(target.corpus.starts)[target.sections[option][0]] > 0
    return np.asarray(has_tokens.any(axis=0) & ~has_tokens)


def _add_paired_text(builders: list[CorpusBuilder], inputs: ValidatedInputs, option: str) -> Indices:
    """Add a section for `option` to each language's builder, and return its pairing."""
    from pictolex.pipeline.pairing import pair_lines

    values, encoding = inputs.get_all_sides(option), inputs.reading.encoding
    are_files = option == "parallel" and len(values) > 1 and all(map(is_path, values))
    if are_files and (are_directories(values) or any(map(is_document, values))):
        return _add_documents(builders, inputs, load_documents(values, encoding))
    table = load_segments(option, values, encoding, inputs.tags)
    is_plain_text = are_files and not table.has_references and not any(map(is_scripture, values))
    if table.is_truncated and not are_files:
        counts = " and ".join(f"{count:,}" for count in table.line_counts)
        raise InputError(
            f"{table.name} have {counts} lines. Line i of one must go with line i of the other; "
            "look for a missing or wrapped line. For unrelated texts, use `text`."
        )
    if not (is_plain_text and _has_unequal_lines(table)):

        def add_side(side: int) -> None:
            name = _get_side_name(inputs, option, side)
            builders[side].add_section(option, table.iter_texts(side), name, True, table.iter_references())

        call_concurrently(lambda: add_side(0), lambda: list(map(add_side, range(1, len(builders)))))
        pairing = pair_lines(_get_sections(builders, option), table.name, table.is_truncated, is_plain_text)
        if pairing is not None:
            return pairing
    return _add_documents(
        builders, inputs, {"": [split_paragraphs(table.iter_texts(side)) for side in range(len(builders))]}
    )


def _has_unequal_lines(table: SegmentTable) -> bool:
    """Return whether the files' lines are plainly not segments, rather than segments of which a few are missing."""
    is_far = max(table.line_counts) > MAX_LINE_COUNT_RATIO * min(table.line_counts)
    return table.is_truncated and (is_far or is_wrapped(list(islice(table.iter_texts(0), WRAP_SAMPLE_LINES))))


def _add_documents(builders: list[CorpusBuilder], inputs: ValidatedInputs, documents: Documents) -> Indices:
    from pictolex.pipeline.pairing import pair_sentences

    name = get_joint_name("parallel", inputs.get_sides("parallel"))
    sides = split_documents(documents, [language for language, _ in _list_sides(inputs)], name)
    for index, (builder, side) in enumerate(zip(builders, sides, strict=True)):
        builder.add_section("parallel", side.texts, _get_side_name(inputs, "parallel", index), True, side.references)
    return pair_sentences(_get_sections(builders, "parallel"), sides, name)


def _get_sections(builders: list[CorpusBuilder], option: str) -> list[Corpus]:
    return [text.corpus.slice_lines(*text.sections[option]) for text in map(CorpusBuilder.build, builders)]


def _get_side_name(inputs: ValidatedInputs, option: str, side: int) -> str:
    values, side_name = inputs.get_all_sides(option), SIDE_NAMES[min(side, 1)]
    if side and len(inputs.targets) > 1:
        side_name = inputs.tags[side]
    if len(values) == 1:
        return f"the {side_name} side of {values[0]}"
    return get_input_name(values[side], f"the {side_name} {option}")


def _load_texts(inputs: ValidatedInputs, model: DiskCache) -> list[TokenizedText] | None:
    """Return None if a word that is listed now, such as c++, may have been split when the model was saved."""
    texts = []
    for side, (language, listed_words) in enumerate(_list_sides(inputs)):
        record = model.load(_get_record_name(side))
        if not record or not set(_select_words_with_symbols(listed_words)) <= set(record["symbols"]):
            return None
        texts.append(TokenizedText(record, language, record["symbols"]))
    return texts


def _get_record_name(side: int) -> str:
    return f"{SIDE_NAMES[side]} text" if side < 2 else f"target {side} text"


def _select_words_with_symbols(words: Iterable[str]) -> list[str]:
    """Only these can change how a text is tokenized by being listed."""
    return [word for word in words if not all(letter in " -_" or category(letter)[0] in "LMN" for letter in word)]


def _log_size(text: TokenizedText) -> None:
    corpus, description = text.corpus, text.state["description"]
    lines, tokens, words = (f"{size:,}" for size in (len(corpus), corpus.starts[-1], len(corpus.words)))
    log.info("Used %s: %s lines, %s tokens, %s different words (%s)", corpus.name, lines, tokens, words, description)
