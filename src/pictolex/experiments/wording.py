"""An experiment in words: which method won, what went in, and what the methods' names mean."""

import os
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from pictolex.core.options import OPTIONS, Hardware, names_of
from pictolex.experiments.results import Results
from pictolex.experiments.tables import mean_figures
from pictolex.pipeline.arguments import is_path
from pictolex.pipeline.methods import FUSION_PATTERN

SIGNIFICANT = 0.05
MEANINGS = {
    "auto": "pictolex's default, which weighs all the evidence together and learns from its own sure answers.",
    "naming": "pictolex's own signal, not in the papers: the cosine of the source word's pictures and the target word "
    "itself, in a model that reads both. It needs no target pictures.",
    "text": "The cosine of the two words' vectors, in one space for both languages.",
    "spelling": "How few letters must change to turn one word into the other.",
    "avgmax": "Each source picture finds the target word's most similar picture, and these cosines are averaged.",
    "maxmax": "The cosine of the two words' most similar pair of pictures.",
    "mean": "The cosine of the means of each word's picture features.",
    "max": "The cosine of the element-wise maxima of each word's picture features.",
    "bergsma": "avgmax on SIFT and colour histograms, as in Bergsma and Van Durme (2011).",
    "bergsma-ned": "bergsma with spelling added.",
    "bootstrap": "The cosine of counts of context words, matched through a dictionary that grows by sure pairs.",
    "alignment": "How likely word alignment finds each word as the translation of the other.",
    "co-occurrence": "The cosine of the two words' root counts over the paired lines or documents.",
}
FUSION_MEANINGS = {
    "Avg-…, Max-…": "Word vectors fused with pictures, which are compared by avgmax or by max.",
    "…-L-…": "Late fusion: α · text + (1 − α) · pictures.",
    "…-E-…": "Early fusion: the cosine of the centred text and picture vectors, weighted by α and 1 − α and joined.",
    "…-0.5, …-0.7": "The value of α, which is the weight of the text.",
    "…-ID": "α is the source word's image dispersion, so text counts for more where a word's pictures are unalike.",
    "…-filter": "α is ½ for the half of the words whose pictures are most alike, and 1 for the others.",
}
EMBEDDING_MEANINGS = {
    "m-emb": "Vectors learned for each language alone, then mapped with the seed dictionary.",
    "g-emb": "Vectors learned for both languages at once from sentence pairs (BilBOWA).",
    "v-emb": "Vectors learned from each pair of documents, merged into one.",
}


def verdict(results: Results) -> str:
    """Which method won, by how much, and whether chance could explain that."""
    lead, shares = results.lead, {name: result.figures["p@1"] for name, result in results.methods.items()}
    sentence = _who_won(shares, lead.winner, lead.runner_up, f"the {results.words:,} words")
    if shares[lead.winner] == shares[lead.runner_up]:
        return sentence
    chance = "is unlikely to be chance" if lead.p < SIGNIFICANT else "could be chance"
    return f"{sentence} That lead {chance} (McNemar's p = {lead.p:.2g})."


def mean_verdict(pairs: Mapping[str, Results]) -> str:
    shares = {method: figures["p@1"] for method, figures in mean_figures(pairs).items()}
    winner, runner_up, *_ = sorted(shares, key=shares.__getitem__, reverse=True)
    return _who_won(shares, winner, runner_up, f"the words, on average over {len(pairs)} language pairs")


def _who_won(shares: Mapping[str, float], winner: str, runner_up: str, words: str) -> str:
    best = shares[winner]
    if not best:
        return f"No method had a right first answer for any of {words}."
    *others, last = [name for name, share in shares.items() if share == best]
    if others:
        return f"{', '.join(others)} and {last} tied, each with a right first answer for {best:.1%} of {words}."
    return (
        f"{winner} won, with a right first answer for {best:.1%} of {words}: "
        f"{100 * (best - shares[runner_up]):.1f} points ahead of {runner_up} ({shares[runner_up]:.1%})."
    )


def notes(results: Results) -> list[str]:
    lines = [f"Shares are of all {results.words:,} gold words. McNemar's exact test is against {results.baseline}."]
    for side, values in results.dispersion.items():
        if values["mean"] is not None:
            lines.append(f"Image dispersion of the {side} words: {values['mean']:.3f} (σ = {values['deviation']:.3f}).")
    if results.shared_pictures:
        lines.append(
            f"Source pictures that are also among the target's: {results.shared_pictures:,}. Such copies make a match "
            "too easy, so the last column gives P@1 without them."
        )
    if results.removed_seed_pairs:
        lines.append(f"Known pairs removed for holding a gold word: {results.removed_seed_pairs:,}.")
    return [*lines, f"Signature: {results.signature}"]


def meanings(names: Iterable[str]) -> dict[str, str]:
    """What these methods' names and their parts mean."""
    parts = [part for name in names for part in name.replace("(", "").replace(")", "").replace(",", "").split()]
    has_fusions = any(FUSION_PATTERN.fullmatch(part.lower()) for part in parts)
    plain = {name: meaning for name, meaning in (MEANINGS | EMBEDDING_MEANINGS).items() if name in parts}
    return plain | (FUSION_MEANINGS if has_fusions else {})


def named_inputs(options: Mapping[str, Any]) -> dict[str, str]:
    """The options that were given and that bear on the results, as text."""

    def is_given(name: str, value: Any) -> bool:
        default = OPTIONS[name].default if name in OPTIONS else None
        is_plain = isinstance(value, str | int | float | Mapping | None)
        return name not in names_of(Hardware) and not (is_plain and value in (default, {}))

    return {name: _described(value) for name, value in options.items() if is_given(name, value)}


def _described(value: Any) -> str:
    if is_path(value):
        # A report gets passed on, and the start of an absolute path tells only about the machine.
        path = PurePath(value)
        return str(PurePath("…", *path.parts[-2:])) if path.is_absolute() and len(path.parts) > 3 else os.fspath(value)
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, tuple | list) and value and len(value) <= 2 and all(map(is_path, value)):
        return " and ".join(map(_described, value))
    if isinstance(value, Mapping) and all(isinstance(setting, int | float) for setting in value.values()):
        return ", ".join(f"{name} {setting}" for name, setting in value.items())
    return "given in memory"
