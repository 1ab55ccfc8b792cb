"""Every method that the evidence allows, on the same words, against one gold dictionary."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import product
from typing import Any, NamedTuple

from pictolex.core.arrays import Indices, Mask
from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word
from pictolex.core.lexicon import Lexicon
from pictolex.core.options import Ranking
from pictolex.core.pictures import PictureSets
from pictolex.core.progress import log, quietly
from pictolex.core.vocabulary import Vocabulary
from pictolex.evaluation.accuracy import gold_answers, signature
from pictolex.experiments.judge import Answers, Judge
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.evidence import Evidence
from pictolex.pipeline.images import Images
from pictolex.pipeline.inputs import ValidatedInputs, load_inputs
from pictolex.pipeline.methods import AUTO, PLAIN_METHODS, check_options, parse_method, select_kinds
from pictolex.pipeline.naming import load_word_features
from pictolex.pipeline.published import DEFAULT_MAPPING, ProjectedVectors, SignalFactory, project_vectors
from pictolex.pipeline.stages import run_pipeline
from pictolex.pipeline.text import join_listed_phrases
from pictolex.pipeline.vectors import list_embeddings, load_vectors, map_vectors
from pictolex.signals.base import Signal

DEPTH = 100
FUSIONS = (
    "Max-E-0.5",
    "Max-E-0.7",
    "Max-L-0.7",
    "Avg-L-0.5",
    "Avg-L-0.7",
    "Max-E-ID",
    "Max-L-ID",
    "Avg-L-ID",
    "Avg-L-filter",
)
CURVES, ALPHAS = ("Avg-L", "Max-L", "Max-E"), [step / 10 for step in range(11)]
SWEEP_WINDOWS, SWEEP_DIMENSIONS = (4, 8, 12, 16), (64, 300, 500)


@dataclass
class MethodRun:
    """One method's answers. `ranks` has each gold word's first right rank, or 0; `firsts` its first target, or -1."""

    method: str
    setting: str
    ranks: Indices
    firsts: Indices
    unshared: Mask | None = None  # right first answers when pictures on both sides are left out

    @property
    def name(self) -> str:
        return _named(self.method, self.setting)


@dataclass
class Trial:
    """The gold words, their right `answers`, and each method's. `curves` holds P@1 at each of ALPHAS."""

    words: list[str]
    answers: list[list[str]]
    targets: Vocabulary
    signature: str
    removed_seed_pairs: int
    pictures: tuple[PictureSets, PictureSets] | None = None
    source_pictures: PictureSets | None = None  # which is all that a run with pictures on one side has
    shared_pictures: int = 0
    runs: list[MethodRun] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)


def run_trial(given: ValidatedInputs, gold: Dictionary, sweep: bool) -> Trial:
    """The gold answers choose which words are asked and which seed pairs are removed. No method sees them."""
    answers = gold_answers(gold)
    inputs, removed = _without_answers(given, Vocabulary(answers))
    options, is_learned = inputs.ranking, "vectors" in inputs.kinds and not inputs.raw.vectors
    if sweep and not is_learned:
        raise InputError(
            "`sweep` varies how vectors are learned, so it needs `text`, `parallel` or `documents`, and no `vectors`."
        )
    untrained = replace(options, embedding=None, training=None) if is_learned else options
    auto_inputs = replace(inputs, ranking=replace(untrained, top=DEPTH, mapping=None, retrieval=None))
    check_options(auto_inputs, AUTO)
    conditions = [_run_auto(auto_inputs, options)]
    images, (sources, targets) = conditions[0].factory.evidence.images, conditions[0].factory.words
    trial = Trial(list(answers), _spelt_answers(gold, answers), targets, signature(gold, DEPTH), removed)
    trial.source_pictures = images.sets[0] if images else None
    if images and len(images.sets) == 2:
        trial.pictures = source, target = images.sets[0], images.sets[1]
        trial.shared_pictures = int(source.also_in(target).sum())
    if trial.shared_pictures:
        with quietly():
            conditions.append(_run_auto(replace(auto_inputs, excludes_shared_images=True), options))
    judge = Judge(sources.rows(answers), list(answers.values()), targets)
    _add_runs(trial, judge, conditions, _list_single_methods(inputs, images))
    embeddings = [options.embedding] if options.embedding or not is_learned else list_embeddings(inputs)
    for embedding in embeddings if "vectors" in inputs.kinds else ():
        _add_vector_runs(trial, judge, conditions, embedding)
        for window, dim in product(SWEEP_WINDOWS, SWEEP_DIMENSIONS) if sweep else ():
            vectors = _build_vectors(conditions[0].factory.evidence, embedding, {"window": window, "dim": dim})
            _add_runs(trial, judge, conditions, ["text"], vectors, f"{embedding}, window {window}, d={dim}")
    _record_run(trial, "auto", "", [judge.rank_lexicon(condition.auto_lexicon, DEPTH) for condition in conditions])
    return trial


class _Condition(NamedTuple):
    """All the evidence, or all but the images that both sides have."""

    auto_lexicon: Lexicon
    factory: SignalFactory


def _run_auto(inputs: ValidatedInputs, published_options: Ranking) -> _Condition:
    """The published methods then use the words, the text and the images that `auto` has read."""
    lexicon, (evidence,), words, _ = run_pipeline(inputs, DiskCache())
    corpora = evidence.corpora and join_listed_phrases(inputs, evidence.corpora)
    is_strict = len(select_kinds(inputs, AUTO)) == 1 and not inputs.excludes_shared_images
    evidence = Evidence(replace(inputs, ranking=published_options), corpora, images=evidence.images)
    return _Condition(lexicon, SignalFactory(evidence, words.requested, is_strict, shares_bounds=True))


def _build_vectors(evidence: Evidence, embedding: str | None, settings: Mapping[str, Any]) -> ProjectedVectors:
    options = evidence.inputs.ranking
    mapping = options.mapping if embedding in (None, "m-emb") else None
    options = replace(options, embedding=embedding, training={**(options.training or {}), **settings}, mapping=mapping)
    inputs = replace(evidence.inputs, ranking=options)
    vectors = load_vectors(inputs, evidence.corpora, DEFAULT_MAPPING)
    return project_vectors(map_vectors(inputs, vectors, evidence.images, DiskCache()))


def _without_answers(given: ValidatedInputs, asked: Vocabulary) -> tuple[ValidatedInputs, int]:
    """The evidence for translating the gold's source words, and how many known pairs had to be removed from it.

    As in the 2016 paper, no seed pair may hold a gold source word. Nor may an accepted or a rejected one.
    """
    seed, feedback = given.seed, given.feedback
    known = {"seed": seed.pairs if seed else [], "accepted": feedback.accepted, "rejected": feedback.rejected}
    kept = {name: [pair for pair in pairs if pair[0] not in asked] for name, pairs in known.items()}
    if seed and not kept["seed"]:
        raise InputError(f"{seed.name}: every pair's source word is in the gold file. Give a seed of other words.")
    removed = {name: len(known[name]) - len(kept[name]) for name in known}
    for name, count in removed.items():
        if count:
            log.warning("Removed %s %s pairs whose source word is in the gold file.", f"{count:,}", name)
    raw = replace(
        given.raw,
        seed=seed and Dictionary(kept["seed"], seed.name),
        accepted=kept["accepted"],
        rejected=kept["rejected"],
        words=given.lists[0] or asked,
        candidates=given.lists[1],
    )
    # The published methods rank word forms, so `auto` must do so too.
    has_text = "text" in given.kinds or bool(raw.captions)
    return load_inputs(vars(raw) | vars(given.reading) | vars(given.ranking) | {"forms": has_text}), sum(
        removed.values()
    )


def _spelt_answers(gold: Dictionary, answers: dict[str, set[str]]) -> list[list[str]]:
    spelling = {fold_word(target): target for _, target in gold.pairs}
    return [sorted(spelling[target] for target in right) for right in answers.values()]


def _list_single_methods(inputs: ValidatedInputs, images: Images | None) -> list[str]:
    kinds = inputs.kinds
    if "picture files" in kinds and not find_spec("cv2"):
        log.info("Left out bergsma and bergsma-ned, which need the sift extra.")
        kinds = kinds - {"picture files"}
    if images and not load_word_features(inputs, images.sets[0].encoder):  # their encoder reads no words
        kinds = kinds - {"source pictures"}
    return [name for name, (needed, _) in PLAIN_METHODS.items() if name != "text" and needed <= kinds]


def _add_vector_runs(trial: Trial, judge: Judge, conditions: list[_Condition], embedding: str | None) -> None:
    factory, setting = conditions[0].factory, embedding or ""
    vectors = _build_vectors(factory.evidence, embedding, {})
    _add_runs(trial, judge, conditions, ["text", *(FUSIONS if trial.pictures else ())], vectors, setting)
    if trial.pictures:
        names = [f"{curve}-{alpha}" for curve in CURVES for alpha in ALPHAS]
        points = iter(judge.rank_signals(_build_signals(factory, names, vectors), 1))
        for curve in CURVES:
            trial.curves[_named(curve, setting)] = [float((next(points).ranks == 1).mean()) for _ in ALPHAS]


def _add_runs(
    trial: Trial,
    judge: Judge,
    conditions: list[_Condition],
    names: list[str],
    vectors: ProjectedVectors | None = None,
    setting: str = "",
) -> None:
    results = [
        judge.rank_signals(_build_signals(condition.factory, names, vectors), depth)
        for condition, depth in zip(conditions, (DEPTH, 1), strict=False)
    ]
    for name, *answers in zip(names, *results, strict=True):
        _record_run(trial, name, setting, answers)


def _build_signals(factory: SignalFactory, names: list[str], vectors: ProjectedVectors | None) -> list[Signal]:
    return [factory.build_method(parse_method(name), vectors)[0] for name in names]


def _record_run(trial: Trial, name: str, setting: str, answers: list[Answers]) -> None:
    """`answers` has an element for each condition."""
    unshared = answers[1].ranks == 1 if answers[1:] else None
    trial.runs.append(MethodRun(name, setting, *answers[0], unshared))


def _named(method: str, setting: str) -> str:
    return f"{method} ({setting})" if setting else method
