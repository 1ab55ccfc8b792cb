"""All the text of one language, tokenized once under one vocabulary."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from pictolex.compute.threads import in_threads
from pictolex.core.arrays import NO_PAIRS, Indices, batches_by_size, compute_offsets
from pictolex.core.corpus import Corpus, Writing
from pictolex.core.errors import InputError
from pictolex.core.progress import track
from pictolex.corpus.joining import join_phrases
from pictolex.corpus.language import Language
from pictolex.corpus.token_store import Spool, StoredTokens, TokenStore, to_array

if TYPE_CHECKING:  # it needs Polars, which is slow to import and which a saved run's look-up can do without
    from pictolex.corpus.tokenizer import Tokenizer, TokenizerConfig

BATCH_CHARACTERS = 1 << 20
SAMPLED_BATCHES, SAMPLE_CHARACTERS = 4, 1 << 18  # from which the tokenizer's configuration is detected
# A NUL ends each stored string. Between joined lines it is read as a space, except after Chinese or Japanese.
STRING_END = re.compile("(?<=[\u3000-\u9fff\uff00-\uffef])\0|\0\\Z|(\0)")


@dataclass(frozen=True)
class TokenizedText:
    """`state` has the fields of `StoredTokens`, the lines and references as written, and the `TokenizerConfig`."""

    state: Mapping[str, Any]
    language: Language
    listed_words: Sequence[str]

    @property
    def sections(self) -> dict[str, tuple[slice, str]]:
        """Each section's lines and name."""
        return {key: (slice(start, stop), name) for key, (start, stop, name) in self.state["sections"].items()}

    @cached_property
    def corpus(self) -> Corpus:
        """All the sections, with no phrase joined."""
        tokens, is_unspaced = self._tokens, self.state["config"]["mostly_unspaced"]
        return Corpus(
            self.language.vocabulary(tokens.forms),
            tokens.starts,
            tokens.read_forms,
            partial(self._read_string, "lines"),
            " and ".join(name for _, name in self.sections.values()),
            Writing(
                tokens.surface_forms,
                tokens.separators,
                tokens.form_ids,
                tokens.read_surface_tokens,
                self._tokenize,
                is_unspaced,
            ),
            partial(self._read_string, "references"),
            self.state["duplicates"],
        )

    def regroup_lines(self, sections: Mapping[str, Indices], duplicates: Mapping[str, Indices]) -> TokenizedText:
        """Return the text with one line for each row of a section's spans, which joins its lines from start to stop.

        A line has the reference of its start. The `duplicates` of a section are as in `Corpus`, and lose their tokens.
        """
        spans, new_sections, new_duplicates = NO_PAIRS, {}, NO_PAIRS
        for key, (start, stop, name) in self.state["sections"].items():
            section = sections[key] if key in sections else np.arange(stop - start)[:, None] + [0, 1]
            new_sections[key] = len(spans), len(spans) + len(section), name
            new_duplicates = np.r_[new_duplicates, len(spans) + duplicates.get(key, NO_PAIRS)]
            spans = np.r_[spans, start + section]
        if not len(new_duplicates) and np.array_equal(spans, np.arange(len(self.corpus))[:, None] + [0, 1]):
            return self
        firsts, lasts = np.minimum(spans[:, 0], len(self.corpus) - 1), spans[:, 1] - 1
        line_spans = np.column_stack([self.state["lines_spans"][firsts, 0], self.state["lines_spans"][lasts, 1]])
        state = {
            "lines_spans": line_spans * (spans[:, 1:] > spans[:, :1]),
            "references_spans": self.state["references_spans"][firsts],
            "sections": new_sections,
            "duplicates": new_duplicates,
        }
        spans[new_duplicates[:, 0]] = 0
        return replace(self, state={**self.state, **self._tokens.regroup_lines(spans)._asdict(), **state})

    def to_record(self) -> dict[str, Any]:
        """Return `state` as arrays and plain values, from which an equal `TokenizedText` can be constructed."""
        return {name: to_array(value) for name, value in self.state.items()}

    @property
    def _tokens(self) -> StoredTokens:
        return StoredTokens(*(self.state[name] for name in StoredTokens._fields))

    def _read_string(self, column: str, line: int) -> str:
        start, stop = self.state[f"{column}_spans"][line].tolist()
        return STRING_END.sub(lambda end: " " * bool(end[1]), self.state[column][start:stop].tobytes().decode())

    def _tokenize(self, phrases: Sequence[str]) -> list[list[str]]:
        forms, words = list(map(self.language.lower, phrases)), self.corpus.words
        if not self.state["config"]["unspaced"] and all(
            form.isalpha() and words[words.row(form)] == form for form in forms
        ):
            return [[form] for form in forms]
        return self._tokenizer.tokenize(phrases)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        from pictolex.corpus.tokenizer import Tokenizer, TokenizerConfig

        return Tokenizer(TokenizerConfig(**self.state["config"]), self.language, self.listed_words)


class _StringColumn:
    """Strings in a temporary file."""

    def __init__(self) -> None:
        self._spool = Spool(np.uint8)
        self._sizes: list[Indices] = []

    def extend(self, strings: Iterable[str]) -> None:
        encoded = [string.encode(errors="replace") for string in strings]
        self._spool.write(b"\0".join([*encoded, b""]))
        self._sizes.append(np.fromiter(map(len, encoded), np.int64) + 1)

    def get_state(self, column: str) -> dict[str, Any]:
        offsets = compute_offsets(np.concatenate(self._sizes))
        return {column: self._spool, f"{column}_spans": np.column_stack([offsets[:-1], offsets[1:]])}


class CorpusBuilder:
    """`mode` is the tokenizer's, and `listed_words` keep their symbols."""

    def __init__(self, mode: str, listed_words: Iterable[str], language: Language | None = None) -> None:
        self._mode, self._listed_words, self._language = mode, list(listed_words), language or Language()
        self._tokens, self._lines, self._references = TokenStore(self._language), _StringColumn(), _StringColumn()
        self._line_count = 0
        self._text: TokenizedText | None = None
        self._sections: dict[str, tuple[int, int, str]] = {}
        self._configs: list[TokenizerConfig] = []  # one for each section

    def add_section(
        self, section: str, lines: Iterable[str], name: str, keep_text: bool, references: Iterable[str] = ()
    ) -> None:
        """Tokenize `lines`. They replace any earlier `section` with the same key, once the lines are regrouped."""
        from pictolex.corpus.tokenizer import Tokenizer, detect_config

        batches = batches_by_size(lines, BATCH_CHARACTERS)
        first_batches = list(islice(batches, SAMPLED_BATCHES))
        config = detect_config(self._mode, _sample_lines(list(chain(*first_batches))), self._language)
        tokenizer = Tokenizer(config, self._language, self._listed_words)
        start, token_count, references = self._line_count, 0, chain(references, repeat(""))
        encoded = in_threads(lambda batch: (batch, tokenizer.encode_batch(batch)), chain(first_batches, batches))
        for batch, tokens in track(encoded, f"Reading {name}"):
            self._tokens.add_batch(tokens)
            self._lines.extend(batch if keep_text else [""] * len(batch))
            self._references.extend(islice(references, len(batch)))
            self._line_count += len(batch)
            token_count += len(tokens.items)
        if not token_count:
            raise InputError(f"{name} holds no words.")
        self._sections[section] = start, self._line_count, name
        self._configs.append(config)
        self._text = None

    def build(self) -> TokenizedText:
        """Return the sections that were added so far."""
        if self._text:
            return self._text
        state = {
            **self._tokens.build()._asdict(),
            **self._lines.get_state("lines"),
            **self._references.get_state("references"),
            "duplicates": NO_PAIRS,
            "sections": dict(self._sections),
            "config": asdict(self._configs[0]),
            "description": "; ".join(dict.fromkeys(config.describe() for config in self._configs)),
        }
        self._text = TokenizedText(state, self._language, self._listed_words)
        return self._text

    def build_corpora(self) -> dict[str, Corpus]:
        """Return each section, and all of them together as "all". A listed phrase is one token."""
        text = self.build()
        corpus = join_phrases(text.corpus, self._listed_words, self._language)
        return {"all": corpus} | {key: corpus.slice_lines(*section) for key, section in text.sections.items()}


def _sample_lines(lines: list[str]) -> list[str]:
    step = 1 + sum(map(len, lines)) // SAMPLE_CHARACTERS
    return [line[:SAMPLE_CHARACTERS] for line in lines if line][::step]
