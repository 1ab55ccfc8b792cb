"""The options that several verbs share, each declared once with its default and its help.

The API's keywords, their documentation, the command line's flags and a saved run's settings all come from here.
A message names an option in backticks, as `max_words` or `method=auto`, and the command line shows that as a flag.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import TYPE_CHECKING, Any, Self

from pictolex.core.errors import InputError, require_positive

if TYPE_CHECKING:
    from numpy.random import Generator

PathLike = str | os.PathLike[str]

MOST_CANDIDATES = 1000
MAPPINGS = ("none", "ridge", "procrustes", "vecmap", "cca", "self-learning", "rcsls", "contrastive")
SIDES: dict[str, Any] = {"nargs": 2, "metavar": ("SOURCE", "TARGET")}
ONE_OR_TWO: dict[str, Any] = SIDES | {"nargs": "+"}


def option(description: str, default: Any = None, **flag: Any) -> Any:
    """`flag` holds argparse's keywords for the option. With none, only the API has it."""
    return field(default=default, metadata={"help": description, "flag": flag})


@dataclass(frozen=True, kw_only=True)
class Group:
    @classmethod
    def pick(cls, options: Mapping[str, Any]) -> Self:
        """The group's own options out of a verb's."""
        return cls(**{own.name: options[own.name] for own in fields(cls) if own.name in options})


@dataclass(frozen=True, kw_only=True)
class Inputs(Group):
    """The evidence. What has two sides is a pair: the source language's, then the target's.

    With several targets, `parallel` has a value for each, and the other sided options one for each gloss language.
    """

    images: Any = option("folders of pictures, MMID packages or files of features; one side's is enough", **ONE_OR_TWO)
    captions: Any = option("tables with image and caption columns; one side's is enough", **ONE_OR_TWO)
    vectors: Any = option("word2vec text or binary, fastText .vec or GloVe; plain or compressed", **SIDES)
    parallel: Any = option(
        "two files that are paired by line or by key, two Bibles, or two documents (docx, PDF, HTML, Markdown, text) "
        "or directories of them; or one TMX, PO, XLIFF or LIFT file or table. Further targets may follow",
        **ONE_OR_TWO,
    )
    documents: Any = option("texts on the same topics: one document a line, or folders whose file names match", **SIDES)
    text: Any = option("unrelated text in each language", **SIDES)
    lemmas: Any = option("tables of each form and its headword; - for a side that has none", **SIDES)
    seed: Any = option("a seed dictionary: a word and its translations on each line", metavar="FILE")
    accepted: Any = option("pairs that are known to be right. They join the seed and come first")
    rejected: Any = option("pairs that are known to be wrong. They are left out")
    words: Any = option("the words to translate (default: every source word with evidence)", metavar="FILE")
    candidates: Any = option("the possible translations (default: every target word with evidence)", metavar="FILE")
    stop_words: Any = option("words and phrases that are never chosen as terms", metavar="FILE")
    glossary: Any = option("English words with their translations, to name pictures in that language", metavar="FILE")


@dataclass(frozen=True, kw_only=True)
class Reading(Group):
    """How the evidence is read."""

    languages: Sequence[str] | None = option(
        "the tags of the source and the target, such as sw en or pt-BR zh-Hant", **SIDES
    )
    encoding: str = option("the encoding of files that have no byte-order mark", "utf-8", metavar="NAME")
    tokens: str = option("how text is cut into words", "auto", metavar="auto|unicode|spaces")
    forms: bool = option("give every word form of the text a row, in place of headwords", False, action="store_true")
    terms: int | None = option("translate the text's N main terms, words and phrases", type=int, metavar="N")
    min_term_count: int = option("how often a chosen term must occur", 2, type=int, metavar="N")
    max_term_length: int = option("the most words in a chosen term", 5, type=int, metavar="N")
    max_words: int = option("how many words to use of each language", 200_000, type=int, metavar="N")
    encoder: str | None = option(
        "a Hugging Face name, a model folder, an ONNX file or alexnet "
        "(default: that of any stored features, or else google/siglip2-base-patch16-224)",
        metavar="NAME",
    )
    layers: str | Sequence[str] = option("the encoder's layers to use, such as fc6+fc7", (), nargs="+", metavar="NAME")
    text_encoder: str | None = option("a multilingual sentence model, as one more signal", metavar="NAME")

    def __post_init__(self) -> None:
        require_positive(max_words=self.max_words, terms=self.terms)
        require_positive(min_term_count=self.min_term_count, max_term_length=self.max_term_length)


@dataclass(frozen=True, kw_only=True)
class Ranking(Group):
    """How translations are found, and which are kept."""

    method: str = option(
        "auto, or as published: text, spelling, avgmax, maxmax, mean, max, Max-E-0.5, Avg-L-ID, bergsma, bergsma-ned, "
        "bootstrap, alignment, co-occurrence, ...",
        "auto",
        metavar="NAME",
    )
    top: int = option("candidates for each word", 5, type=int, metavar="N")
    min_confidence: float = option("leave out candidates less likely than this", 0, type=float, metavar="P")
    no_names: bool = option("leave out names and numbers", False, action="store_true")
    mapping: str | None = option(f"how to align the vectors: {', '.join(MAPPINGS)}", metavar="NAME")
    retrieval: str | None = option("nn or csls, for published methods (default: nn)", metavar="nn|csls")
    embedding: str | None = option(
        "the vectors to learn from text (default: g-emb for sentence pairs, v-emb for documents)",
        metavar="m-emb|g-emb|v-emb",
    )
    training: Mapping[str, Any] | None = option("the settings for learning vectors, as `train` takes them")
    signals: Mapping[str, Any] | None = option(
        "your own signals for auto, by name: functions from the lists of sources and targets to a `Signal`"
    )
    random_seed: int = option("for the steps that draw at random", 0, type=int, metavar="N")

    def create_rng(self) -> Generator:
        from numpy.random import default_rng  # the command line's help needs no NumPy

        return default_rng(abs(self.random_seed))

    def __post_init__(self) -> None:
        require_positive(top=self.top)
        if self.top > MOST_CANDIDATES:
            raise InputError(f"`top` cannot be over {MOST_CANDIDATES:,}.")
        if not 0 <= self.min_confidence <= 1:
            raise InputError(
                f"`min_confidence` is a probability, so it must be from 0 to 1, not {self.min_confidence}."
            )


@dataclass(frozen=True, kw_only=True)
class Hardware(Group):
    """Where the work runs."""

    threads: int | None = option("how many threads to use (default: one for each core)", type=int, metavar="N")
    device: str = option("cuda encodes and searches on a GPU", "cpu", metavar="cpu|cuda")
    cluster: str | None = option("a Dask scheduler whose workers encode and search", metavar="ADDRESS")


OPTIONS: dict[str, Field[Any]] = {own.name: own for group in Group.__subclasses__() for own in fields(group)}


def names_of(*groups: type[Group], but: Sequence[str] = ()) -> tuple[str, ...]:
    return tuple(own.name for group in groups for own in fields(group) if own.name not in but)


GLOSS_OPTIONS = ("seed", "accepted", "rejected", "candidates", "glossary")  # each gloss language may have its own
TERM_OPTIONS = ("stop_words", "min_term_count", "max_term_length")
INDUCE_OPTIONS = tuple(OPTIONS)
# An experiment runs every method, and scores whole rankings of the gold file's words.
EXPERIMENT_OPTIONS = names_of(
    *Group.__subclasses__(), but=("method", "top", "min_confidence", "no_names", "terms", *TERM_OPTIONS)
)


def help_of(name: str) -> str:
    declared = OPTIONS[name]
    return declared.metadata["help"] + (f" (default: {declared.default})" if declared.default else "")


def shared_options[Verb: Callable[..., Any]](*keywords: str) -> Callable[[Verb], Verb]:
    """Add the help of each shared option that a verb takes to its docstring, unless that has a line for it.

    `keywords` names those that it takes through `**options`. They join its signature, and any other is refused.
    """

    def decorate(verb: Verb) -> Verb:
        declared = signature(verb)
        own = [each for each in declared.parameters.values() if not (keywords and each.kind == each.VAR_KEYWORD)]
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=OPTIONS[name].default, annotation=OPTIONS[name].type)
            for name in keywords
        ]
        whole, text = declared.replace(parameters=[*own, *added]), cleandoc(verb.__doc__ or "")

        @wraps(verb)
        def checked(*arguments: Any, **options: Any) -> Any:
            whole.bind(*arguments, **options)
            return verb(*arguments, **options)

        lines = [
            f"    {name}: {help_of(name)}." for name in whole.parameters if name in OPTIONS and f" {name}:" not in text
        ]
        checked.__doc__ = "\n".join([text if "Args:" in text else f"{text}\n\nArgs:", *lines])
        checked.__signature__ = whole  # type: ignore[attr-defined]
        return checked  # type: ignore[return-value]

    return decorate
