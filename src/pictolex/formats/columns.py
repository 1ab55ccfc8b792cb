"""Finding a table's header, and selecting its source and target columns by their labels and their contents."""

import re
import statistics
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word
from pictolex.core.progress import format_list
from pictolex.core.tags import OtherLanguagesError, get_language_code, get_subtags, match_tags, parse_language_label
from pictolex.formats.files import PathLike
from pictolex.formats.tables import Row

MAX_TITLE_ROWS = 6
MAX_HEADER_ROWS = 10  # searched for known labels, which no title can be mistaken for
MAX_LABEL_LENGTH = 60
SAMPLE_ROWS = 1000
NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?%?")
KEY = re.compile(
    r"[-+#]?\d[\d\s.,:/TZ+-]*%?|[\da-fA-F-]{16,}"  # numbers, dates and hashes
    r"|.{0,30}\d+[:.]\d+[a-z]?(?:[-–]\d+)?"  # MRK 1:1
    r"|.*(?:\w://|www\.|\w\.(?:org|com|net)\b).*"  # addresses, and credits that hold one
)
# Such as msg_0, menu.open and openFile. In a dictionary these may be words with tone numbers, or joined phrases.
IDENTIFIER = re.compile(
    r"(?=[!-~]+$).*(?:[A-Za-z][-_.:/#]*\d|\d[-_]?[A-Za-z]{2}|[a-z]{2}[A-Z][a-z]|\w[.:/\\_]+\w\w|[a-z]-[a-z]).*"
)
REFERENCE_LABEL = re.compile(r"(?i)((verse|unit|segment|string|message)[ _]?)?(id|key|v?ref|reference|verse|book)")
MIN_KEY_FRACTION = 0.7
MAX_CATEGORY_COUNT = 30  # parts of speech, domains and the like
# A term's or a translation's status, in the words of TBX and of translation tools.
REJECTED_STATUS = re.compile(
    r"(?i)deprecated|superseded|obsolete|not.?recommended|forbidden|prohibited|banned|rejected|do.?not.?use|fuzzy"
)

_ROLE_LABELS = {
    "source": "source src headword lemma lexeme entry vernacular l1 original msgid",
    "target": "target tgt trg translation translated gloss equivalent meaning candidate l2 msgstr "
    "übersetzung traducción traduction",
    "word": "sentence segment word term token form item concept wort wörter palabra mot parola woord слово",
    "rank": "rank",
    "other": "id no nr number index note comment pos part speech frequency freq count score confidence weight "
    "category definition example domain status date key ref reference url context remark description tag "
    "location ipa pronunciation state fuzzy",
}
ROLES = {label: role for role, labels in _ROLE_LABELS.items() for label in labels.split()}
TEXT_ROLES = ("source", "target", "word")
# Alone on the first line of a list, these are more likely its first word than its label.
_AMBIGUOUS_LABELS = {"entry", "gloss", "equivalent", "meaning", "sentence", "segment", "token", "form", "item"}
_AMBIGUOUS_LABELS |= {"concept", "original", "translated", "polish"}
_LABEL_STOP_WORDS = {"language", "lang", "text", "string", "of", "list", "the"}
# Codes of well-known languages that are also common English words: "es, it" is likelier a pair than a header.
_ENGLISH_WORDS = re.compile(
    "am|an|as|be|he|hi|is|it|my|no|or|so|to|cat|her|man|run|sun|war|pan|ton|fin|fry|bin|new|may"
)


class Columns(NamedTuple):
    """Column indices. `tags` are the languages that the header names, if it names all."""

    source: int
    targets: list[int]
    reference: int | None
    tags: tuple[str, ...]
    description: str  # for the summary


def _split_label(label: str) -> list[str]:
    """Return a label's words: `textEn` and `Source (pt-BR)` have two each."""
    words = re.findall(
        r"[^\W\d_]+(?:[-_](?:[A-Z]{2}\b|[A-Z][a-z]{3}\b))*\d?", re.sub("([a-z]{3})([A-Z])", r"\1 \2", label)
    )
    parts = [part for word in words for part in ([word] if _is_locale(word) else re.split("[-_]", word))]
    parts = [part[:-1] if fold_word(part[:-1]) in ROLES else part for part in parts]  # words, word1
    return [part for part in parts if fold_word(part) not in _LABEL_STOP_WORDS]


def _is_locale(word: str) -> bool:
    return bool(re.match("[A-Za-z]{2,3}[-_]", word)) and fold_word(re.split("[-_]", word)[0]) not in ROLES


@lru_cache(1024)
def get_label_language(label: str) -> str | None:
    """Return the tag that `label` gives, alone or beside other words, as in "English gloss" and "French (fr-CA)"."""
    if len(label) > MAX_LABEL_LENGTH or fold_word(label) in ROLES:
        return None
    parts = [part for part in _split_label(label) if fold_word(part) not in ROLES]
    if not parts or (" " in label and "(" not in label and all(map(_ENGLISH_WORDS.fullmatch, map(fold_word, parts)))):
        return None
    if tag := parse_language_label(label) or parse_language_label(" ".join(parts)):
        return tag
    tags = [parse_language_label(part) for part in parts]
    return tags[-1] if all(tags) and len({get_language_code(tag or "") for tag in tags}) == 1 else None


def get_role(label: str) -> str | None:
    """Return what a column with this `label` holds: source, target, word, rank or other. None if it is no label."""
    roles = [ROLES.get(fold_word(part)) for part in _split_label(label[: MAX_LABEL_LENGTH + 1])]
    if None in roles and get_label_language(label):
        roles = [role or "word" for role in roles]
    if not roles or None in roles:
        return None
    return next(role for role in ("other", "source", "target", "rank", "word") if role in roles)


def _match_labels(language: str, labels: list[str]) -> list[str]:
    """Return the `labels` that best name `language`, which may also be a label itself, in any language or none."""
    if exact := [label for label in labels if fold_word(label) == fold_word(language)]:
        return exact
    tags = {label: get_label_language(label) or label for label in labels if 0 < len(label) <= MAX_LABEL_LENGTH}
    matches = match_tags(language, tags.values())
    return [label for label, tag in tags.items() if tag in matches]


def _is_header(row: Row, languages: tuple[str, ...]) -> bool:
    cells = row.filled
    if any(len(cell) > MAX_LABEL_LENGTH for cell in cells[:2]):
        return False
    if len(cells) == 1:  # frequency lists begin with words such as "de" and "it"
        return len(cells[0]) > 3 and get_role(cells[0]) in TEXT_ROLES and fold_word(cells[0]) not in _AMBIGUOUS_LABELS
    if [fold_word(cell) for cell in cells[:2]] == ["from", "to"]:
        return True
    matches = [set(_match_labels(language, cells)) for language in languages]
    if matches and all(matches) and matches[0] != matches[1]:
        return True
    tags = [get_label_language(cell) for cell in cells]
    roles = ["word" if any(cell in labels for labels in matches) else get_role(cell) for cell in cells]
    if roles[0] == roles[1] == "source" and "target" not in roles and not any(tags):
        return False  # "source, original" is a pair of words
    if len(cells) == 2:
        if roles[0] == roles[1] in ("other", "rank") or (tags[0] and tags[0] == tags[1] and roles[0] == roles[1]):
            return False  # "deutsch, German" is a pair of words
        if _ENGLISH_WORDS.fullmatch(cells[1]) and get_language_code(tags[0] or "") != "en":
            return False
    if None not in roles or sum(role in TEXT_ROLES for role in roles) >= 2:
        return True
    # "Natügu, English": a small language's name is not a label by itself.
    has_language_name = any(len(cell) > 3 and tag for cell, tag in zip(cells, tags, strict=True))
    return has_language_name and not any(cell[0].islower() or cell[0].isdigit() for cell in cells)


def find_header(
    rows: list[Row], is_header: Callable[[list[str]], bool], normalize: Callable[[str], str] = str.lower
) -> tuple[int, list[str]]:
    """Return the index and the normalized labels of the first row that `is_header` accepts, or no labels."""
    candidates = enumerate([normalize(cell.strip()) for cell in row.cells] for row in rows[:MAX_HEADER_ROWS])
    return next(((index, labels) for index, labels in candidates if is_header(labels)), (0, []))


def split_header(rows: list[Row], languages: tuple[str, ...] = ()) -> tuple[list[Row], Row | None, list[Row]]:
    """Return the title rows, the header if any, and the body, for a table whose labels are not known in advance."""
    width = statistics.mode(min(2, len(row.filled)) for row in reversed(rows[:200])) if rows else 0
    title_count = 0
    for index, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        # A labelled column may be empty, which makes the header wider than the body.
        is_wider = len(row.filled) > width and all(get_role(cell) in TEXT_ROLES for cell in row.filled[:2])
        has_body_width = min(2, len(row.filled)) == width or is_wider
        # Tatoeba's rows each hold two language codes.
        is_repeated = sum(cell in below.cells for cell in set(row.filled) for below in rows[index + 1 : index + 2]) > 1
        if has_body_width and not (is_repeated and len(row.filled) > 3) and _is_header(row, languages):
            return rows[:index], row, rows[index + 1 :]
        # In a list of one column, only its length and a gap below tell a title from a phrase.
        precedes_gap = any(below.line > above.line + 1 for above, below in pairwise(rows[index : index + 3]))
        is_long = len(row.filled[0].split()) > 2 or row.filled[0].endswith(":")
        is_title = (
            row.filled[0].startswith("# ") or len(row.filled) < width or (width == 1 and is_long and precedes_gap)
        )
        if index == title_count and is_title:
            title_count += 1
        elif len(row.filled) == len(rows[-1].filled) and not (" " in "".join(row.filled) and (precedes_gap or is_long)):
            break
    return rows[:title_count], None, rows[title_count:]


def skip_rejected_rows(header: Row | None, rows: Iterable[Row]) -> Iterable[Row]:
    """Drop each repetition of `header`, where tables were joined, and the rows whose status rejects them."""
    if header is None:
        return rows
    statuses = [index for index, label in enumerate(header.cells) if re.search(r"(?i)status|^state$|^fuzzy$", label)]

    def is_rejected(row: Row, index: int) -> bool:
        is_true = row.cell(index).lower() in ("true", "yes", "1")
        return bool(REJECTED_STATUS.search(header.cell(index) if is_true else row.cell(index)))

    rows = (row for row in rows if row.cells != header.cells)
    return (row for row in rows if not any(is_rejected(row, index) for index in statuses)) if statuses else rows


def find_text_columns(header: Row | None, rows: list[Row], has_sentences: bool = False) -> list[int]:
    """Return the columns that hold words or sentences, rather than numbers, keys, categories, notes or nothing."""
    width = len(header.cells) if header else max((len(row.cells) for row in rows), default=0)
    cells = [_sample_column(rows, index) for index in range(width)]
    roles = [get_role(header.cell(index)) if header else None for index in range(width)]
    columns = [
        i for i in range(width) if roles[i] not in ("other", "rank") and not all(map(NUMBER.fullmatch, cells[i]))
    ]
    columns = [i for i in columns if roles[i] in TEXT_ROLES or not contains_keys(cells[i], has_sentences)] or columns
    for index in sorted(columns, key=lambda index: (len(set(cells[index])), -index)):
        if len(columns) > 2 and _contains_categories(cells[index]):
            columns.remove(index)
    return columns


def _sample_column(rows: list[Row], column: int) -> list[str]:
    """Return a column's filled cells, from all down the table: a sorted one may begin with numbers."""
    sample = [cell for row in rows[:: 1 + len(rows) // SAMPLE_ROWS] if (cell := row.cell(column))]
    return sample or [cell for row in rows if (cell := row.cell(column))]


def contains_keys(cells: list[str], has_sentences: bool) -> bool:
    is_numbered = _contains_categories([re.sub(r"\d+", "", cell) for cell in cells])  # T1, T2, T3
    patterns = (KEY, IDENTIFIER) if has_sentences or is_numbered else (KEY,)
    key_count = sum(any(pattern.fullmatch(cell[:200]) for pattern in patterns) for cell in cells)
    return key_count >= MIN_KEY_FRACTION * len(cells) and len(cells) > 2


def _contains_categories(cells: list[str]) -> bool:
    """Parts of speech and the like repeat, as translations do not."""
    return len(set(cells)) <= min(MAX_CATEGORY_COUNT, len(cells) / 3)


def check_columns_filled(
    header: Row, rows: list[Row], path: PathLike, languages: tuple[str, ...] = (), side_count: int = 2
) -> None:
    """Refuse a table whose column for the source (or the target) is empty, since another would be read in its place."""
    columns = _exclude_provenance(header, list(range(len(header.cells))))
    roles = {index: get_role(header.cell(index)) for index in columns}
    labelled = [index for index in columns if roles[index] in TEXT_ROLES]
    by_language = [_find_language_columns(language, header, columns) for language in languages]
    by_role = [[index for index in columns if roles[index] == role] for role in ("source", "target")[:side_count]]
    by_order = [[index] for index in labelled] if len(labelled) <= side_count else []
    for group in by_language if by_language and all(by_language) else by_role + by_order:
        if group and rows and not any(_sample_column(rows, index) for index in group):
            raise InputError(
                f"{path} holds no {('words', 'pairs')[side_count - 1]}: column {_name_column(header, group[0])} is "
                "empty. Fill it in, or correct the header."
            )


def _name_column(header: Row | None, index: int) -> str:
    return f"{index + 1} ({header.cell(index)})" if header and header.cell(index) else str(index + 1)


def select_columns(
    header: Row | None, rows: list[Row], path: PathLike, languages: tuple[str, ...], has_sentences: bool = False
) -> Columns:
    """A dictionary may have several target columns in one language. Sentences have one for each of `languages`."""
    if header:
        check_columns_filled(header, rows, path, languages)
    columns = find_text_columns(header, rows, has_sentences)
    if len(columns) < 2:
        columns = _select_despite_labels(rows, path, has_sentences)
    if len(languages) > 2 and has_sentences:
        source, *targets = _select_several_targets(header, columns, path, languages)
    elif header:
        source, *targets = _select_by_labels(header, columns, path, languages)
    else:
        source, *targets = _select_by_content(rows, columns, path, has_sentences)
    if has_sentences:
        targets = targets[: max(1, len(languages) - 1)]
    else:
        start = len(header.cells) if header else targets[0] + 1
        unlabelled = [index for index in find_text_columns(None, rows) if index >= start]
        targets += unlabelled if _resembles_translations(rows, targets[-1], unlabelled) else []
    labelled = [source, *(targets if has_sentences else targets[:1])]
    tags = [get_label_language(header.cell(index)) if header else None for index in labelled]
    width = max((len(row.cells) for row in rows), default=0)
    unread = [index for index in range(width) if index not in (source, *targets) and _sample_column(rows, index)]
    names = [format_list([_name_column(header, index) for index in group]) for group in ([source], targets, unread)]
    description = f"read column {names[0]} as the source and {names[1]} as the target"
    references = (index for index in unread if has_sentences and _is_reference_column(header, rows, index, source))
    return Columns(
        source,
        targets,
        next(references, None),
        tuple(filter(None, tags)) if all(tags) else (),
        f"{description}; left out {names[2]}" if unread else description,
    )


def _is_reference_column(header: Row | None, rows: list[Row], index: int, source: int) -> bool:
    if header and REFERENCE_LABEL.fullmatch(header.cell(index)):
        return True
    cells = _sample_column(rows, index)
    return index < source and contains_keys(cells, has_sentences=True) and 2 * len(set(cells)) > len(cells)


def _select_despite_labels(rows: list[Row], path: PathLike, has_sentences: bool) -> list[int]:
    """Beside `word`, a column labelled `definition` is the translation if there is no other."""
    if len(columns := find_text_columns(None, rows, has_sentences)) >= 2:
        return columns[:2]
    for index in (0, 1):
        if has_sentences and index not in columns and contains_keys(cells := _sample_column(rows, index), True):
            raise InputError(
                f"{path}: column {index + 1} holds keys or numbers, such as {cells[0]!r}, so only one column holds "
                "words. Give a table with both languages, or one such file for each. If this one has both, label its "
                "columns source and target."
            )
    return [0, 1]


def _select_several_targets(
    header: Row | None, columns: list[int], path: PathLike, languages: tuple[str, ...]
) -> list[int]:
    """Return a column for each of `languages`. A repeated language takes its next column."""
    selected: list[int] = []
    for language in languages:
        matches = (
            _find_language_columns(language, header, columns) if header else columns * (len(columns) == len(languages))
        )
        selected += [index for index in matches if index not in selected][:1]
    if len(selected) < len(languages):
        raise OtherLanguagesError(path, (f"a column {_name_column(header, index)}" for index in columns), languages)
    return selected


def _select_by_labels(header: Row, columns: list[int], path: PathLike, languages: tuple[str, ...]) -> list[int]:
    """Return the source's column, then the targets': by `languages`, by role, and then by order."""
    columns = _exclude_provenance(header, columns)
    tags = {index: tag for index in columns if (tag := get_label_language(header.cell(index)))}
    sources, targets = [_find_language_columns(language, header, columns) for language in languages[:2]] or ([], [])
    # With only one language among the labels, the other may go by a name that we do not know.
    if languages and not (sources and targets) and len(tags) >= 2:
        raise OtherLanguagesError(path, (f"a column {header.cell(index)}" for index in tags), languages)
    unused = [index for index in columns if index not in sources + targets]
    sources = sources or [index for index in unused if get_role(header.cell(index)) == "source"]
    targets = targets or [index for index in unused if get_role(header.cell(index)) == "target"]
    if missing_count := (not sources) + (not targets):
        # A label that we do not know may mean anything, so such columns come last.
        unused = [index for index in unused if index not in sources + targets]
        tiers = [index for index in unused if index in tags], [i for i in unused if get_role(header.cell(i))], unused
        if len(tier := next((tier for tier in tiers if len(tier) >= missing_count), [])) == missing_count:
            sources, targets = sources or tier[:1], targets or tier[-1:]
    targets = [index for index in targets if index not in sources[:1]]
    is_mixed = any(len({get_subtags(tags[i]) for i in side if i in tags}) > 1 for side in (sources, targets))
    if not sources or not targets or is_mixed:
        labels = format_list([header.cell(index) or str(index + 1) for index in columns], 20)
        raise InputError(
            f"{path}:{header.line}: the columns are {labels}. Name the two to use with `languages=SOURCE TARGET`."
        )
    # "translation 1" and "translation 2" are both read, but not a "meaning" beside them.
    stems = {index: re.sub(r"[\W\d_]", "", header.cell(index).casefold()) for index in targets}
    return [sources[0], *(index for index in targets if stems[index] == stems[targets[0]])]


def _exclude_provenance(header: Row, columns: list[int]) -> list[int]:
    """Beside two columns of words and none labelled `target`, `source` says where a row came from."""
    labels = {index: header.cell(index).casefold() for index in columns}
    others = [index for index in columns if labels[index] not in ("source", "sources")]
    has_pair = len(others) >= 2 and any(get_role(header.cell(index)) in ("source", "word") for index in others)
    return others if has_pair and not any(re.match("target|tgt|trg", label) for label in labels.values()) else columns


def _find_language_columns(language: str, header: Row, columns: list[int]) -> list[int]:
    """Text `columns` go first, but a label such as `id` or `no` may also be a language's code."""
    for candidates in (columns, [index for index, label in enumerate(header.cells) if len(label) <= 3]):
        if labels := _match_labels(language, [header.cell(index) for index in candidates]):
            return [index for index in candidates if header.cell(index) in labels]
    return []


def _select_by_content(rows: list[Row], columns: list[int], path: PathLike, has_sentences: bool) -> list[int]:
    """Return the first two columns that are filled in most rows. Among three of sentences, any two could be meant."""
    counts = {index: len(_sample_column(rows[:SAMPLE_ROWS], index)) for index in columns}
    filled = [index for index in columns if 2 * counts[index] > sorted(counts.values())[-2]]
    if has_sentences and len(filled) > 2:
        examples = "; ".join(f"{index + 1}: {_sample_column(rows, index)[0][:30]!r}" for index in filled[:6])
        raise InputError(
            f"{path} has {len(filled)} columns of text ({examples}). Put a header above them, in which the two to read "
            "are labelled source and target."
        )
    return (filled if len(filled) >= 2 else columns)[:2]


def _resembles_translations(rows: list[Row], target: int, columns: list[int]) -> bool:
    """Return whether `columns` hold more translations. Comments are longer, punctuated, repeated or capitalised."""
    samples = [cell for index in columns for cell in _sample_column(rows, index)], _sample_column(rows, target)
    if not all(samples):
        return False
    features, target_features = (
        (
            statistics.fmean(len(cell.split()) for cell in cells) / 2,
            statistics.fmean(bool(re.search(r"[,;:.!?()\[\]{}/\d]", cell)) for cell in cells),
            statistics.fmean(cell[0].isupper() for cell in cells),
            1 - len(set(cells)) / len(cells),
        )
        for cells in samples
    )
    # Half a word more on average, or a quarter more of the cells with any other feature, is another kind of column.
    return all(value - usual <= 0.25 for value, usual in zip(features, target_features, strict=True))
