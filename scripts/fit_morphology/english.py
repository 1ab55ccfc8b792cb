"""Fit the English tagger on the English Web Treebank, with WordNet's word classes as features, and list synonyms."""

import lzma
from collections import Counter, defaultdict

import numpy as np
import wordfreq
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from pictolex.morphology.headwords import TAGS
from pictolex.morphology.tagger import BOUNDARY, extract_word_features

MIN_FEATURE_COUNT = 3
DOMINANCE = 6  # a class that is this many times as frequent as the next is written in upper case
MAX_SENSES = 4
WEIGHT_STEP = 0.125


def read_word_classes(wordnet):
    counts, frequencies = defaultdict(Counter), wordfreq.get_frequency_dict("en")
    for line in (wordnet / "index.sense").read_text().splitlines():
        key, _, _, tagged_count = line.split()
        lemma, _, sense = key.partition("%")
        if lemma.isalpha() and lemma in frequencies:
            counts[lemma]["nvara"[int(sense[0]) - 1]] += int(tagged_count) + 0.5

    def describe(classes):
        (first, first_count), *others = classes.most_common(2)
        if not others:
            return first
        return (first.upper() if first_count >= DOMINANCE * others[0][1] else first) + others[0][0]

    return {lemma: describe(classes) for lemma, classes in sorted(counts.items())}


def write_synsets(wordnet, output_path):
    """Write each frequent word's synsets, among its first MAX_SENSES of each class, that another such word shares."""
    members, frequencies = defaultdict(list), wordfreq.get_frequency_dict("en", "small")
    for line in (wordnet / "index.sense").read_text().splitlines():
        key, offset, number, _ = line.split()
        lemma, _, sense = key.partition("%")
        if lemma in frequencies and int(number) <= MAX_SENSES:
            members[sense[0], offset].append(lemma)
    synsets = defaultdict(list)
    for index, lemmas in enumerate(lemmas for lemmas in members.values() if len(lemmas) > 1):
        for lemma in lemmas:
            synsets[lemma].append(str(index))
    text = "".join(f"{lemma}\t{' '.join(ids)}\n" for lemma, ids in sorted(synsets.items()))
    output_path.write_bytes(lzma.compress(text.encode()))


def write_irregular_forms(wordnet, output_path):
    """Write the frequent irregular nouns and verbs, with WordNet's letter for their class and their first lemma."""
    frequencies, rows = wordfreq.get_frequency_dict("en", "small"), []
    for name in ("noun", "verb"):
        for form, lemma, *_ in map(str.split, (wordnet / f"{name}.exc").read_text().splitlines()):
            if form != lemma and lemma in frequencies and form.isalpha():
                rows.append(f"{form}\t{name[0]}\t{lemma}\n")
    output_path.write_text("".join(rows))


def read_tokens(treebank):
    """Return (word, tag) pairs. Punctuation is a BOUNDARY, and a contraction has the tag of its first part."""
    tokens = [(BOUNDARY, "")]
    for path in sorted((treebank / "not-to-release" / "sources").rglob("*.conllu")):
        contraction, skipped_id = None, None
        for line in path.read_text(encoding="utf-8").splitlines():
            token_id, word, _, tag = line.split("\t")[:4] if line[:1].isdigit() else ("", "", "", "PUNCT")
            if "-" in token_id:
                contraction, skipped_id = word, token_id.partition("-")[2]
            elif token_id == skipped_id:
                skipped_id = None
            elif tag in ("PUNCT", "SYM"):
                tokens.append((BOUNDARY, ""))
            elif "." not in token_id:
                # Proper nouns are left unlabeled, since in lower case they would blur common words such as "mark".
                tokens.append(((contraction or word).lower(), tag))
                contraction = None
    return [*tokens, (BOUNDARY, "")]


def fit_english_tagger(treebank, wordnet, output_path):
    word_classes, tokens = read_word_classes(wordnet), read_tokens(treebank)
    features = [list(extract_word_features(word, word_classes)) for word, _ in tokens]
    counts = Counter(feature for token_features in features for feature in token_features)
    names = sorted(feature for feature, count in counts.items() if count >= MIN_FEATURE_COUNT)
    ids = {name: index for index, name in enumerate(names)}
    cells = np.array([(row, ids[name]) for row, token in enumerate(features) for name in token if name in ids], "i4")
    matrix = sparse.csr_array((np.ones(len(cells), np.float32), tuple(cells.T)), (len(tokens), len(names)))
    rows = np.array([row for row, (_, tag) in enumerate(tokens) if tag in TAGS])
    labels = np.array([TAGS.index(tokens[row][1]) for row in rows])
    inputs = sparse.hstack([matrix[rows + offset] for offset in (-1, 0, 1)], "csr")
    is_test = rows // 2000 % 20 == 0
    model = LogisticRegression(C=0.7, fit_intercept=False, max_iter=120).fit(inputs[~is_test], labels[~is_test])
    print(f"English tagger: {model.score(inputs[is_test], labels[is_test]):.1%} of {is_test.sum():,} held-out tokens")
    texts = {"features": names, "lemmas": word_classes, "classes": word_classes.values()}
    np.savez_compressed(
        output_path,
        weights=np.round(model.coef_.T / WEIGHT_STEP).astype(np.int8).reshape(3, len(names), len(TAGS)),
        scale=np.float32(WEIGHT_STEP),
        **{name: np.frombuffer("\n".join(lines).encode(), np.uint8) for name, lines in texts.items()},
    )
