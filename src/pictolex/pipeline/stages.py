"""The pipeline: every stage from the inputs to the lexicon, in order."""

from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from pictolex.core.arrays import NO_PAIRS
from pictolex.core.progress import start_stage
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.entries import InducedLexicon, build_entries, build_published_entries, score_entries
from pictolex.pipeline.evidence import Evidence, Words, select_words
from pictolex.pipeline.homonyms import add_second_senses, merge_second_senses, split_homonyms
from pictolex.pipeline.images import load_cleaned_images
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.pipeline.lemmas import lemmatize_targets
from pictolex.pipeline.methods import check_options, parse_method, uses_vectors
from pictolex.pipeline.naming import (
    add_parts_of_speech,
    build_naming_signals,
    get_image_words,
    load_naming_inputs,
    select_calibration,
    select_naming_queries,
)
from pictolex.pipeline.phrases import translate_phrases
from pictolex.pipeline.preparation import prepare_for_text
from pictolex.pipeline.published import rank_by_published_method
from pictolex.pipeline.ranking import fit_ranker, predict_candidates, predict_shortlist
from pictolex.pipeline.signals import build_signals
from pictolex.pipeline.text import tokenize_targets
from pictolex.pipeline.text_encoder import build_text_encoder_signals, select_text_encoder_queries
from pictolex.pipeline.vectors import load_vectors, map_vectors
from pictolex.pipeline.word_alignment import align_words
from pictolex.ranker.networks import NetworkSelector, select_network
from pictolex.ranker.ranker import Ranker


class Induction(NamedTuple):
    lexicon: InducedLexicon
    evidence: list[Evidence]  # of each target


class AutoInduction(NamedTuple):
    """`words` and `ranker` are those of the last target."""

    lexicon: InducedLexicon
    evidence: list[Evidence]
    words: Words
    ranker: Ranker


def run_method(inputs: ValidatedInputs, model: DiskCache) -> Induction:
    """Run the method that the inputs name."""
    method = parse_method(inputs.ranking.method)
    check_options(inputs, method)
    if method.name == "auto":
        return Induction(*run_pipeline(inputs, model)[:2])
    inputs.require_one_target(f"`method={method.name}`")
    candidates, evidence = rank_by_published_method(inputs, method, model)
    return Induction(build_published_entries(candidates, evidence, method), [evidence])


def run_pipeline(
    inputs: ValidatedInputs, model: DiskCache, network_selector: NetworkSelector = select_network
) -> AutoInduction:
    """Run `auto`. A stage whose input is absent returns nothing.

    A stage that takes `model` loads its result from there, or else fits it and saves it. A look-up passes a read-only
    model. Images come last among the inputs, since encoding them would delay any error in the others.
    """
    views = inputs.by_target
    namings = [load_naming_inputs(view) for view in views]
    with prepare_for_text(inputs) if "text" in inputs.kinds and model.is_empty else nullcontext():
        start_stage("tokenize")
        texts = tokenize_targets(inputs, model)
        all_vectors = [
            load_vectors(view, corpora) if uses_vectors(view) else None
            for view, corpora in zip(views, texts, strict=True)
        ]
        start_stage("lemmatize")
        all_lemmas = lemmatize_targets(inputs, texts, model)

    scored, terms = [], None
    for view, naming, corpora, vectors, lemmas in zip(views, namings, texts, all_vectors, all_lemmas, strict=True):
        inputs, target_model = replace(view, queries=view.queries or terms), model.select_target(view.target_index)
        start_stage("align_words")
        alignments = align_words(lemmas, target_model)
        start_stage("translate_phrases")
        phrases = translate_phrases(inputs, lemmas, alignments, target_model)
        start_stage("load_images")
        images = split_homonyms(inputs, load_cleaned_images(inputs, target_model))
        space = map_vectors(inputs, vectors, images, target_model) if vectors else None
        evidence = Evidence(inputs, corpora, lemmas, alignments, phrases, images, space)

        start_stage("rank")
        words = add_second_senses(select_words(evidence, get_image_words(inputs, images, naming)), images)
        signals = build_signals(evidence, words.full_vocabulary, target_model)
        shortlist = NO_PAIRS
        if len(queries := select_naming_queries(evidence, words)):  # there are too many targets to encode them all
            shortlist = predict_shortlist(
                inputs, fit_ranker(inputs, signals, words, target_model), queries, words, target_model
            )
        signals += build_naming_signals(evidence, naming, words, shortlist, target_model)

        ranker = fit_ranker(inputs, signals, words, target_model, select_calibration(signals, network_selector))
        shortlist = predict_shortlist(inputs, ranker, select_text_encoder_queries(inputs, words), words, target_model)
        if encoder_signals := build_text_encoder_signals(inputs, words, shortlist):
            ranker = fit_ranker(inputs, signals + encoder_signals, words, target_model, network_selector)
        candidates = predict_candidates(inputs, ranker, words, target_model)
        candidates = merge_second_senses(add_parts_of_speech(candidates, inputs, naming, signals), inputs)
        scored.append(score_entries(candidates, evidence, signals))
        terms = candidates.sources if inputs.reading.terms else None  # the first target chooses them for all
    return AutoInduction(build_entries(scored), [target.evidence for target in scored], words, ranker)
