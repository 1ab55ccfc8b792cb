"""The names of the methods, the evidence that each needs, and the options that apply to it."""

import re
from typing import NamedTuple

from pictolex.core.errors import InputError, require_choice
from pictolex.core.options import OPTIONS, TERM_OPTIONS, Ranking
from pictolex.core.progress import log
from pictolex.pipeline.inputs import ValidatedInputs

# Each method that is one signal or a plain mean of signals: the evidence that it needs, and those signals.
PLAIN_METHODS = {
    "text": ({"vectors"}, ["text"]),
    "spelling": (set(), ["spelling"]),
    **{name: ({"pictures"}, [name]) for name in ("avgmax", "maxmax", "mean", "max")},
    "naming": ({"source pictures"}, ["naming"]),  # not published: the bare cosine of images and words
    "bergsma": ({"picture files"}, ["sift", "colour"]),
    "bergsma-ned": ({"picture files"}, ["sift", "colour", "spelling"]),
    "bootstrap": ({"aligned text"}, ["bootstrap"]),
    "alignment": ({"sentence pairs"}, ["alignment"]),
    "co-occurrence": ({"aligned text"}, ["co-occurrence"]),
}
FUSION_PATTERN = re.compile(r"(avg|maxmax|mean|max)-([el])-(id|filter|\d*\.?\d+)")
DISPERSION_WEIGHTS = ("id", "filter")


class Method(NamedTuple):
    name: str
    kinds: set[str]
    signal_names: list[str]
    fusion_weight: str = ""  # α, or one of DISPERSION_WEIGHTS. If it is empty, the signals are averaged
    is_early_fusion: bool = False


AUTO = Method("auto", set(), [])


def parse_method(name: str) -> Method:
    key = name.lower().removeprefix("cnn-")
    if key == AUTO.name:
        return AUTO
    if key in PLAIN_METHODS:
        return Method(key, *PLAIN_METHODS[key])
    if not (match := FUSION_PATTERN.fullmatch(key)):
        raise InputError(
            f"`method` cannot be {name!r}. Choose auto, {', '.join(PLAIN_METHODS)}, or a fusion such as Max-E-0.5, "
            "Avg-L-0.7, Avg-L-ID or Avg-L-filter."
        )
    metric, is_early, weight = match[1] if match[1] != "avg" else "avgmax", match[2] == "e", match[3]
    if is_early and metric not in ("mean", "max"):
        raise InputError(f"{name}: early fusion needs one vector a word, as Max and Mean give. Use -L- instead.")
    if weight not in DISPERSION_WEIGHTS and float(weight) > 1:
        raise InputError(f"{name}: α must be from 0 to 1, or ID for each word's image dispersion.")
    name = f"{match[1].title()}-{match[2].upper()}-{weight.replace('id', 'ID')}"
    return Method(name, {"vectors", "pictures"}, ["text", metric], weight, is_early)


def select_kinds(inputs: ValidatedInputs, method: Method) -> set[str]:
    """Return the kinds of evidence that `method` reads. Spelling reads them only for their words."""
    if method is not AUTO and (method.kinds or None not in inputs.lists):
        return method.kinds
    # Where lines are paired, counting them is better and far faster than learning vectors.
    has_only_unpaired_text = inputs.raw.text and "aligned text" not in inputs.kinds
    learns_vectors = method is AUTO and (inputs.ranking.embedding or inputs.ranking.training or has_only_unpaired_text)
    return inputs.kinds - {"picture files"} - (set() if inputs.raw.vectors or learns_vectors else {"vectors"})


def uses_vectors(inputs: ValidatedInputs) -> bool:
    return "vectors" in select_kinds(inputs, AUTO)


def uses_csls(ranking: Ranking, default: str = "nn") -> bool:
    return require_choice("`retrieval`", ranking.retrieval or default, ("nn", "csls")) == "csls"


def check_options(inputs: ValidatedInputs, method: Method) -> None:
    """Refuse the options that contradict `method` or the evidence, and warn of those that have no effect."""
    reading, ranking, kinds = inputs.reading, inputs.ranking, select_kinds(inputs, method)
    is_csls = uses_csls(ranking, "csls")
    inputs.require_kinds(method.kinds, f"`method={method.name}`")
    if reading.terms:
        inputs.require_kinds({"sentence pairs"}, "`terms`")
    if method is not AUTO:
        auto_options = ("min_confidence", "text_encoder", "signals", "terms", "lemmas", "glossary")
        if names := [f"`{name}`" for name in auto_options if _is_set(inputs, name)]:
            raise InputError(f"{' and '.join(names)} can apply only to `method=auto`. Leave that out.")
    elif not is_csls:
        raise InputError("`retrieval=nn` is for published methods: auto always corrects for hubs. Leave it out.")
    elif not (kinds or reading.text_encoder or ranking.signals):
        raise InputError(
            "There is no evidence. Give `images`, `captions`, `vectors`, `parallel`, `documents` or `text`."
        )
    if (ranking.embedding or ranking.training) and (inputs.raw.vectors or "vectors" not in kinds):
        raise InputError(
            "`embedding` and its settings apply only where vectors are learned: to a method that uses vectors, "
            "without `vectors`."
        )
    for names_to_check, requirement, is_met in (
        (("mapping",), "word vectors", "vectors" in kinds),
        (("lemmas", "forms", "tokens"), "text", "text" in inputs.kinds or inputs.raw.captions),
        (("encoder", "layers", "glossary"), "pictures", inputs.image_side_count),
        (TERM_OPTIONS, "`terms`", reading.terms),
    ):
        for name in names_to_check:
            if _is_set(inputs, name) and not is_met:
                log.warning("`%s` has no effect, since this run uses no %s.", name, requirement)


def _is_set(inputs: ValidatedInputs, name: str) -> bool:
    value = (vars(inputs.raw) | vars(inputs.reading) | vars(inputs.ranking))[name]
    return bool(value) and value != OPTIONS[name].default
