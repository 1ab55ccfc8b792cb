"""How much the first hour of a review corrects in each order, and how many proposed duplicates are real.

    python benchmarks/review_order.py RUN TASK

RUN was induced from the text of TASK, a directory with `lemmas.tsv` (form, lemma, part of speech) and `gold.tsv`
(lemma, gloss). Only nouns, verbs, adjectives and adverbs that have gold glosses are judged, by the entry's first form.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from pictolex.core.folding import fold_word
from pictolex.runs.duplicates import find_duplicates
from pictolex.runs.listing import list_entry_ids
from pictolex.runs.store import open_run

ENTRIES_PER_HOUR = 600
JUDGED_TAGS = "NOUN", "VERB", "ADJ", "ADV"


def read_rows(path):
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()]


def report_orders(run, entries, analyses, glosses):
    errors = {}  # the number of mistranslated occurrences, by judged entry id
    for entry_id, (lemma, tag) in analyses.items():
        if tag in JUDGED_TAGS and glosses[lemma]:
            is_wrong = fold_word(entries[entry_id].candidates[0].target) not in glosses[lemma]
            errors[entry_id] = is_wrong * entries[entry_id].headword.count
    for order in ("list", "doubtful", "impact"):
        reviewed = [errors[key] for key in list_entry_ids(run, order=order) if key in errors][:ENTRIES_PER_HOUR]
        fraction = sum(reviewed) / sum(errors.values())
        print(f"{order}: corrects {sum(map(bool, reviewed))} entries, with {fraction:.0%} of the wrong occurrences")


def report_duplicates(run, entries, analyses):
    pairs = {frozenset((key, other)) for key in analyses for other in find_duplicates(run, entries[key])}
    labels = [len({analyses[key][0] for key in pair}) == 1 for pair in pairs if pair <= analyses.keys()]
    surplus_count = len(analyses) - len({lemma for lemma, _ in analyses.values()})
    print(f"{sum(labels)} of {len(labels)} proposed pairs share a lemma; {surplus_count} entries repeat a lemma")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("task", type=Path)
    arguments = parser.parse_args()
    by_form = {fold_word(row[0]): row[1:3] for row in reversed(read_rows(arguments.task / "lemmas.tsv"))}
    gold_glosses = defaultdict(set)
    for gold_lemma, gloss, *_ in read_rows(arguments.task / "gold.tsv"):
        gold_glosses[gold_lemma].add(fold_word(gloss))
    with open_run(arguments.run) as opened:
        by_id = {entry.id: entry for entry in opened.iter_entries(limit=1) if entry.candidates}
        first_forms = {key: fold_word((*entry.headword.forms, entry.word)[0]) for key, entry in by_id.items()}
        by_entry = {key: by_form[form] for key, form in first_forms.items() if form in by_form}
        report_orders(opened, by_id, by_entry, gold_glosses)
        report_duplicates(opened, by_id, by_entry)
