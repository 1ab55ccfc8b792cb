"""The probability that a whole entry is right: a real lexeme, listed once, rightly cited and rightly translated."""

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, logit, ranges
from pictolex.core.corpus import Bitext
from pictolex.morphology.english import WORD_CLASSES
from pictolex.morphology.headwords import NO_TAG, TAGS, Headwords
from pictolex.morphology.letters import strip_marks
from pictolex.morphology.tables import get_cells, keep_largest
from pictolex.morphology.tagger import load_english_model

RIVALS_PER_TRANSLATION = 6


def describe_entries(
    headwords: tuple[Headwords, Headwords],
    bitext: Bitext,
    links: sparse.csr_array,
    cooccurrence: sparse.csr_array,
    pairs: Indices,
    confidences: Floats,
    has_english_glosses: bool,
) -> dict[str, Floats]:
    """Return the features of the `entry` network for `pairs`, each a headword and a possible first translation.

    `confidences` has a row for the ranker's confidence in that translation, and one for its best competitor. No
    feature depends on the other `pairs`, so a look-up of one word agrees with the whole lexicon.
    """
    (source, target), (rows, columns) = headwords, pairs.T
    source_counts, target_counts = (np.maximum(corpus.counts, 1) for corpus in bitext)
    counts, column_counts, pair_links = source_counts[rows], target_counts[columns], get_cells(links, rows, columns)
    line_count, spellings = np.count_nonzero(np.diff(bitext[0].starts)), np.array(strip_marks(source.words), object)
    lengths = np.fromiter(map(len, spellings), np.float32)
    # Another headword with this translation and a similar spelling is probably the same lexeme.
    rivals = keep_largest(links.T.tocsr(), RIVALS_PER_TRANSLATION)
    sizes = np.diff(rivals.indptr)[columns]
    cells, entries = ranges(rivals.indptr[columns], sizes), np.repeat(np.arange(len(rows)), sizes)
    others, other_links = rivals.indices[cells], rivals.data[cells]
    similarities = cpdist(spellings[rows[entries]], spellings[others], scorer=Indel.normalized_similarity)
    is_larger = (others < rows[entries]) & (other_links > 0.1 * source_counts[others])
    rival_similarities = np.zeros(len(rows), np.float32)
    np.maximum.at(rival_similarities, entries, similarities * is_larger)
    citations = source.citation_probabilities[rows]
    features = {
        "ranker": logit(confidences[0].clip(0.002, 0.999)) / 2,
        "competitor": confidences[1],
        "log count": np.log(counts),
        "seen once": counts == 1,
        "log forms": np.log(np.bincount(source.word_ids)[rows]),
        "log translation count": np.log(column_counts),
        "translation rate": np.log(column_counts / line_count),
        "log links": np.log(pair_links + 0.2),
        "linked fraction": pair_links / counts,
        "fraction of translation": pair_links / column_counts,
        "fraction of links": pair_links / (links.sum(axis=1)[rows] + 0.1),
        "translation is claimed": (links.sum(axis=0)[columns] - pair_links) / column_counts,
        "fraction of best links": (pair_links + 0.1) / (keep_largest(links, 1).sum(axis=1)[rows] + 0.1),
        "cooccurrence": get_cells(cooccurrence, rows, columns),
        "larger rivals": np.log1p(np.bincount(entries, is_larger, len(rows))),
        "rival similarity": rival_similarities,
        "duplicate": np.log(source.duplicate_probabilities[rows] + 0.02),
        "citation": np.log(citations + 0.02),
        "citation is guessed": citations < 1,
        "is settled": source.is_settled[rows],
        # More headwords than the translation has are a sign that many forms were left unclustered.
        "headword ratio": np.full(len(rows), np.log(len(source.words) / len(target.words))).clip(-0.5, 1),
        "relative length": np.log(lengths[rows] / np.median(lengths[:1000])),
        "is a name": np.maximum(source.name_scores[rows], target.name_scores[columns]).clip(0),
        "only the gloss is a name": (source.name_scores[rows] < 0) & (target.name_scores[columns] == 1),
        "is a noun": source.tags[rows] == TAGS.index("NOUN"),
        "is a verb": source.tags[rows] == TAGS.index("VERB"),
    }
    glosses = [target.words[column] if has_english_glosses else "" for column in columns.tolist()]
    features |= _compare_word_classes(source.tags[rows], glosses)
    return {name: np.asarray(values, np.float32) for name, values in features.items()}


def _compare_word_classes(tags: Indices, glosses: list[str]) -> dict[str, Floats]:
    """Return 1 where WordNet gives an English gloss the entry's part of speech, -1 where not, and 0 if it is unknown.

    A verb is often linked to its particle, and a noun to the verb that translates its clause.
    """
    word_classes = load_english_model().word_classes if any(glosses) else {}
    letters = [WORD_CLASSES.get(TAGS[tag], "") if tag != NO_TAG else "" for tag in tags.tolist()]
    classes = [word_classes.get(gloss, "").lower() for gloss in glosses]
    pairs = list(zip(letters, classes, strict=True))
    is_known = np.array([bool(letter and known) for letter, known in pairs], bool)

    def get_signs(matches: list[bool]) -> Floats:
        return (np.where(matches, 1, -1) * is_known).astype(np.float32)

    return {
        "gloss can have the tag": get_signs([letter in known for letter, known in pairs]),
        "gloss usually has the tag": get_signs([letter == known[:1] for letter, known in pairs]),
    }
