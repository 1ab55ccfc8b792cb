"""Which word stands for a cluster of forms in a dictionary. With examples to learn from, the text need not have it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from pictolex.core.arrays import Floats, Indices, compute_offsets, expit, ranges, rank_within_groups
from pictolex.core.sorting import renumber
from pictolex.morphology.clustering import Forms, Scorer
from pictolex.morphology.edit_rules import MIN_PROBABILITY, EditRuleModel, Examples, MarkRestorer, Proposals
from pictolex.morphology.letters import Letters, strip_marks
from pictolex.morphology.paradigms import score_inflections
from pictolex.morphology.tables import build_membership
from pictolex.morphology.tagger import tag_clusters
from pictolex.morphology.translations import Meanings

MAX_VOTERS = 10  # the most frequent forms of a cluster, which propose its lemma
MAX_VOTER_COUNT = 16  # occurrences, beyond which a form weighs no more in a paradigm
MIN_INFLECTION_SCORE = -14  # so that one form in the wrong cluster cannot decide its lemma
MAX_UNATTESTED_CANDIDATES = 6
MIN_INVARIANT_COUNT = 5
MIN_PRESENCE = 0.15  # of another entry's translations in a cluster's lines, for the two to mean the same
MIN_EXAMPLE_LEMMAS = 3  # fewer do not show how the language cites its words
MAX_SELF_TRAINING_LEMMAS = 1000  # with more examples than this, the clusters' own lemmas add nothing
MIN_SELF_TRAINING_PROBABILITY = 0.6
MIN_UNATTESTED_PROBABILITY = 0.25  # below it a form of the text is cited, which is at least a real word


class Citations(NamedTuple):
    lemmas: dict[int, str]  # by cluster
    probabilities: Floats  # by cluster, that its lemma is the right one; 1 if no example shows what is right


class LemmaSelector:
    """Chooses among the forms of each cluster and the words that the edit rules derive from them."""

    def __init__(
        self, forms: Forms, cluster_ids: Indices, settled: Mapping[int, str], may_invent: bool, score: Scorer
    ) -> None:
        """`settled` has the lemmas of the clusters that need none. Unless `may_invent`, each is a word of the text."""
        self._forms, self._ids, self._may_invent, self._score = forms, cluster_ids, may_invent, score
        translations, self._sizes = forms.translations.sum_rows(build_membership(cluster_ids)), np.bincount(cluster_ids)
        self._counts, self._meanings = translations.counts, Meanings(translations)
        tags = tag_clusters(forms.translations.tag_counts, forms.affix_scores, cluster_ids)
        self._classes, self._class_certainties = tags.argmax(axis=1), tags.max(axis=1)
        self._is_name = 2 * np.bincount(cluster_ids, forms.is_name) > self._sizes
        is_open = ~np.isin(np.arange(len(self._sizes)), list(settled))
        order = np.argsort(cluster_ids, kind="stable")
        self._voters = order[(rank_within_groups(cluster_ids[order]) < MAX_VOTERS) & is_open[cluster_ids[order]]]
        attested = np.flatnonzero(forms.translations.counts > 0)
        table = pl.DataFrame({"lemma": forms.letters.words, "cluster": cluster_ids}).with_row_index("form")[attested]
        self._members = table.filter(is_open[cluster_ids[attested]]).unique(["cluster", "lemma"], keep="first")
        self._vocabulary = table.unique("lemma", keep="first").select("lemma", other_form="form")
        self._settled_clusters = dict(zip(strip_marks(list(settled.values())), settled, strict=False))

    def select_lemmas(self, examples: Examples) -> Citations:
        lemma_count = len(set(examples.lemmas))
        if lemma_count < MIN_EXAMPLE_LEMMAS:
            empty = Examples(examples.forms[:0], [], examples.weights[:0])
            return self._spell_lemmas(self._choose_candidates([], empty).with_columns(probability=1.0), empty)
        chosen = self._choose_candidates([examples], examples)
        if lemma_count < MAX_SELF_TRAINING_LEMMAS:
            # The surest clusters become examples. Each half learns from the other, so none is evidence for itself.
            sure = chosen.filter(pl.col("probability") > MIN_SELF_TRAINING_PROBABILITY)
            voters = pl.DataFrame({"voter": self._voters, "cluster": self._ids[self._voters]})
            voters = voters.join(sure, "cluster", maintain_order="left").filter(pl.len().over("cluster") > 1)
            folds = [
                Examples(
                    np.r_[examples.forms, added["voter"]],
                    examples.lemmas + added["lemma"].to_list(),
                    np.r_[examples.weights, added["probability"] / 2],
                )
                for added in (voters.filter(pl.col("cluster") % 2 != half) for half in (0, 1))
            ]
            chosen = self._choose_candidates(folds, examples)
        return self._spell_lemmas(chosen, examples)

    def _choose_candidates(self, folds: list[Examples], examples: Examples) -> pl.DataFrame:
        """Return the best candidate of each open cluster, with its probability.

        Cluster `i` learns from `folds[i % len(folds)]`, which has the given `examples` and may have guessed ones.
        """
        proposals = [
            EditRuleModel(self._forms.letters, self._classes[self._ids], fold).propose_lemmas(
                self._voters[self._ids[self._voters] % len(folds) == index]
            )
            for index, fold in enumerate(folds)
        ] or [Proposals(self._voters[:0], [], np.empty(0, np.float32))]
        schema = {"cluster": pl.Int64, "lemma": pl.String, "vote": pl.Float32}
        votes = pl.concat(pl.DataFrame([self._ids[forms], *columns], schema) for forms, *columns in proposals)
        table = (
            votes.group_by("cluster", "lemma")
            .agg(
                pl.col("vote").sum(),
                best_vote=pl.col("vote").max(),
                voters=pl.len(),
                agreement=(pl.col("vote") / MIN_PROBABILITY).log().sum(),
            )
            .join(self._members, ["cluster", "lemma"], "full", coalesce=True)
            .join(self._vocabulary, "lemma", "left")
            .with_columns(pl.col("vote", "best_vote", "voters", "agreement").fill_null(0))
            .with_columns(pl.col("form", "other_form").cast(pl.Int64).fill_null(-1))
            .sort("cluster", "lemma")
        )
        # A lexeme with an irregular stem is often split, and then its other clusters propose the same lemma.
        own = table["vote"] / np.minimum(self._sizes, MAX_VOTERS)[table["cluster"]] ** 0.5
        table = table.with_columns(own=own, translation=self._meanings.best[table["cluster"]])
        table = table.with_columns(
            outside_vote=pl.col("own").sum().over("lemma") - pl.col("own"),
            synonym_vote=pl.col("own").sum().over("lemma", "translation") - pl.col("own"),
        ).sort("cluster", -pl.col("vote") * (1 + pl.col("synonym_vote")), maintain_order=True)
        clusters, others = table["cluster"].to_numpy(), table["other_form"].to_numpy()
        is_allowed = ~self._is_name[clusters] & (self._may_invent | (others >= 0))
        settled = np.array([self._settled_clusters.get(lemma, -1) for lemma in table["lemma"]], np.int64)
        lemma_clusters = np.where((settled < 0) & (others >= 0), self._ids[others], settled)
        is_foreign = (lemma_clusters >= 0) & (lemma_clusters != clusters)
        presence = np.zeros(len(table), np.float32)
        presence[is_foreign] = self._meanings.compare_rows(clusters[is_foreign], lemma_clusters[is_foreign])[
            "presence in rare"
        ]
        table = table.with_columns(presence=presence)
        # Taking a settled lemma joins its entry, which needs its meaning: Swahili kila (every) is not hila (deceit).
        # And a frequent word that hardly inflects is no form of any other word with another meaning.
        is_invariant = (self._sizes[clusters] <= 2) & (self._counts[clusters] >= MIN_INVARIANT_COUNT)
        is_allowed &= ~(is_foreign & (presence < MIN_PRESENCE) & ((settled >= 0) | is_invariant))
        is_allowed &= rank_within_groups(clusters) < MAX_UNATTESTED_CANDIDATES
        table = table.filter(is_allowed | (table["form"].to_numpy() >= 0))
        if table.is_empty():
            return table.with_columns(probability=1.0)
        clusters, features = table["cluster"].to_numpy(), self._describe_candidates(table, examples)
        features |= self._describe_paradigms(table, folds)
        probabilities = expit(self._score("citation", features, (clusters, table["lemma"])))
        probabilities /= np.bincount(clusters, probabilities).clip(1)[clusters]
        is_risky = (table["form"].to_numpy() < 0) & (probabilities < MIN_UNATTESTED_PROBABILITY)
        order = np.lexsort((-probabilities, is_risky, clusters))
        return table.with_columns(probability=probabilities)[order[rank_within_groups(clusters[order]) == 0]]

    def _describe_candidates(self, table: pl.DataFrame, examples: Examples) -> dict[str, Floats]:
        clusters, forms, others, votes, best_votes, voters = (
            table[name].to_numpy() for name in ("cluster", "form", "other_form", "vote", "best_vote", "voters")
        )
        translations, letters = self._forms.translations, Letters(table["lemma"].to_list())
        voter_counts, classes = np.minimum(self._sizes[clusters], MAX_VOTERS), self._classes[clusters]
        is_member, is_elsewhere = forms >= 0, (forms < 0) & (others >= 0)
        shortest, top_votes = np.full(len(self._sizes), 1000), np.zeros(len(self._sizes))
        np.minimum.at(shortest, self._ids, self._forms.letters.lengths)
        first_forms = np.unique(self._ids, return_index=True)[1]
        np.maximum.at(top_votes, clusters, votes)
        # Where a part of speech is cited as a bare stem, it is no argument against a lemma that the text lacks it.
        known = pl.DataFrame(
            {"lemma": strip_marks(examples.lemmas), "class": self._classes[self._ids[examples.forms]]},
            {"lemma": pl.String, "class": pl.Int64},
        )
        known = known.unique("lemma", keep="first", maintain_order=True)
        known_classes, is_attested = (
            known["class"].to_numpy(),
            known["lemma"].is_in(self._vocabulary["lemma"].implode()).to_numpy(),
        )
        class_count = self._classes.max() + 1
        attested_rates = (np.bincount(known_classes, is_attested, class_count) + 1) / (
            np.bincount(known_classes, minlength=class_count) + 2
        )
        weights = np.sqrt(translations.counts[examples.forms])
        is_cited = np.equal(
            np.array(self._forms.letters.words, object)[examples.forms], np.array(strip_marks(examples.lemmas), object)
        )
        example_classes = self._classes[self._ids[examples.forms]]
        lemma_fractions = (np.bincount(example_classes, weights * is_cited, class_count) + 0.5) / (
            np.bincount(example_classes, weights, class_count) + 2
        )
        uninflected = translations.uninflected_counts / (translations.links.sum(axis=1) + 0.5)
        return {
            "log vote": np.log(votes / voter_counts + 0.01),
            "vote margin": np.log((votes + 0.02) / (top_votes[clusters] + 0.02)),
            "best vote": best_votes,
            "outside vote": np.log(table["outside_vote"].to_numpy().clip(0) + 0.05),
            "synonym vote": np.log(table["synonym_vote"].to_numpy().clip(0) + 0.05),
            "is a known lemma": table["lemma"].is_in(known["lemma"].implode()).to_numpy(),
            "expected occurrences": ~is_member * np.log1p(self._counts[clusters] * lemma_fractions[classes]),
            "example fraction": np.log(lemma_fractions[classes]) * np.where(is_member, 0.5, -0.5),
            "agreement": table["agreement"].to_numpy() / voter_counts,
            "is the first form": forms == first_forms[clusters],
            "voter fraction": voters / voter_counts,
            "is a form": is_member,
            "log fraction of count": is_member
            * np.log((translations.counts[forms] + 0.1) / (self._counts[clusters] + 0.1)),
            "translated by lemmas": is_member * (uninflected[forms] - 0.5),
            "marked ending typicality": is_member * self._score_marked_endings(examples)[forms],
            "is another word": is_elsewhere,
            "presence of its translation": table["presence"].to_numpy(),
            "extra letters": np.arcsinh(letters.lengths - shortest[clusters]),
            "log length": np.log(letters.lengths),
            "log count": np.log(self._counts[clusters] + 0.5),
            "log forms": np.log(self._sizes[clusters]),
            "attested rate": np.where(is_member, 1, -1) * (attested_rates[classes] - 0.5),
            "log examples": np.full(len(table), np.log1p(len(known)) / 2),
            "class certainty": self._class_certainties[clusters],
            "is a noun": classes == 0,
            "is a verb": classes == 1,
        } | self._describe_shapes(letters, classes, Letters(known["lemma"].to_list()), known_classes)

    def _score_marked_endings(self, examples: Examples) -> Floats:
        """Return for each form the log ratio of its last two letters, with their marks, in lemmas and in all forms."""
        words, lemmas = self._forms.words, set(examples.lemmas)
        endings = np.unique([word[-2:] for word in (*words, *lemmas)], return_inverse=True)[1]
        observed, expected = (
            np.bincount(part, minlength=len(endings)) for part in np.split(endings, [len(words)])[::-1]
        )
        return np.log((observed + 0.5) / (expected * len(lemmas) / len(words) + 0.5))[endings[: len(words)]]

    def _describe_paradigms(self, table: pl.DataFrame, folds: list[Examples]) -> dict[str, Floats]:
        """Return how well each candidate explains its cluster's forms, beside the cluster's other candidates."""
        clusters = table["cluster"].to_numpy()
        voter_counts = np.bincount(self._ids[self._voters], minlength=len(self._sizes))
        candidates = np.repeat(np.arange(len(table)), voter_counts[clusters])
        voters = self._voters[ranges(compute_offsets(voter_counts)[clusters], voter_counts[clusters])]
        scores = np.zeros(len(voters))
        for index, fold in enumerate(folds):
            rows = np.flatnonzero(clusters[candidates] % len(folds) == index)
            lemmas = table["lemma"].gather(candidates[rows]).to_list()
            scores[rows] = score_inflections(
                self._forms.letters.words, self._classes[self._ids], fold, voters[rows], lemmas
            )
        # A frequent form is more surely in the right cluster, and its edit should be a common one.
        weights = np.sqrt(self._forms.translations.counts[voters].clip(1, MAX_VOTER_COUNT))
        totals = np.bincount(candidates, weights * scores.clip(MIN_INFLECTION_SCORE))
        best, weight_sums = np.full(len(self._sizes), -np.inf), np.bincount(candidates, weights)
        np.maximum.at(best, clusters, totals)
        return {
            "paradigm fit": totals / weight_sums / 3,
            "paradigm margin": np.arcsinh(totals - best[clusters]),
            "mean paradigm margin": (totals - best[clusters]) / weight_sums / 2,
        }

    def _describe_shapes(
        self, candidates: Letters, classes: Indices, known: Letters, known_classes: Indices
    ) -> dict[str, Floats]:
        """Return the log ratio of the frequency of each candidate's ends among known lemmas and among all forms."""
        features, form_classes = {}, self._classes[self._ids]
        groups = (candidates, classes), (known, known_classes), (self._forms.letters, form_classes)
        rates = (
            np.bincount(known_classes, minlength=self._classes.max() + 1)[classes] / np.bincount(form_classes)[classes]
        )
        for name, hash_end, length in (
            ("suffix", Letters.hash_suffixes, 1),
            ("suffix", Letters.hash_suffixes, 2),
            ("suffix", Letters.hash_suffixes, 3),
            ("suffix", Letters.hash_suffixes, 4),
            ("prefix", Letters.hash_prefixes, 2),
        ):
            ids = renumber(
                np.concatenate(
                    [hash_end(words, length) * np.uint64(64) + tags.astype(np.uint64) for words, tags in groups]
                )
            )
            candidate_ids, known_ids, form_ids = np.split(ids, np.cumsum([len(classes), len(known_classes)]))
            observed, expected = (
                np.bincount(group, minlength=len(ids))[candidate_ids] for group in (known_ids, form_ids)
            )
            features[f"{name} {length} typicality"] = np.log((observed + 0.5) / (rates * expected + 0.5))
        return features

    def _spell_lemmas(self, chosen: pl.DataFrame, examples: Examples) -> Citations:
        words, probabilities = self._forms.words, np.ones(len(self._sizes), np.float32)
        probabilities[chosen["cluster"].to_numpy()] = chosen["probability"].to_numpy()
        rows = chosen.select("cluster", "form", "other_form").iter_rows()
        lemmas = {cluster: words[form if form >= 0 else other] for cluster, form, other in rows}
        derived = chosen.filter(pl.col("form") < 0)
        if self._may_invent and len(derived):
            members = defaultdict(list)
            for form, cluster in zip(self._voters.tolist(), self._ids[self._voters].tolist(), strict=True):
                members[cluster].append(words[form])
            pairs = [(words[form], lemma) for form, lemma in zip(examples.forms.tolist(), examples.lemmas, strict=True)]
            groups = [members[cluster][:3] for cluster in derived["cluster"]]
            spellings = MarkRestorer(pairs).restore_marks(derived["lemma"].to_list(), groups)
            for cluster, spelling in zip(derived["cluster"], spellings, strict=True):
                lemmas[cluster] = spelling or members[cluster][0]
        return Citations(lemmas, probabilities)
