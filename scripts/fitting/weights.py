"""Fit networks, and write each with what it was fitted on."""

import json

import numpy as np

from pictolex.formats.files import atomic_write
from pictolex.ranker.networks import CONFIDENCE, get_fallback_kinds
from scripts.fitting.confidence_fit import fit_confidence
from scripts.fitting.signal_fit import fit_signals

STEPS = 4000


def fit(lists, fixed, kinds=None, steps=STEPS):
    """New networks for `kinds`, beside the `fixed` ones; or with no `kinds`, all that the lists allow."""
    if kinds is None:
        networks = fit_signals(lists, {}, None, steps)
        return networks | {CONFIDENCE: fit_confidence(lists, networks, steps)}
    networks = fit_signals(lists, fixed, set(kinds) - {CONFIDENCE}, steps)
    return networks | ({CONFIDENCE: fit_confidence(lists, fixed | networks, steps)} if CONFIDENCE in kinds else {})


def _networks_fitted_on(word_list):
    kinds = [signal["kind"] for signal in word_list.signals]
    return {CONFIDENCE, *kinds, *(fallback for kind in kinds for fallback in get_fallback_kinds(kind))}


def write_networks(folder, networks, lists, origins, names_by_kind=None):
    """A network's file is named for its kind, unless `names_by_kind` has another name."""
    folder.mkdir(parents=True, exist_ok=True)
    for kind, network in networks.items():
        used = [each for each in lists if kind in _networks_fitted_on(each)]
        facts = {
            "features": network.features,
            "tasks": sorted({f"{each.task} {each.variant}".strip() for each in used}),
            "sources": origins.credits({each.task for each in used}),
        }
        numbers = {name: np.round(np.float64(getattr(network, name)), 5).tolist() for name in network._fields[1:]}
        lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in (facts | numbers).items())
        with atomic_write(folder / f"{(names_by_kind or {}).get(kind, kind)}.json") as file:
            file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())
