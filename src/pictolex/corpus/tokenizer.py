"""The tokenizer: Unicode's character properties, and a configuration that is detected from a sample of the text.

How a text uses apostrophes, tone marks and spaces differs too much among languages to be looked up.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from pictolex.core.arrays import compute_offsets
from pictolex.core.errors import require_choice
from pictolex.core.folding import VARIANTS
from pictolex.corpus.language import Language
from pictolex.corpus.token_store import TokenBatch

TOKENIZER_MODES = ("auto", "unicode", "spaces")
# Unicode files these tone letters, such as ˗, ꞊ and ˥, under symbols. Others, such as ˈ and ˊ, are already in \w.
TONE_LETTERS = r"\u02c2-\u02c5\u02d2-\u02d7\u02de\u02df\u02e5-\u02ff\ua700-\ua716\ua720\ua721\ua789\ua78a"
SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
NUMBER = r"\d+(?:[.,]\d+)+"
BETWEEN_SPACES = r"[^\s\u200b]*\w[^\s\u200b]*"
MAX_SEPARATOR_LENGTH = 8  # characters that are stored of what stands between two words
MAX_SYMBOL_WORDS = 2000  # each makes the pattern slower

HAN = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED = HAN + SOUTHEAST_ASIAN
MAX_MEAN_WORD_LENGTH = {HAN: 4.5, SOUTHEAST_ASIAN: 13}  # in characters; text that is already segmented stays below it
MIN_APOSTROPHE_RATE = 0.002  # per word. English has a tenth as many after its plurals
MIN_TONE_MARK_RATE = 0.05  # per word. Footnote marks and command-line options are far rarer
MIN_ELISION_SUPPORT = 8  # distinct words that must follow a prefix before it counts as an elided word


@dataclass(frozen=True)
class TokenizerConfig:
    mode: str = "auto"  # one of TOKENIZER_MODES
    leading_apostrophes: bool = False  # are letters, as in 'ama
    trailing_apostrophes: bool = False  # as in che'
    ascii_tone_marks: bool = False  # - and = before a word are typed for ˗ and ꞊
    tone_numbers: bool = False  # superscript digits are letters, as in nda³¹
    elisions: tuple[str, ...] = ()  # clitics that are written against the next word, as the l of l'eau
    unspaced: bool = False  # words follow each other without spaces
    spaced_characters: bool = False  # a space follows every Chinese character, as in some old files
    mostly_unspaced: bool = False  # false for a text that only quotes such a script

    def describe(self) -> str:
        if self.mode == "spaces":
            return "cut at spaces"
        notes = {
            "cut at spaces and punctuation": True,
            "keeping apostrophes at the edges of words": self.leading_apostrophes or self.trailing_apostrophes,
            "keeping tone marks": self.ascii_tone_marks or self.tone_numbers,
            "after " + " ".join(f"{word}'" for word in self.elisions[:4]): self.elisions,
            "by ICU's dictionary where there are no spaces": self.unspaced,
        }
        return ", ".join(note for note, applies in notes.items() if applies)


def detect_config(mode: str, sample: Iterable[str], language: Language) -> TokenizerConfig:
    """Return the configuration that suits the lines of `sample`."""
    if (mode := require_choice("`tokens`", mode, TOKENIZER_MODES)) == "spaces":
        return TokenizerConfig(mode)
    lines = _replace_variants(sample)
    word_count = _count_matches(lines, r"\S+")
    min_apostrophes, min_tone_marks = max(3, MIN_APOSTROPHE_RATE * word_count), max(10, MIN_TONE_MARK_RATE * word_count)
    # A quotation that runs over several lines starts or ends beside punctuation. A letter also does between words.
    unquoted = lines.str.replace_all(r"\B'[^'\s][^']*(?:\w'\w[^']*)*'\B", " ")
    han_count = _count_matches(lines, f"[{HAN}]")
    spaced_characters = han_count > 1000 and _count_matches(lines, f"[{HAN}]+") > 0.95 * han_count
    unspaced = spaced_characters or any(_is_unspaced(lines, script) for script in MAX_MEAN_WORD_LENGTH)
    unspaced_count = _count_matches(lines, r"\p{Tibetan}་") + unspaced * _count_matches(lines, f"[{UNSPACED}]")
    return TokenizerConfig(
        mode,
        leading_apostrophes=_count_matches(unquoted, r"\w '[\p{Ll}\p{Lo}]") >= min_apostrophes,
        trailing_apostrophes=_count_matches(unquoted, r"[\w--s]' \w") >= min_apostrophes,
        ascii_tone_marks=_count_matches(lines, r" [-=]\p{Ll}") >= min_tone_marks,
        tone_numbers=_count_matches(lines, rf"[\p{{L}}\p{{M}}][{SUPERSCRIPT_DIGITS}]") >= min_tone_marks,
        elisions=tuple(language.elisions or _learn_elisions(lines)),
        unspaced=unspaced,
        spaced_characters=spaced_characters,
        mostly_unspaced=unspaced_count > _count_matches(lines, rf"[\w--[{UNSPACED}\p{{Tibetan}}]]+"),
    )


def _count_matches(lines: pl.Series, pattern: str) -> int:
    return int(lines.str.count_matches(pattern).sum())


def _is_unspaced(lines: pl.Series, script: str) -> bool:
    """Return False for text that is already segmented: it has short runs of `script` that only spaces separate."""
    run_count, character_count = _count_matches(lines, f"[{script}]+"), _count_matches(lines, f"[{script}]")
    space_count = _count_matches(lines, rf"[{script}][ \u200b\u3000]+[{script}]")
    return character_count > MAX_MEAN_WORD_LENGTH[script] * run_count or space_count < 0.2 * run_count


def _learn_elisions(lines: pl.Series) -> list[str]:
    """Return the prefixes whose apostrophe many words of the text follow. A word seldom follows a glottal stop."""
    if _count_matches(lines, r"\w'\w{3}") < MIN_ELISION_SUPPORT:
        return []
    words = lines.str.to_lowercase().str.extract_all(r"[\w']+").explode().drop_nulls().unique().sort()
    parts = words.str.extract_groups(r"^(?<prefix>\w{1,4})'(?<rest>\w{3,})$").struct.unnest().drop_nulls()
    # Turkish puts the same few suffixes after many names, and those are no words.
    is_word = pl.col("rest").is_in(words.implode())
    prefixes = parts.group_by("prefix", maintain_order=True).agg(support=is_word.sum(), total=pl.len())
    is_elision = (pl.col("support") >= MIN_ELISION_SUPPORT) & (pl.col("support") >= 0.35 * pl.col("total"))
    return prefixes.filter(is_elision).sort("total", descending=True, maintain_order=True)["prefix"].to_list()


class Tokenizer:
    """`listed_words` keep their symbols, as c++ and .net do."""

    def __init__(self, config: TokenizerConfig, language: Language, listed_words: Sequence[str] = ()) -> None:
        self.config, self._language = config, language
        word = _build_word_pattern(config)
        self._pattern = (
            BETWEEN_SPACES
            if config.mode == "spaces"
            else "|".join([*_build_symbol_patterns(listed_words, word), NUMBER, word])
        )
        self._elision = re.compile(f"(?i)((?:{'|'.join(map(re.escape, config.elisions))})')(\\w.*)")
        # In French, d'abord is one word if it is listed as one.
        self._listed_keys = set(map(language.key, listed_words)) if config.elisions else set()

    def encode_batch(self, lines: Sequence[str]) -> TokenBatch:
        text = _replace_variants(lines)
        if self.config.spaced_characters:
            text = text.str.replace_all(f"([{HAN}]) +", "$1")
        # Each word is matched with the separator before it, and only the distinct matches are then split in two.
        matches_by_line = text.str.extract_all(rf"\W*?(?:{self._pattern})")
        matches = matches_by_line.explode().drop_nulls()
        distinct = matches.unique(maintain_order=True)
        items = matches.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
        words = distinct.str.extract(f"(?:{self._pattern})$", 0)
        separators = distinct.str.strip_suffix(words).str.tail(MAX_SEPARATOR_LENGTH).to_list()
        surface_forms = self._language.normalize("\n".join(words.to_list())).split("\n")[: len(words)]
        batch = TokenBatch(separators, surface_forms, items, matches_by_line.list.len().to_numpy().astype(np.int64))
        return batch.split_items(self._split_elisions(surface_forms) | self._segment_runs(surface_forms))

    def tokenize(self, phrases: Sequence[str]) -> list[list[str]]:
        """Return each phrase's lower-case tokens."""
        batch = self.encode_batch(phrases)
        forms = list(map(self._language.lower, batch.surface_forms))
        tokens = [forms[item] for item in batch.items.tolist()]
        return [tokens[start:stop] for start, stop in pairwise(compute_offsets(batch.lengths).tolist())]

    def _split_elisions(self, words: list[str]) -> dict[int, list[str]]:
        candidates = _find_matching(words, "'") if self.config.elisions else []
        return {
            item: list(match.groups())
            for item in candidates
            if (match := self._elision.fullmatch(words[item])) and self._language.key(match[0]) not in self._listed_keys
        }

    def _segment_runs(self, words: list[str]) -> dict[int, list[str]]:
        items = _find_matching(words, f"[{UNSPACED}]") if self.config.unspaced else []
        if not items:
            return {}
        from icu4py.breakers import WordBreaker

        # One call for all, since a breaker is slow to construct.
        segmented = "\t".join(WordBreaker("\n".join(words[item] for item in items), "und")).split("\t\n\t")
        return {
            item: [word for word in run.split("\t") if word.strip("'-·:״")] or [words[item]]
            for item, run in zip(items, segmented, strict=True)
        }


def _replace_variants(lines: Iterable[str]) -> pl.Series:
    return pl.Series(list(lines), dtype=pl.String).str.replace_many(VARIANTS)


def _find_matching(words: list[str], pattern: str) -> list[int]:
    return pl.Series(words, dtype=pl.String).str.contains(pattern).arg_true().to_list()


def _build_word_pattern(config: TokenizerConfig) -> str:
    r"""\w is Unicode's: letters with their combining marks, digits and joiners.

    A colon inside a word marks a long vowel (ka:li) or a suffix (USA:n).
    """
    letter = rf"[\w{TONE_LETTERS}{SUPERSCRIPT_DIGITS * config.tone_numbers}]"
    prefix = r"(?:\B[-=])?" * config.ascii_tone_marks + "'?" * config.leading_apostrophes + f"[{TONE_LETTERS}]*"
    return rf"{prefix}\w{letter}*(?:['\-·״]{letter}+|:\p{{Ll}}{letter}*)*" + "'?" * config.trailing_apostrophes


def _build_symbol_patterns(listed_words: Sequence[str], word_pattern: str) -> list[str]:
    """Return a pattern for the listed words that `word_pattern` would split, if there are any."""
    words = _replace_variants(listed_words).str.normalize("NFC").str.extract_all(r"\S+").explode().drop_nulls()
    # A sentence's punctuation is no part of a word, even in a list, or "dog," would replace "dog" in the text.
    is_punctuated = words.str.contains(r"""[,;!?…"“”„«»()\[\]、，。]|^[^.]*\.+$|^'.*'$|^-|-$""")
    has_symbol = words.str.contains(r"\w") & ~words.str.contains(f"^(?:{NUMBER}|{word_pattern})$") & ~is_punctuated
    escaped = words.filter(has_symbol).unique(maintain_order=True).head(MAX_SYMBOL_WORDS).str.escape_regex()
    alternatives = "|".join(sorted(escaped, key=len, reverse=True))
    return [rf"\b{{start-half}}(?i:{alternatives})\b{{end-half}}"] if alternatives else []
