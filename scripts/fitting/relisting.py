"""Situations that need no new run: other lists of the same words, and words whose evidence is hidden or mixed up."""

from contextlib import contextmanager

import numpy as np

from scripts.fitting.lists import OWN

MOST_OWN_WORDS, SAMPLE = 2000, 250
TEACHING_PROPOSALS = 6
OWN_WEIGHT, WEIGHT = 2.0, 0.1  # of the task's own lists, and of each other list
# Closed lists: how many words, the share of them that have an answer, and how many targets.
CLOSED_LISTS = ((250, 1, 250), (250, 0.6, 400), (250, 0.2, 250), (150, 0, 400), (40, 0.8, 40), (30, 0.1, 100))
SHORT_LISTS = ((5, 1, 5), (5, 0, 5), (5, 0.6, 20), (2, 0.5, 2)) * 2
MIXED_UP_SHARES = (0.3, 0.8)


def own_list(run, is_partial, situation=OWN, weight=OWN_WEIGHT):
    """The asked words and their list.

    A partial gold, such as a general dictionary, lacks many words and senses. It judges only the words for which one
    of its answers is proposed.
    """
    if not is_partial:
        return run.sources[:MOST_OWN_WORDS], run.take(situation, weight, run.sources[:MOST_OWN_WORDS], run.targets)
    spelt = run.everyone
    asked = np.array([word for word in run.sources if run.gold.of_word(spelt[0][word])][:MOST_OWN_WORDS], np.int64)
    proposed = run.ranker.build_table(asked, run.targets, TEACHING_PROPOSALS).pairs.tolist()
    asked = np.unique([source for source, target in proposed if run.gold.is_right(spelt[0][source], spelt[1][target])])
    others = np.setdiff1d(run.sources, asked)
    unjudged = others[:: 1 + len(others) // MOST_OWN_WORDS * 2]
    return asked, run.take(situation, weight, asked, run.targets, unjudged=unjudged)


def relistings(run, asked, rng):
    def sample(words=asked, size=SAMPLE):
        return np.sort(rng.permutation(words)[:size])

    # As in a run that is given no list, or while sure pairs are sought: rare words and junk compete as well.
    rest = np.setdiff1d(np.arange(len(run.everyone[0])), np.append(asked, run.ranker.labels.accepted[:, 0]))
    yield run.take("open lists", 2 * WEIGHT, sample(), None, TEACHING_PROPOSALS, sample(rest, 2 * SAMPLE))
    for shapes, weight in ((CLOSED_LISTS, WEIGHT), (SHORT_LISTS, WEIGHT / 10)):
        for words, answered, targets in shapes:
            chosen = closed_lists({word: run.answers(word).tolist() for word in asked}, words, answered, targets, rng)
            if all(chosen):
                yield run.take(f"{words} words, {answered:.0%} answered", weight, *map(np.sort, chosen))
    with_evidence = [extractor for extractor in run.ranker.extractors if extractor.spec.kind != "spelling"]
    words = sample()
    with _changed_rows(with_evidence, words[::2], None):
        yield run.take("half by letters alone", WEIGHT, words, run.targets)
    yield from _mixed_up(run, sample(), rng)


def closed_lists(answers, words, answered, targets, rng):
    """Draw some words and some targets, such that the share `answered` of the words have one answer among them."""
    drawn = [word for word, found in answers.items() if found]
    drawn = [drawn[at] for at in rng.permutation(len(drawn))]
    words = min(words, round(len(drawn) / (2 - answered)))  # leaves words to take wrong targets from
    listed = {answers[word][rng.integers(len(answers[word]))]: None for word in drawn[: round(words * answered)]}
    right = {target for word in drawn[:words] for target in answers[word]}
    wrong = dict.fromkeys(answers[word][0] for word in drawn[words:] if answers[word][0] not in right)
    return drawn[:words], [*listed, *wrong][:targets] if answered < 1 or targets > words else list(listed)


def _mixed_up(run, words, rng):
    """Where one family of signals could cover for another, give some words another word's evidence."""
    ranker, components = run.ranker, run.ranker.extractors
    families = dict.fromkeys(
        extractor.family
        for extractor in components
        if not extractor.signal.is_inactive and extractor.observes(words).mean() > 0.3
    )
    signal_weights = ranker.signal_weights
    for family in families if len(families) > 1 else ():
        share = MIXED_UP_SHARES[rng.integers(len(MIXED_UP_SHARES))]
        members, misled = (
            np.array([extractor.family == family for extractor in components]),
            words[rng.random(len(words)) < share],
        )
        reliabilities = np.float32(np.where(members, 1 - share, 1))  # as its test would find
        ranker.signal_weights = signal_weights._replace(reliabilities=reliabilities)
        with _changed_rows([components[at] for at in np.flatnonzero(members)], misled, rng.permutation(misled)):
            yield run.take(f"{family} mixed up", WEIGHT, words, run.targets)
    ranker.signal_weights = signal_weights


@contextmanager
def _changed_rows(components, words, stand_ins):
    """For a while, the words have the evidence of their `stand_ins`, or none."""
    saved = [component.rows[0][words] for component in components]
    for component in components:
        component.rows[0][words] = -1 if stand_ins is None else component.rows[0][stand_ins]
    yield
    for component, rows in zip(components, saved, strict=True):
        component.rows[0][words] = rows
