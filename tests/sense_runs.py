"""A Spanish run with hand-written senses in English and Finnish, and a text in which its words occur."""

import io

import numpy as np
from PIL import Image
from saved_runs import entry, run_of

from pictolex.core.entries import Headword, group_homographs
from pictolex.core.vocabulary import Vocabulary
from pictolex.pipeline.entries import InducedLexicon
from pictolex.runs.listing import list_entry_ids
from pictolex.runs.predictions import replace_predictions
from pictolex.runs.senses import list_glosses
from pictolex.runs.store import is_run, open_run

SEGMENTS = [
    ("El banco cierra.", "The bank closes.", "Pankki sulkeutuu."),
    ("Un banco de madera.", "A wooden bench.", "Puinen penkki."),
    ("La bancarrota llegó.", "Bankruptcy came.", ""),
    ("BANCOS y perros.", "Banks and dogs.", "Pankit ja koirat."),
    ("El perro ladra.", "The dog barks.", "Koira haukkuu."),
    ("Dos perritos.", "Two little dogs.", "Kaksi koiraa."),
]
# Each candidate's language, target, confidence, sense id and example.
ENTRIES = {
    Headword("banco", count=20, forms=("banco", "bancos")): [
        ("", "bank", 0.9, 0, 0),
        ("", "bench", 0.7, 1, 1),
        ("", "seat", 0.6, 2, -1),
        ("", "the", 0.1, -1, -1),
        ("fi", "pankki", 0.8, 0, 0),
        ("fi", "penkki", 0.6, 1, 1),
    ],
    Headword("perro", count=9, forms=("perro", "perros")): [
        ("", "dog", 0.95, 0, 4),
        ("fi", "haukkua", 0.4, 0, 4),
        ("fi", "koira", 0.3, -1, 3),
    ],
    Headword("perrito", count=2, forms=("perritos",)): [("", "dog", 0.4, 0, 5), ("fi", "koira", 0.96, 0, 5)],
}


def create_sense_run(tags=("es", "en"), segments=SEGMENTS, is_new_text=True):
    """Create the run, or replace its predictions. `tags` may add "fi"."""
    if not is_run("run"):
        run_of({headword.text: {} for headword in ENTRIES})
    rows = [(index, *row) for index, group in enumerate(ENTRIES.values()) for row in group if row[0] in ("", *tags)]
    source_ids, languages, targets, confidences, sense_ids, lines = map(np.array, zip(*rows, strict=True))

    class LexiconWithSegments(InducedLexicon):
        def line(self, number):
            return segments[number][: len(tags)]

        def get_reference(self, line_index):
            return f"ref {line_index}"

    vocabulary, scores = Vocabulary(targets.tolist()), confidences.astype(np.float32)
    lexicon = LexiconWithSegments.of_pairs(
        Vocabulary(headword.text for headword in ENTRIES),
        vocabulary,
        np.column_stack([source_ids, vocabulary.rows(targets.tolist())]),
        *(scores, scores),
        headwords=list(ENTRIES),
        lines=np.array([[segments.index(SEGMENTS[line]) if line >= 0 else -1] for line in lines]),
        sense_ids=sense_ids,
        languages=languages,
        text=[segments],
    )
    with open_run("run") as run:
        run.set_metadata(has_list=False, languages=tags, given={"parallel": 1})
        replace_predictions(run, lexicon, run.read_decisions(), is_new_text)
    return "run"


def list_senses(word="banco"):
    """Return the glosses of each sense of each homograph."""
    with open_run("run") as run:
        homographs = group_homographs(list_glosses(run, run.find_entry(word)))
    return [[[gloss.target for gloss in sense.glosses] for sense in senses] for senses in homographs]


def list_words(**query):
    with open_run("run") as run:
        return [run.get_word(entry_id) for entry_id in list_entry_ids(run, **query)]


def create_png(color):
    Image.new("RGB", (400, 300), color).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def list_verdicts(word):
    decisions = [entry(word).select_language(language).decision for language in ("", "fi")]
    return [(decision.state, *decision.accepted, *(f"not {t}" for t in decision.rejected)) for decision in decisions]
