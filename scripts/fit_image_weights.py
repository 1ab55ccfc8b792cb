"""Fit the numbers with which `auto` names images that are on one side only.

    python -m scripts.fit_image_weights prior SOURCES
    python -m scripts.fit_image_weights gather SOURCES CACHE [TASK...]
    python -m scripts.fit_image_weights fit CACHE [--leave-out FAMILY...]

SOURCES holds checkouts of github.com/gcompris/GCompris-data and gcompris/GCompris-qt. A TASK is a directory as
scripts/fitting takes it, of which only the source's images, the target language and the gold are used. With
--leave-out, the fit is scored on those families and is not written.
"""

import argparse
import json
import re
import zlib
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from pictolex.compute.network import Network
from pictolex.core.arrays import unit_rows
from pictolex.core.vocabulary import Vocabulary
from pictolex.encoders.base import DEFAULT_ENCODER
from pictolex.encoders.concepts import PRIOR_FILE, load_inventory, load_shipped_concept_features
from pictolex.encoders.encode import encode_words
from pictolex.encoders.glosses import find_concepts
from pictolex.encoders.loading import load_encoder
from pictolex.formats.images import list_images
from pictolex.pipeline.naming import CONFIDENCE_NETWORKS, OPEN_RECOGNITION, RECOGNITION
from pictolex.ranker.calibration import compute_log_prior
from pictolex.ranker.networks import CONFIDENCE, read_networks
from scripts.fitting.__main__ import SHIPPED
from scripts.fitting.figures import HEADER, rows_of_figures
from scripts.fitting.lists import read_lists, write_lists
from scripts.fitting.relisting import closed_lists
from scripts.fitting.runs import Run
from scripts.fitting.signal_fit import COVERAGE_RANGE, ranking_gradient
from scripts.fitting.tasks import Gold, Origins, read_task
from scripts.fitting.weights import write_networks

PRIOR_SHORTLIST_SIZE = 400  # concepts of each image; the others hold almost none of its odds
GCOMPRIS_LANGUAGES = ("fr", "sw")  # one that the encoder knows, and one that it does not
ARTICLE = re.compile("^(to |(une?|le|la|les|des|du|de la) |(de )?l['’])")
COINED_WORDS = ["".join(letters) for letters in permutations("აბგდევზთ", 3)]
# The number of words, the fraction of them with an answer, and the number of candidates, or 0 for no list.
SHAPES = ((250, 1, 0), (150, 0.85, 150), (250, 0.2, 60))
ENGLISH_SHAPES = (
    (336, 1, 0),
    *SHAPES[1:],
    (336, 0.85, 1600),
    (30, 1, 0),
    (30, 0.85, 40),
    (30, 0.2, 100),
    (150, 0, 150),
    (30, 0, 30),
)
COMMON_FEATURES = ["score", "log demand", "log word prior", "generality"]
SIGNAL_FEATURES = {
    RECOGNITION: COMMON_FEATURES,
    OPEN_RECOGNITION: [*COMMON_FEATURES, "log source rivals"],
}
# With no list, synonyms compete although each is right, and the estimated coverage saturates. So the confidence reads
# the odds before competition.
CONFIDENCE_FEATURES = {
    RECOGNITION: ["balanced log odds", "log coverage", "log choices"],
    OPEN_RECOGNITION: ["log odds"],
}
FAMILY_WEIGHT, WEIGHT_PENALTY = 1000, 5  # as numbers of words. The penalty is on every feature but the first
LINEAR_RANGE = 1000  # a hidden unit whose input is divided by this is linear to 1% for log odds up to 10


def encode_files(files, name):
    return encode_words(files, load_encoder(DEFAULT_ENCODER), name)


def list_gcompris(sources):
    """Return each key's image file, and each language's word for it. English verbs keep their "to"."""
    resources = sources / "GCompris-qt/src/activities/lang/resource"
    lessons = [
        lesson for chapter in json.loads((resources / "words.json").read_bytes()) for lesson in chapter["content"]
    ]
    entries = {Path(entry["voice"]).stem + ".ogg": entry for lesson in lessons for entry in lesson["content"]}
    paths = {key: sources / "GCompris-data/words" / entry["image"] for key, entry in entries.items()}
    files = {key: [path] for key, path in paths.items() if path.exists()}
    words = {code: json.loads((resources / f"content-{code}.json").read_bytes()) for code in GCOMPRIS_LANGUAGES}
    return files, words | {"en": {key: entries[key]["description"] for key in files}}


def read_gcompris(sources):
    """Return the result of `list_gcompris`, with the images encoded."""
    files, words = list_gcompris(sources)
    return encode_files(files, "GCompris"), words


def list_collections(sources, tasks):
    """Yield a name, images, each image word's right translations, and their language."""
    images, words = read_gcompris(sources)
    for code, translations in words.items():
        gold = {key: [ARTICLE.sub("", translations[key])] for key in images.words if translations.get(key)}
        yield f"gcompris-{code}", images, gold, code
    for task in tasks:
        options, gold = read_task(task)
        images = encode_files(list_images(options["images"][0]), task.name)
        yield task.name, images, {word: gold.of_word(word) for word in images.words}, options["languages"][1]


def draw_run(images, gold, language, shape, rng):
    """Return the options and the gold of a run with that shape, whose source words are coined."""
    word_count, answered_fraction, candidate_count = shape
    words, candidates = closed_lists(gold, word_count, answered_fraction, candidate_count or word_count, rng)
    if language == "en":
        answers = {*candidates, *(answer for word in words for answer in gold[word])}
        others = [word for word in load_inventory().words[:8000] if word not in answers]
        candidates += rng.permutation(others)[: max(0, candidate_count - len(candidates))].tolist()
    names = dict(zip(words, COINED_WORDS, strict=False))
    offsets, members = images.groups(images.words.rows(words))
    features, members = images.features[members], np.arange(len(members))
    sets = replace(
        images, words=Vocabulary(names.values()), offsets=offsets, members=members, features=features, files=()
    )
    options = {"images": [sets], "languages": ("qaa", language), "candidates": candidates if candidate_count else None}
    return options, Gold.of((names[word], answer) for word in words for answer in gold[word])


def gather(arguments):
    """Run each collection in each shape, unless the cache has it."""
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for name, images, gold, language in list_collections(arguments.sources, arguments.tasks):
        if (path := arguments.cache / f"{name}.npz").exists():
            continue
        rng, lists = np.random.default_rng(zlib.crc32(name.encode())), []
        for shape in ENGLISH_SHAPES if language == "en" else SHAPES:
            run = Run(*draw_run(images, gold, language, shape, rng), read_networks(SHIPPED), (name, ""))
            sources = np.flatnonzero([bool(run.gold.of_word(word)) for word in run.everyone[0]])
            lists.append(run.take("{} words, {:.0%} answered, {} candidates".format(*shape), 1, sources, run.targets))
        write_lists(path, lists)
        print(name, flush=True)


def fit_linear_network(names, rows, compute_loss):
    """Return a network that is linear in the columns `names` of `rows`.

    `compute_loss` takes the rows' log odds, and returns the loss and its gradient in them.
    """
    means = rows.mean(axis=0)
    design = np.column_stack([rows - means, np.ones(len(rows))])
    penalties = np.r_[0, np.full(len(names) - 1, WEIGHT_PENALTY), 0]

    def compute_penalized_loss(weights):
        loss, gradient = compute_loss(design @ weights)
        return loss + penalties @ weights**2, gradient @ design + 2 * penalties * weights

    *weights, offset = minimize(compute_penalized_loss, np.eye(len(penalties))[0], jac=True, method="L-BFGS-B").x
    hidden_unit = {"inner": np.r_[0, weights[1:]][:, None] / LINEAR_RANGE, "biases": [0], "outer": [LINEAR_RANGE]}
    return Network.of({"features": names, "slope": weights[0], "offset": offset - means @ weights, **hidden_unit})


def fit_signal(kind, lists, word_weights, shipped):
    """Maximize the right candidates' fraction of the odds, or that of "none of these" for a word that has none."""
    rows, fixed_log_odds = [], []
    for word_list in lists:
        log_odds = logit(np.clip(word_list.coverage, *COVERAGE_RANGE)) + compute_log_prior(word_list.choices)
        for signal, features in word_list.by_signal():
            columns = np.nan_to_num(features.astype(float)).reshape(-1, features.shape[2]).T
            columns = dict(zip(signal["features"], columns, strict=True))
            if signal["kind"] == kind:
                rows.append(np.column_stack([columns[name] for name in SIGNAL_FEATURES[kind]]))
            else:
                log_odds = log_odds + shipped[signal["kind"]](columns)
        fixed_log_odds.append(log_odds)
    fixed_log_odds = np.concatenate(fixed_log_odds)
    is_filled = np.concatenate([word_list.targets >= 0 for word_list in lists])
    is_right = np.concatenate([word_list.right for word_list in lists])

    def compute_loss(log_odds):
        log_odds = (log_odds + fixed_log_odds).reshape(is_filled.shape)
        odds = np.exp(log_odds.clip(-200, 200)) * is_filled
        right_odds = np.where(is_right.any(axis=1), (odds * is_right).sum(axis=1), 1)
        gradient = ranking_gradient(log_odds, is_filled, is_right) * len(log_odds) * word_weights[:, None]
        return word_weights @ (np.log1p(odds.sum(axis=1)) - np.log(right_odds)), gradient.ravel()

    return fit_linear_network(SIGNAL_FEATURES[kind], np.concatenate(rows), compute_loss)


def fit_confidence(names, lists, word_weights, networks):
    """Minimize the cross-entropy of each word's first answer, which is the best by the first of `names`."""
    rows, is_right = [], []
    for word_list in lists:
        features, is_filled = word_list.confidence_features(networks), word_list.targets >= 0
        values = np.full((*is_filled.shape, len(names)), -np.inf)
        values[is_filled] = np.column_stack([features[name] for name in names])
        first_answers = np.arange(len(values)), values[:, :, 0].argmax(axis=1)
        rows.append(values[first_answers])
        is_right.append(word_list.right[first_answers])
    is_right = np.concatenate(is_right)

    def compute_loss(log_odds):
        losses = np.logaddexp(0, log_odds) - is_right * log_odds
        return word_weights @ losses, word_weights * (expit(log_odds) - is_right)

    return fit_linear_network(names, np.concatenate(rows), compute_loss)


def fit_networks(kind, lists, origins, shipped):
    """Return the network of `kind` and that of its confidence. Every family of images has the same total weight."""
    families = np.concatenate([[origins.family(word_list.task)] * len(word_list.targets) for word_list in lists])
    _, family_ids, word_counts = np.unique(families, return_inverse=True, return_counts=True)
    word_weights = FAMILY_WEIGHT / word_counts[family_ids]
    networks = {kind: fit_signal(kind, lists, word_weights, shipped)}
    return networks | {CONFIDENCE: fit_confidence(CONFIDENCE_FEATURES[kind], lists, word_weights, shipped | networks)}


def fit(arguments):
    """Fit the networks of runs with and without a list."""
    origins, shipped, all_lists = Origins(), read_networks(SHIPPED), read_lists([arguments.cache])
    print(*HEADER, sep="\t")
    for kind, confidence_name in CONFIDENCE_NETWORKS.items():
        lists, left_out = [], []
        for word_list in all_lists:
            if any(signal["kind"] == kind for signal in word_list.signals):
                (left_out if origins.family(word_list.task) in arguments.leave_out else lists).append(word_list)
        networks = fit_networks(kind, lists, origins, shipped)
        for row in rows_of_figures(left_out or lists, shipped | networks, True):
            print(*row, sep="\t", flush=True)
        if not arguments.leave_out:
            write_networks(SHIPPED, networks, lists, origins, {CONFIDENCE: confidence_name})


def fit_prior(arguments):
    """Fit the scale, the hub weight and the concepts' priors to GCompris's English words, by maximum likelihood."""
    images, words = read_gcompris(arguments.sources)
    inventory, features = load_inventory(), unit_rows(images.features[images.members])
    cosines = 100 * features @ load_shipped_concept_features().T  # scaled, so that every weight is about 1
    hubs = cosines.mean(axis=0) - cosines.mean()
    shortlists = np.argpartition(hubs / 2 - cosines - inventory.traits["frequency"] / 2, PRIOR_SHORTLIST_SIZE, axis=1)
    shortlists = shortlists[:, :PRIOR_SHORTLIST_SIZE]
    is_right = np.array(
        [np.isin(row, find_concepts(words["en"][key])) for row, key in zip(shortlists, images.words, strict=True)]
    )
    columns = [
        np.take_along_axis(cosines, shortlists, 1),
        *(trait[shortlists] for trait in (hubs, *inventory.traits.values())),
    ]
    design, is_right = np.stack(columns, axis=2)[is_right.any(axis=1)].astype(float), is_right[is_right.any(axis=1)]

    def compute_loss(weights):
        """The penalty keeps a trait that no right answer has, such as being an adverb, from an infinite weight."""
        probabilities = softmax(design @ weights, axis=1)
        likelihoods = (probabilities * is_right).sum(axis=1, keepdims=True)
        gradient = np.einsum("ij,ijk->k", probabilities - probabilities * is_right / likelihoods, design)
        return weights @ weights / 2 - np.log(likelihoods).sum(), gradient + weights

    scale, hub, *weights = (
        minimize(compute_loss, np.eye(len(columns))[0], jac=True, method="L-BFGS-B").x.round(3).tolist()
    )
    constants = {
        "scale": round(100 * scale, 1),
        "hub weight": round(-hub / scale, 3),
        "trait weights": dict(zip(inventory.traits, weights, strict=True)),
        "mean image": features.mean(axis=0).astype(float).round(4).tolist(),
    }
    PRIOR_FILE.write_text(json.dumps(constants) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands, verbs = parser.add_subparsers(required=True), {}
    for name, run in {"prior": fit_prior, "gather": gather, "fit": fit}.items():
        verbs[name] = commands.add_parser(name, help=run.__doc__)
        verbs[name].set_defaults(run=run)
    for name, argument in (("prior", "sources"), ("gather", "sources"), ("gather", "cache"), ("fit", "cache")):
        verbs[name].add_argument(argument, type=Path)
    verbs["gather"].add_argument("tasks", type=Path, nargs="*")
    verbs["fit"].add_argument("--leave-out", nargs="+", default=(), metavar="FAMILY")
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
