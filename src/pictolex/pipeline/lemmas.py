"""The lemmatization stage: the same text with headwords for its tokens."""

import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pictolex.alignment.segmentation import fit_segmenter
from pictolex.core.corpus import Corpus
from pictolex.core.progress import log
from pictolex.corpus.segmenter import WordSegmenter
from pictolex.formats.cache import DiskCache, Record
from pictolex.formats.dictionaries import read_lemmas
from pictolex.morphology.headwords import Headwords
from pictolex.pipeline.arguments import is_path
from pictolex.pipeline.inputs import SIDE_NAMES, TEXT_KINDS, ValidatedInputs
from pictolex.pipeline.text import Corpora, join_listed_phrases

if TYPE_CHECKING:
    from pictolex.morphology.lemma_tables import LemmaSources

MIN_PHRASE_FRACTION = 0.1  # of a list, for the job to be terminology


class Lemmas(NamedTuple):
    corpora: Corpora  # whose tokens are headwords
    headwords: tuple[Headwords, Headwords]


def lemmatize_targets(
    inputs: ValidatedInputs, texts: Sequence[Corpora | None], model: DiskCache
) -> Sequence[Lemmas | None]:
    """Return an element for each target. The source's headwords are found once, on the evidence of all `texts`."""
    if not (tokenized := [corpora for corpora in texts if corpora]):
        return [None] * len(texts)
    views = inputs.by_target
    # In sentence pairs, phrases are found as spans, so none is joined into a token.
    forms = [
        corpora if corpora.parallel else join_listed_phrases(view, corpora)
        for view, corpora in zip(views, tokenized, strict=True)
    ]
    if not is_terminology(inputs):  # spans find a term's boundaries better
        source_forms = _resegment(inputs, forms[0], 0, model)
        forms = [
            corpora.replace_tokens(source_forms, _resegment(view, corpora, 1, model.select_target(view.target_index)))
            for view, corpora in zip(views, forms, strict=True)
        ]
    record = _load_or_fit_headwords(inputs, tokenized, forms, model)
    headwords = [Headwords.from_record(record, prefix) for prefix in _list_prefixes(inputs)]
    _log_headwords(inputs, headwords)
    corpora, languages = _list_corpora(forms), [inputs.source_language, *(target.language for target in inputs.targets)]
    source, *targets = (
        corpus.map_words(side.build_vocabulary(language), side.word_ids)
        for corpus, side, language in zip(corpora, headwords, languages, strict=True)
    )
    # The homographs name words of one target.
    homographs = [
        headwords[0].homographs[: None if index == record.get("tagged", 0) else 0] for index in range(len(views))
    ]
    return [
        Lemmas(corpora.replace_tokens(source, target), (headwords[0]._replace(homographs=rows), side))
        for corpora, target, side, rows in zip(forms, targets, headwords[1:], homographs, strict=True)
    ]


def lemmatize(inputs: ValidatedInputs, corpora: Corpora | None, model: DiskCache) -> Lemmas | None:
    """Lemmatize the text of `inputs` that have one target."""
    return lemmatize_targets(inputs, [corpora], model)[0]


def is_terminology(inputs: ValidatedInputs) -> bool:
    """Return whether spans decide every translation. In a dictionary they only find the exceptional phrase."""
    has_phrases = any(
        sum(" " in word or "_" in word for word in words) >= MIN_PHRASE_FRACTION * len(words)
        for words in (inputs.listed_sources, *(target.candidates for target in inputs.targets))
        if words
    )
    return bool(inputs.reading.terms) or (
        has_phrases and inputs.kinds - {"vectors"} <= TEXT_KINDS and not inputs.raw.vectors
    )


def load_lemma_tables(inputs: ValidatedInputs) -> list[list[tuple[str, str]]]:
    """Return, for each side, the forms and their headwords that `lemmas` gives."""
    return [_load_table(table, inputs.reading.encoding) for table in inputs.get_gloss_sides("lemmas") or (None, None)]


def build_lemma_sources(
    inputs: ValidatedInputs, tokenized: Sequence[Corpora], forms: Sequence[Corpora]
) -> list[LemmaSources]:
    """Return the source's and each target's. `forms` is the text `tokenized` after any correction of its boundaries."""
    from pictolex.morphology.lemma_tables import LemmaSources

    seeds, tables = inputs.seeds.values(), inputs.get_all_sides("lemmas") or [None] * (1 + len(inputs.targets))
    settings: list[dict[str, Any]] = [
        {
            "language": inputs.source_language,
            "listed": list(inputs.listed_sources or ()),
            "seed": [*(pair for seed in seeds for pair in seed.pairs), *_get_checked_pairs(inputs)],
            "corrections": inputs.feedback.headwords,
            "seed_affixes": tuple(dict.fromkeys(affix for seed in seeds for affix in seed.affixes)),
            "seed_tags": {word: tags for seed in seeds for word, tags in seed.parts_of_speech.items()},
        }
    ]
    for target in inputs.targets:
        seed = [pair[::-1] for pair in target.seed.pairs] if target.seed else []
        settings.append(
            {"language": target.language, "listed": list(target.candidates or ()), "seed": seed, "is_source": False}
        )
    return [
        LemmaSources(
            corpus,
            user_table=_load_table(table, inputs.reading.encoding),
            resegmented=[word for word in corpus.words if word not in original.words]
            if corpus.writing.is_unspaced
            else (),
            **side,
        )
        for corpus, original, table, side in zip(
            _list_corpora(forms), _list_corpora(tokenized), tables, settings, strict=True
        )
    ]


def _list_corpora(texts: Sequence[Corpora]) -> list[Corpus]:
    return [texts[0].whole[0], *(corpora.whole[1] for corpora in texts)]


def _list_prefixes(inputs: ValidatedInputs) -> list[str]:
    """Return the prefix of each side's fields in the model's record."""
    return [*SIDE_NAMES, *(f"target {number}" for number in range(2, len(inputs.targets) + 1))]


def _get_checked_pairs(inputs: ValidatedInputs) -> list[tuple[str, str]]:
    """Corrections change what is learned, and a headword that was checked must not change with it."""
    feedbacks = [target.feedback for target in inputs.gloss_targets.values() if target.feedback.headwords]
    return [pair for feedback in feedbacks for pair in (*feedback.accepted, *feedback.bulk)]


def _resegment(inputs: ValidatedInputs, forms: Corpora, side: int, model: DiskCache) -> Corpus:
    """Correct the word boundaries of a script without spaces by the words' translations."""
    corpus, paired, language = forms.whole[side], forms.examples, inputs.languages[side]
    if not paired or not corpus.writing.is_unspaced:
        return corpus
    bitext = paired[side], paired[1 - side]
    record = model.get_or_compute(f"{SIDE_NAMES[side]} boundaries", lambda: fit_segmenter(bitext, language)._asdict())
    # A listed word keeps its boundaries, and is not absorbed by a longer one.
    listed = language.vocabulary(inputs.get_listed_words(side))
    segmenter = WordSegmenter(
        [
            parts
            for parts in record["joins"]
            if "".join(parts) in listed or not any(len(part) > 1 and part in listed for part in parts)
        ],
        [parts for parts in record["splits"] if "".join(parts) not in listed],
    )
    join_count, split_count = (f"{len(changes):,}" for changes in segmenter)
    log.info("By their translations, joined %s %s words and split %s", join_count, SIDE_NAMES[side], split_count)
    return segmenter.resegment(corpus, language)


def _load_or_fit_headwords(
    inputs: ValidatedInputs, tokenized: Sequence[Corpora], forms: Sequence[Corpora], model: DiskCache
) -> Record:
    """A look-up uses the saved headwords even after new corrections, so that it agrees with the run's entries."""
    feedback = [
        [list(pair) for pair in pairs] for pairs in (inputs.feedback.headwords.items(), _get_checked_pairs(inputs))
    ]
    key = [
        zlib.crc32("\n".join(words or ()).encode())
        for words in (
            *(side.words for side in _list_corpora(forms)),
            inputs.listed_sources,
            *(target.candidates for target in inputs.targets),
        )
    ]
    if (record := model.load("headwords", key)) and (inputs.is_lookup or record["feedback"] == feedback):
        return record
    from pictolex.morphology.lemmatizer import find_headwords, find_tagged_target  # slow to import

    sides, bitexts = build_lemma_sources(inputs, tokenized, forms), [c.examples for c in forms if c.examples]
    headwords = find_headwords(sides, bitexts, inputs.reading.forms, is_terminology(inputs))
    record = {"feedback": feedback, "tagged": find_tagged_target(sides)}
    for side, prefix in zip(headwords, _list_prefixes(inputs), strict=True):
        record |= side.to_record(prefix)
    model.save("headwords", record, key)
    return record


def _log_headwords(inputs: ValidatedInputs, sides: Sequence[Headwords]) -> None:
    for name, headwords in zip(inputs.tags if len(sides) > 2 else SIDE_NAMES, sides, strict=True):
        if headwords.summary:
            sizes = f"{len(headwords.forms):,}", f"{len(headwords.words):,}"
            log.info("Gathered %s %s forms under %s headwords: %s", sizes[0], name, sizes[1], headwords.summary)
    if not inputs.tags and any(headwords.summary for headwords in sides):
        log.info("Name the `languages` to use a lemmatiser, if there is one for them")


def _load_table(table: Any, encoding: str) -> list[tuple[str, str]]:
    if table is None or table == "-":
        return []
    if is_path(table):
        return read_lemmas(table, encoding)
    return [(form, headword) for form, headword in (table.items() if isinstance(table, Mapping) else table)]
