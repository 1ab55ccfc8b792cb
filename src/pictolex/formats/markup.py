"""Taking out of text what is not its words: tags, character entities, placeholders, addresses and access keys."""

import html.entities
import re
from collections import Counter

GAP = "…"  # stands for a placeholder: it reads well in an example, and no phrase runs across it
SIGNS = ("<", "&", "%", "{", "\\", "[", "$", "://", "www.", "@", "`", "|")  # all markup has one, but for access keys
ANY_SIGN = re.compile("|".join(map(re.escape, (*SIGNS, "###"))))

ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,30});")
# Strict, since Bibles quote with << and >>, and manuals compare with < and >.
TAG = re.compile(
    r"""(?<!<)</?(?P<name>[A-Za-z][\w:.-]*|\d{1,3})(?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+))*\s*/?>"""
    r"|<!--[^<>]*-->|\[/?(?P<bracketed>b|i|u|url|color|size|code|quote|img)(?:=[^\[\]]*)?\]|\{\\[^{}]*\}"
)
WITHIN_WORDS = {"b", "i", "u", "em", "strong", "span", "font", "big", "small", "mark"}  # as in <u>F</u>ile
# Each kind of placeholder, after the signs that it must hold. Only the kinds that a text may have are sought.
PLACEHOLDERS = (
    (("://", "www."), r"(?:\b[a-z]{3,5}://|\bwww\.)[^\s<>\"]*[^\s<>\".,;:!?)»”']"),
    (("@",), r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"),
    (("%", "###", "$"), r"(?<!\d)%(?:[A-Z][A-Z_\d]{2,}|[a-z][a-z_\d]{2,})%?|###\w+###|\$\(\w+\)|\$[A-Za-z_]\w+\$?"),
    (  # C
        ("%",),
        r"(?<!\d)%(?:\d\$|\(\w+\))?[-+#0'I]?(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh?|ll?|z)?(?:[sd@]|[A-Za-z](?![^\W\d]))",
    ),
    (("%",), r"(?<!\d)%L?[1-9](?!\d)"),  # Qt
    (("${", "%{", "#{"), r"[$%#]\{[^{}]*\}"),
    (("{",), r"\{\{[^{}]*\}\}|\{%[^{}]*%\}|\{\s*\$[^{}]*\}|\{\d*(?:[:!,][^{}]*)?\}|\{#[\w-]+\}"),  # templates
)
# These are markup only if the other side has them too: translators also put {added words} in braces.
MARKUP_IF_SHARED = re.compile(r"\{\s*[\w.]+\s*(?:[:!,][^{}]*)?\}|\\[nrt]|(?<![\w|])\|[\w-]+\|(?![\w|])")
# ICU MessageFormat's {count, plural, one {dog} other {dogs}}.
ICU_OPENING = re.compile(r"\{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,")
ICU_TOKEN = re.compile(rf"({ICU_OPENING.pattern}|[{{}}])")
FLUENT_SELECTOR = re.compile(r"\{\s*[$\w(][^{}]{0,80}->|\*?\[[\w-]+\]|\}\s*$")

# Documentation markup around words, after the signs of which it must hold one. Its text is the first matched group.
TEXT_MARKUP = (
    # reStructuredText's and MyST's roles, and links: :ref:`text <label>` and `text <address>`_
    ((">`",), r"(?:(?::[A-Za-z][\w.+-]{0,30}){1,3}:|\{[a-z][\w:-]{0,30}\})?`([^`<>]+)(?<!\s)\s*<[^`<>]+>`_{0,2}"),
    (
        (":`", "}`"),
        r"(?::(?:ref|doc|numref|download|any|file|math|option|envvar|[a-z]{1,4}:\w+):|\{(?:ref|doc)\})`[^`]*`",
    ),
    (
        (":`", "}`"),
        r"(?:(?::[A-Za-z][\w.+-]{0,30}){1,3}:|\{[a-z][\w:-]{0,30}\})`(?:[~!]?[^`\s./_]+[./_][^`\s]+|([^`]+))`",
    ),
    (("``", "`_"), r"``([^`]+)``|(?<![\w`])`([^`]+)`__?(?!\w)"),
    # Markdown's links and images, and MediaWiki's links
    (("](",), r"!?\[([^\[\]]*)\]\([^\s()]*(?:\([^\s()]*\))?(?:\s+\"[^\"]*\")?\)"),
    (("][",), r"\[([^\[\]]+)\]\[[\w.-]*\]"),
    (("[[",), r"\[\[[^\[\]|]+\|([^\[\]]+)\]\]"),
    # AsciiDoc's macros and cross-references
    (("[",), r"(?:\b(?:link|xref|image|kbd|btn|menu|footnote|mailto):|\bhttps?://)[^\s\[\]]{0,300}\[([^\[\]]*)\]"),
    (("<<",), r"<<[a-z\d_]+[-_#.][\w#.-]+(?:,\s*([^<>]+))?>>"),
    # LaTeX, Texinfo, Javadoc, and the POD that manual pages are translated in
    (("\\",), r"\\(?:[a-z]{0,4}ref|cite[a-z]{0,2}|label|url|href)\{[^{}]*\}|\\[a-zA-Z]{2,20}\{([^{}]*)\}"),
    (("@",), r"(?<!\w)@[a-z]{1,12}\{([^{}]*)\}|\{@[a-z]+ [^{}]*\}"),
    (("<",), r"E<\w{1,8}>"),
    (("<",), r"(?<![\w<>])(?:[BICFLS]|CW)<(?!/|(?:br|hr|su[bp]|[abipu]|em|span|strong)\s*/?>|\w+ \w+=)([^<>]+)>"),
)
# Markdown's, if both sides have one: some orthographies write a letter or a quotation mark as `.
CODE_SPAN = re.compile(r"(?<![\w`])`((?:[^`\s]+ ){0,2}[^`\s]*[^`\s.,!?])`(?![\w`])")

KEY_MARKS = "&_~"  # Windows and Qt, GTK, LibreOffice
BRACKETED_KEY = re.compile(r"\s?[(（][&_~][A-Za-z\d][)）]")  # Chinese and Japanese add the key: 開く(&O)
KEYED_WORD = {mark: re.compile(rf"(?<![^\W_])([^\W_]*){mark}([^\W_]+)") for mark in KEY_MARKS}
MAX_LABEL_WORDS = 4  # words
MIN_KEYED_FRACTION = 0.005


def strip_markup(text: str, other_side: str = "") -> str:
    """Return `text` as a reader sees it, with its capitals. `other_side` is its translation, if it has one."""
    if not ANY_SIGN.search(text):
        return " ".join(text.split())
    if "&" in text:
        text = ENTITY.sub(
            lambda entity: html.entities.html5.get(f"{entity[1]};") or _decode_numeric_entity(entity), text
        )
    if "{" in text:
        text = _strip_selectors(text, other_side)
    for signs, pattern in TEXT_MARKUP:
        if any(map(text.__contains__, signs)):
            text = re.sub(pattern, lambda match: next(filter(None, match.groups()), GAP), text)
    if "`" in text and CODE_SPAN.search(other_side):
        text = CODE_SPAN.sub(r"\1", text)
    if "<" in text or "[" in text or "{\\" in text:
        text = TAG.sub(lambda tag: "" if (tag["name"] or tag["bracketed"] or "").lower() in WITHIN_WORDS else " ", text)
    if possible := [pattern for signs, pattern in PLACEHOLDERS if any(map(text.__contains__, signs))]:
        text = re.sub("|".join(possible), GAP, text)
    text = text.replace(" @-@ ", "-")  # the Moses tokeniser's hyphen
    if "{" in text or "\\" in text or "|" in text:
        text = MARKUP_IF_SHARED.sub(
            lambda match: _get_replacement(match[0]) if match[0] in other_side else match[0], text
        )
    return " ".join(text.split())


def _strip_selectors(text: str, other_side: str) -> str:
    """Return an ICU or Fluent message's text without its selectors. An ICU branch stays if `other_side` has it too."""
    if "->" in text and "*[" in text:
        return FLUENT_SELECTOR.sub(GAP, text)
    if not ICU_OPENING.search(text):
        return text
    other_selectors = set(re.findall(r"(?<![\w=])(=?\w+)\s*\{", other_side)) if ICU_OPENING.search(other_side) else None
    parts, selector = [], ""
    stack = [("message", True)]  # each open brace's kind, and whether the text inside it stays
    for index, token in enumerate(ICU_TOKEN.split(text)):
        kind, is_visible = stack[-1]
        if index % 2 == 0:
            selector = "".join(token.split()[-1:])
            parts.append(token.replace("#", GAP) if is_visible and kind in ("message", "branch") else "")
            continue
        parts.append(f" {GAP} ")
        if token == "}":
            del stack[max(1, len(stack) - 1) :]
        elif kind == "selection":
            stack.append(("branch", is_visible and (other_selectors is None or selector in other_selectors)))
        else:
            stack.append(("argument" if token == "{" else "selection", is_visible))
    return re.sub(rf"{GAP}[\s{GAP}]*{GAP}", GAP, "".join(parts))


def _decode_numeric_entity(entity: re.Match[str]) -> str:
    """An entity that HTML does not define, such as &brandName;, is a placeholder."""
    return html.unescape(f"&{entity[1]};") if entity[1].startswith("#") else GAP


def _get_replacement(markup: str) -> str:
    return " " if markup.startswith("\\") else GAP


def detect_access_key_marks(lines: list[str]) -> str:
    """Return the characters that mark access keys in `lines`, as in "_Open" and "Sa_ve", but not in "file_name".

    A mark counts where it starts a word, or where the word is also written without it or with it elsewhere.
    """
    marks, text = "&", "\n".join(lines)
    for mark in KEY_MARKS[1:]:
        if mark not in text:
            continue
        keyed = [match for line in lines if line.count(mark) == 1 and (match := KEYED_WORD[mark].search(line))]
        if len(keyed) <= MIN_KEYED_FRACTION * len(lines):
            continue
        spellings = Counter(word.replace(mark, "") for word in set(re.findall(rf"[\w{mark}]+", text.lower())))
        plain = sum(
            match[2][0].isalpha() and (not match[1] or spellings[_remove_mark(match).lower()] > 1) for match in keyed
        )
        if plain > max(MIN_KEYED_FRACTION * len(lines), len(keyed) / 5):
            marks += mark
    return marks


def strip_access_key(text: str, other_side: str, marks: str) -> str:
    """A label has one access key at most. "R&D" has none, nor has an identifier that both sides of a sentence hold."""
    if not any(mark in text for mark in KEY_MARKS):
        return text
    text = BRACKETED_KEY.sub("", text)
    for mark in marks:
        matches = list(KEYED_WORD[mark].finditer(text)) if mark in text else []
        if len(matches) != 1 or text.startswith(mark, matches[0].end()):
            continue
        word = matches[0]
        is_abbreviation = mark == "&" and word[1].isupper() and len(word[2]) == 1 and word[2].isupper()
        is_identifier = word[1] and word[0] in other_side and (word[0].islower() or len(text.split()) > MAX_LABEL_WORDS)
        if not is_abbreviation and not is_identifier:
            return text[: word.start()] + _remove_mark(word) + text[word.end() :]
    return text


def _remove_mark(keyed: re.Match[str]) -> str:
    return keyed[1] + keyed[2]


def find_marked_lines(lines: list[str], signs: tuple[str, ...] = SIGNS) -> set[int]:
    """Return the indices of the lines that may hold markup. Most texts have none, which one scan of them all shows."""
    text = "\n".join(lines)
    return {index for sign in signs if sign in text for index, line in enumerate(lines) if sign in line}


def clean_pairs(sources: list[str], targets: list[str], marks: str) -> None:
    """Take the markup, and the access keys that have these `marks`, out of paired lines, in place."""
    signs = (*SIGNS, "(_", "(~", *marks[1:])
    for index in find_marked_lines(sources, signs) | find_marked_lines(targets, signs):
        source, target = strip_markup(sources[index], targets[index]), strip_markup(targets[index], sources[index])
        sources[index], targets[index] = (
            strip_access_key(source, target, marks),
            strip_access_key(target, source, marks),
        )
