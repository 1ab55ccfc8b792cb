"""The result: ranked translations for each source word."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import Floats, Indices, Mask, compute_offsets, ranges
from pictolex.core.entries import Candidate, Headword
from pictolex.core.errors import InputError
from pictolex.core.sorting import argsort_within_groups
from pictolex.core.vocabulary import Vocabulary

COLUMNS = (
    "source",
    "rank",
    "target",
    "target_language",
    "score",
    "confidence",
    "share",
    "part_of_speech",
    "kind",
    "count",
    "forms",
)  # of its table, beside one for each signal
# The fields of `Lexicon` that have one element for each row, beside those in `evidence`.
ROW_FIELDS = (
    "choices",
    "scores",
    "confidences",
    "pair_counts",
    "lines",
    "parts_of_speech",
    "sense_ids",
    "segments",
    "languages",
)
MISSING_VALUES = {"f": np.nan, "i": -1, "U": "", "O": None}  # by the kind of a column's dtype


@dataclass(frozen=True, eq=False, repr=False)
class Lexicon(Mapping[str, list[Candidate]]):
    """Maps each source word to its candidates, best first; a word with no evidence has none.

    It is held in columns. Source `i` owns the rows `offsets[i]:offsets[i + 1]` of `choices` (positions in `targets`)
    and of each column of numbers, where NaN means no value. Text adds a `Headword` for each source, and for each row
    how often the pair is aligned and the numbers of some example `lines`, padded with -1.

    With several gloss languages, a source has the rows of each language in turn, and `targets` has the words of all.
    """

    sources: Vocabulary
    targets: Vocabulary
    offsets: Indices
    choices: Indices
    scores: Floats
    confidences: Floats
    evidence: dict[str, Floats] = field(default_factory=dict)
    headwords: Sequence[Headword] = ()
    pair_counts: Floats | None = None
    lines: Indices | None = None
    parts_of_speech: NDArray[np.str_] | None = None  # each row's Universal Dependencies tag, or an empty string
    sense_ids: Indices | None = None  # a source's rows with the same id of 0 or more are synonyms
    segments: NDArray[np.object_] | None = None  # for each row, the ascending numbers of all the lines that have it
    languages: NDArray[np.str_] | None = None  # each row's `Candidate.language`, if there are several gloss languages
    gloss_tags: tuple[str, ...] = ()  # of those languages, in order

    @classmethod
    def of_pairs(cls, sources: Vocabulary, targets: Vocabulary, pairs: Indices, *columns: Any, **more: Any) -> Self:
        """`pairs` is an n × 2 array of positions, in the order of their sources."""
        offsets = compute_offsets(np.bincount(pairs[:, 0], minlength=len(sources)))
        return cls(sources, targets, offsets, pairs[:, 1], *columns, **more)

    def __getitem__(self, word: str) -> list[Candidate]:
        return self.candidates_at(self.row(word))

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)

    def __repr__(self) -> str:
        return f"<Lexicon of {len(self):,} words and {len(self.choices):,} candidates>"

    def row(self, word: str) -> int:
        """The position of a source word, or of the headword that has this form."""
        if (row := self.sources.row(word)) >= 0:
            return row
        forms, group_ids = self._forms
        if (place := forms.row(word)) < 0:
            raise KeyError(word)
        return group_ids[forms[place]]

    def headword(self, word: str) -> Headword:
        """A word's headword, with its kind, count and forms. Any of the forms finds it."""
        return self.headword_at(self.row(word))

    def headword_at(self, row: int) -> Headword:
        return self.headwords[row] if self.headwords else Headword.of(self.sources[row])

    def candidates_at(self, row: int) -> list[Candidate]:
        return [self._candidate(place) for place in range(self.offsets[row], self.offsets[row + 1])]

    @cached_property
    def counts(self) -> Indices:
        """How many candidates each source has."""
        return np.diff(self.offsets)

    @cached_property
    def group_ids(self) -> Indices:
        """Each row's source."""
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def ranks(self) -> Indices:
        """Each row's index among the rows of its source and gloss language."""
        rows = np.arange(len(self.choices))
        is_first = rows == self.offsets[self.group_ids]
        if self.languages is not None:
            is_first[1:] |= self.languages[1:] != self.languages[:-1]
        return rows - np.maximum.accumulate(rows * is_first)

    @cached_property
    def shares(self) -> Floats | None:
        """The share of its headword's occurrences in which each row's pair is aligned."""
        if self.pair_counts is None or not self.headwords:
            return None
        totals = np.array([headword.count or np.nan for headword in self.headwords], np.float32)
        return (self.pair_counts / totals[self.group_ids]).clip(max=1)

    def keeping(self, places: Indices | Mask) -> Self:
        """Only the candidates at these rows, which must stay in the order of their sources."""
        return self._with_rows(
            places, offsets=compute_offsets(np.bincount(self.group_ids[places], minlength=len(self)))
        )

    def select_language(self, tag: str = "") -> Self:
        """Return only the candidates in one gloss language. The default is the first."""
        if self.languages is None:
            return self
        if tag and tag not in self.gloss_tags:
            raise InputError(f"The lexicon has no glosses in {tag!r}. Choose from: {', '.join(self.gloss_tags)}.")
        selected = self.keeping(self.languages == ("" if tag == self.gloss_tags[0] else tag))
        return replace(selected, gloss_tags=(tag or self.gloss_tags[0],), languages=None)

    def best(self, top: int, by: Floats | None = None) -> Self:
        """Each source's `top` candidates, by their scores or by these values. Ties go to the earlier row."""
        order = argsort_within_groups(self.group_ids, self.scores if by is None else by)
        return self.keeping(order[ranges(self.offsets[:-1], np.minimum(self.counts, top))])

    def of_sources(self, rows: Indices) -> Self:
        """Only the sources at these positions, in this order."""
        return self._with_rows(
            ranges(self.offsets[rows], self.counts[rows]),
            sources=self.sources.select(rows),
            offsets=compute_offsets(self.counts[rows]),
            headwords=[self.headwords[row] for row in rows.tolist()] if self.headwords else (),
        )

    def _with_rows(self, places: Indices | Mask, **changes: Any) -> Self:
        columns = {name: getattr(self, name) for name in ROW_FIELDS}
        changes |= {name: column[places] for name, column in columns.items() if column is not None}
        return replace(self, evidence={name: column[places] for name, column in self.evidence.items()}, **changes)

    @cached_property
    def _forms(self) -> tuple[Vocabulary, dict[str, int]]:
        """Every form, and the first headword that has it."""
        group_ids: dict[str, int] = {}
        for row, headword in enumerate(self.headwords):
            for form in headword.forms:
                group_ids.setdefault(form, row)
        return Vocabulary(group_ids, self.sources.key), group_ids

    def _candidate(self, place: int) -> Candidate:
        def number(column: Floats | None) -> float | None:
            return None if column is None or np.isnan(column[place]) else float(column[place])

        count = number(self.pair_counts)
        return Candidate(
            self.targets[self.choices[place]],
            number(self.scores),
            number(self.confidences),
            {name: value for name, column in self.evidence.items() if (value := number(column)) is not None},
            None if count is None else round(count),
            number(self.shares),
            () if self.lines is None else tuple(line for line in self.lines[place].tolist() if line >= 0),
            part_of_speech="" if self.parts_of_speech is None else str(self.parts_of_speech[place]),
            sense_id=-1 if self.sense_ids is None else int(self.sense_ids[place]),
            segments=()
            if self.segments is None or self.segments[place] is None
            else tuple(self.segments[place].tolist()),
            language="" if self.languages is None else str(self.languages[place]),
        )


def concatenate_lexicons(lexicons: Sequence[Lexicon]) -> tuple[Lexicon, Indices]:
    """Return a lexicon in which each source has its rows from all `lexicons` in turn, and the index of each row's.

    A source takes its position and its `Headword` from the first of `lexicons` that has it.
    """
    sources, targets = (
        Vocabulary(
            chain(*sides), sides[0].key, {key: word for side in sides[::-1] for key, word in side.inflections.items()}
        )
        for sides in zip(*((lexicon.sources, lexicon.targets) for lexicon in lexicons), strict=True)
    )
    group_ids = np.concatenate([sources.rows(lexicon.sources)[lexicon.group_ids] for lexicon in lexicons])
    order, sizes = np.argsort(group_ids, kind="stable"), [len(lexicon.choices) for lexicon in lexicons]

    def concatenate(columns: Sequence[Any]) -> Any:
        if (example := next((column for column in columns if column is not None), None)) is None:
            return None
        missing = MISSING_VALUES[example.dtype.kind]
        parts = (
            np.full((size, *example.shape[1:]), missing, example.dtype) if column is None else column
            for column, size in zip(columns, sizes, strict=True)
        )
        return np.concatenate(list(parts))[order]

    columns = {name: concatenate([getattr(lexicon, name) for lexicon in lexicons]) for name in ROW_FIELDS}
    columns["choices"] = concatenate([targets.rows(lexicon.targets)[lexicon.choices] for lexicon in lexicons])
    signal_names = dict.fromkeys(name for lexicon in lexicons for name in lexicon.evidence)
    headwords = {headword.text: headword for lexicon in lexicons[::-1] for headword in lexicon.headwords}
    merged = Lexicon(
        sources,
        targets,
        compute_offsets(np.bincount(group_ids, minlength=len(sources))),
        evidence={name: concatenate([lexicon.evidence.get(name) for lexicon in lexicons]) for name in signal_names},
        headwords=[headwords.get(word) or Headword.of(word) for word in sources] if headwords else (),
        **columns,
    )
    return merged, np.repeat(np.arange(len(lexicons)), sizes)[order]
