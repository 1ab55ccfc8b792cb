"""Fit the weights in src/pictolex/morphology/weights.

    cd scripts && python -m fit_morphology DATA [--stages clusters citation entry english] [--hold-out CODE...]

DATA has clones of christos-c/bible-corpus, biblenerd/Zefania-XML-Preservation, mikeizbicki/wiktionary_bli and
UniversalDependencies/UD_English-EWT. The English stage also reads WordNet 3.0. With --hold-out, those languages are
left out of the fit and then scored, and nothing is saved. A whole fit takes about ten minutes of one core.
"""

import argparse
import json
import random
from pathlib import Path
from unittest.mock import patch

import numpy as np
from fitting.learning import Learner, descend

import pictolex
from fit_morphology.english import fit_english_tagger, write_irregular_forms, write_synsets
from fit_morphology.tasks import Task, list_specifications
from pictolex.core.arrays import expit
from pictolex.morphology.citation import LemmaSelector
from pictolex.morphology.edit_rules import Examples
from pictolex.morphology.headwords import load_networks, predict_log_odds
from pictolex.morphology.lemmatizer import cluster_problem, collect_examples
from pictolex.morphology.letters import strip_marks

WEIGHTS = Path(pictolex.__file__).parent / "morphology" / "weights"
HIDDEN_SIZES = {"form pair": 32, "merge": 32, "citation": 16, "entry": 16}
MAX_ROWS = {
    "form pair": 20_000,
    "merge": 5000,
    "citation": 15_000,
    "entry": 6000,
}  # of one call, so no language dominates
# Wiktionary lacks many right glosses. A word that recurs has its usual translation as a further one, but of the right
# entries for a word that occurs once, only this fraction are taken to be labeled right. It was 0.5 to 0.6 in 135
# model-labelled Czech, German and Latin entries, and a higher value errs toward low confidence.
SINGLETON_LABEL_RATE = 0.8
STEPS, BATCH_SIZE = 4000, 512


class Samples:
    """The labeled rows of one network."""

    def __init__(self, name):
        self._name, self._rng, self._parts = name, np.random.default_rng(0), []

    def add(self, features, is_known, labels, weights=None):
        """With `weights`, the rows are drawn in proportion to them."""
        rows = self._rng.permutation(np.flatnonzero(is_known))
        if weights is not None and len(rows):
            rows = self._rng.choice(rows, len(rows), p=np.float64(weights[rows]) / np.float64(weights[rows]).sum())
        rows = rows[: MAX_ROWS[self._name]]
        self._names = list(features)
        self._parts.append(np.array([values[rows] for values in (*features.values(), labels)], np.float32).T)

    def fit_network(self):
        """Fit the network, and put it in place of the loaded one.

        A label is 1 with the network's probability times the row's label rate (Elkan and Noto 2008).
        """
        table = np.concatenate(self._parts)
        rates = np.ones(len(table), np.float32)
        if self._name == "entry":
            rates[table[:, self._names.index("seen once")] > 0] = SINGLETON_LABEL_RATE
        learner = Learner(self._name, self._names, table[:, :-1], 1.0, hidden_size=HIDDEN_SIZES[self._name])
        learner.parameters["inner"] *= 0.4  # with this many features, larger initial weights saturate the units

        def compute_gradients():
            rows = self._rng.integers(len(table), size=BATCH_SIZE)
            log_odds, backward = learner.forward(table[rows, :-1])
            truths = expit(log_odds)
            expected_labels = rates[rows] * truths
            damping = np.where(rates[rows] < 1, (1 - truths) / (1 - expected_labels).clip(1e-6), 1)
            yield self._name, backward((expected_labels - table[rows, -1]) * damping / BATCH_SIZE)

        descend({self._name: learner}, compute_gradients, STEPS)
        load_networks()[self._name] = learner.network()
        print(f"{self._name}: {len(table):,} rows, {table[:, -1].mean():.0%} positive", flush=True)


def fit_clusters(tasks):
    """Each pass learns from the clusters that the networks so far lead to, mistakes included (Ross et al. 2011)."""
    fitted, samples = set(), {name: Samples(name) for name in ("form pair", "merge")}
    for name, step in (("form pair", 1), ("merge", 3), ("merge", 1)):
        for task in tasks[::step]:

            def score(network_name, features, row_keys, name=name, task=task):
                ids, first, second = row_keys
                if network_name == name:
                    one, other = task.get_cluster_lemmas(ids)[ids[[first, second]]]
                    # Most pairs have a form that occurs once, but a wrong merge of frequent ones costs whole entries.
                    weights = np.exp(features["log count of rare"].clip(0, 3) / 2) if name == "merge" else None
                    samples[name].add(features, (one != "") & (other != ""), one == other, weights)
                if network_name in fitted:
                    return predict_log_odds(network_name, features)
                return features.get("best pair", np.full(len(first), -9, np.float32))

            cluster_problem(task.problem, score)
        samples[name].fit_network()
        fitted.add(name)


def fit_citation(tasks):
    """Each task is cited with all its examples, with a few, and with none."""
    samples, clusters = (
        Samples("citation"),
        {task: cluster_problem(task.problem).ids for task in tasks if task.given != "nothing"},
    )
    for is_fitted in (False, True):
        for index, (task, ids) in enumerate(list(clusters.items())[:: 1 if is_fitted else 3]):
            expected = np.array(strip_marks(task.get_cluster_lemmas(ids).tolist()), object)

            def score(name, features, row_keys, expected=expected, is_fitted=is_fitted):
                lemmas = expected[row_keys[0]]
                samples.add(features, lemmas != "", lemmas == row_keys[1].to_numpy())
                return predict_log_odds(name, features) if is_fitted else features["log vote"] + 1

            anchors, examples = collect_examples(task.problem, ids)
            selector = LemmaSelector(task.problem.forms, ids, anchors, True, score)
            lemmas = sorted(set(examples.lemmas))
            for lemma_count in (None, (0, 8, 0, 40)[index % 4]):
                kept = set(random.Random(index).sample(lemmas, len(lemmas))[:lemma_count])
                rows = [row for row, lemma in enumerate(examples.lemmas) if lemma in kept]
                selector.select_lemmas(
                    Examples(examples.forms[rows], [examples.lemmas[row] for row in rows], examples.weights[rows])
                )
        samples.fit_network()


def fit_entry(tasks):
    samples = Samples("entry")
    for task in tasks:

        def score(name, features, row_keys, task=task):
            lexicon, candidates, lemmas = row_keys
            source, words = lemmas.headwords[0], [lexicon.sources[entry] for entry in lexicon.group_ids[candidates]]
            rows, first_forms = (
                lemmas.corpora.whole[0].words.rows(words),
                np.unique(source.word_ids, return_index=True)[1],
            )
            order, labels = np.argsort(rows), np.empty(len(rows), int)  # the more frequent of two duplicates is right
            labels[order] = task.judge_entries(
                (
                    words[index],
                    source.forms[first_forms[rows[index]]],
                    lexicon.targets[lexicon.choices[candidates[index]]],
                )
                for index in order
            )
            samples.add(features, labels >= 0, labels)
            return features["ranker"]

        with patch("pictolex.pipeline.headwords.predict_log_odds", score):
            pictolex.induce(**task.options)
    samples.fit_network()


def evaluate(task):
    """Print the figures of the entries at confidence 0.5 or more."""
    lexicon = pictolex.induce(**task.options)
    entries = [
        (headword, lexicon[headword.text][0])
        for headword in lexicon.headwords
        if lexicon[headword.text] and headword.forms
    ]
    entries.sort(key=lambda entry: -entry[1].confidence)
    labels = task.judge_entries((headword.text, headword.forms[0], first.target) for headword, first in entries)
    tags = [
        (first.part_of_speech, task.tags.get(task.lemmas.get(headword.forms[0].lower()))) for headword, first in entries
    ]
    tag_matches = [
        tag in expected for (tag, expected), label in zip(tags, labels, strict=True) if label == 1 and expected
    ]
    confidences, labels = np.array([first.confidence for _, first in entries])[labels >= 0], labels[labels >= 0]
    printed, errors = labels[confidences >= 0.5], np.bincount((confidences * 9.999).astype(int), confidences - labels)
    f1 = 2 * printed.sum() / (len(printed) + len(task.glosses) - len(task.seed))
    figures = {
        "F1": f1,
        "precision": printed.mean(),
        "ECE": abs(errors).sum() / len(labels),
        "tags": np.mean(tag_matches),
    }
    print(f"{task.name}:", ", ".join(f"{name} {100 * value:.1f}" for name, value in figures.items()), flush=True)


def save_networks(path):
    networks = {
        name: {
            field: value if field == "features" else np.float64(value).round(4).tolist()
            for field, value in network._asdict().items()
        }
        for name, network in load_networks().items()
    }
    path.write_text(json.dumps(networks, separators=(",", ":")) + "\n")


def main():
    stages = {"clusters": fit_clusters, "citation": fit_citation, "entry": fit_entry}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stages", nargs="*", choices=["english", *stages], default=list(stages))
    parser.add_argument("--hold-out", nargs="*", default=[], metavar="CODE")
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    arguments = parser.parse_args()
    if "english" in arguments.stages:
        fit_english_tagger(arguments.data / "UD_English-EWT", arguments.wordnet, WEIGHTS / "english_tagger.npz")
        write_synsets(arguments.wordnet, WEIGHTS / "english_synsets.tsv.xz")
        write_irregular_forms(arguments.wordnet, WEIGHTS / "english_irregular_forms.tsv")
    tasks = [Task(arguments.data, specification) for specification in list_specifications()]
    for name, fit in stages.items():
        if name in arguments.stages:
            fit([task for task in tasks if task.code not in arguments.hold_out])
    for task in tasks:
        if task.code in arguments.hold_out:
            evaluate(task)
    if not arguments.hold_out:
        save_networks(WEIGHTS / "networks.json")


if __name__ == "__main__":
    main()
