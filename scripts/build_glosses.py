"""Build src/pictolex/concept_data/glosses: each gloss language's words for the senses in concepts.npz.

    python -m scripts.build_glosses WORDNET OMW WIKTIONARY GATITOS CLDR GCOMPRIS

WORDNET     as for build_english_names.py
OMW         the `wns` directory of github.com/omwn/omw-data
WIKTIONARY  the `final` directory of github.com/mikeizbicki/wiktionary_bli
GATITOS     the `gatitos` directory of github.com/google-research/url-nlp, at 3622039
CLDR        the `annotations` directory of the npm package cldr-annotations-full 49
GCOMPRIS    the `src/activities/lang/resource` directory of github.com/gcompris/GCompris-qt

The sources propose words for each sense. One classifier for all languages then estimates the probability that a word
is the usual one, from which sources agree and how frequent the word is. It is fitted on the words that GCompris's
translators chose, none of which is copied. The script needs opencc, scikit-learn and wordfreq.
"""

import json
import math
import shutil
import sys
import zipfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import langcodes
import numpy as np
import opencc
import regex
import wordfreq
from sklearn.ensemble import HistGradientBoostingClassifier

from pictolex.core.folding import fold_word, normalize_text
from pictolex.core.tags import get_language_code, get_script
from pictolex.corpus.language import Language
from pictolex.encoders.concepts import CONCEPTS_FILE, VERSION
from pictolex.encoders.glosses import GLOSS_DIRECTORY
from scripts.build_concepts import TAGS
from scripts.build_english_names import read_synsets

# The wordnets whose licences let a selection be shared under CC BY-SA 4.0. That excludes the French one.
WORDNETS = "als arb bul cow dan fin heb hrv ita jpn mcr msa nor pol por ron slk slv swe tha".split()  # noqa: SIM905
WIKTIONARY_PARTS = {"Noun": "NOUN", "Verb": "VERB", "Adjective": "ADJ"}
ALIASES = {"als": "sq", "no": "nb", "hbs": "sr-Latn", "sh": "sr-Latn"}  # as the wordnets use them
SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang"}
SIMPLIFY, UNSIMPLIFY = opencc.OpenCC("t2s").convert, opencc.OpenCC("s2t").convert
OPTIONAL_MARKS = regex.compile("[\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652\u0670]|(?<=\\p{Cyrillic})\u0301")
MAX_GLOSSES, MIN_PROBABILITY, MIN_RATIO = 3, 0.02, 0.04  # of one sense; the ratio is to its best gloss
MIN_CONCEPTS = 1500  # a language with fewer would leave most pictures without their name
MIN_SPEAKERS = 5_000_000  # a gloss language is a language of wider communication
TEST_LANGUAGES = "ar es fr hi id pt ru sw zh".split()  # noqa: SIM905


@cache
def get_english_frequency(word):
    return wordfreq.zipf_frequency(word, "en")


@cache
def standardize(code):
    """Return a language's code and script, as in "fr-Latn"; or None for a small language or a regional variety."""
    code = ALIASES.get(code, code)
    if not langcodes.tag_is_valid(code) or (language := langcodes.get(code)).territory:
        return None
    is_large = (
        langcodes.get(langcodes.standardize_tag(language.language or "und", True)).speaking_population() >= MIN_SPEAKERS
    )
    return f"{get_language_code(code)}-{get_script(code)}" if is_large else None


class Sources:
    """One language's proposals. `entries[source][key]` lists words, where a key is a synset or an English word."""

    def __init__(self, tag):
        self.code, script = tag.split("-")
        self.entries, self.key_counts = defaultdict(lambda: defaultdict(list)), defaultdict(Counter)
        self.ranks, self.first_definitions, self.spellings = {}, {}, {}
        self._language = Language(self.code)
        letters = "".join(f"\\p{{scx={name}}}" for name in SCRIPTS.get(script, script).split())
        self._pattern = regex.compile(
            f"[{letters}][{letters}\\p{{M}}'ʼ\u200c-]*( [{letters}\\p{{M}}'ʼ\u200c-]+){{0,2}}"
        )
        self._convert = SIMPLIFY if script == "Hans" else str

    def add(self, source, key, word):
        """Add `word` and return it in lower case. Return None unless it is one to three words in the usual script."""
        word = self._convert(OPTIONAL_MARKS.sub("", normalize_text(word.replace("_", " ").replace("+", "").strip())))
        if not self._pattern.fullmatch(word):
            return None
        spelling, word = word, self._language.lower(word)
        if (
            source != "definitions" and source != "tagged" and self.spellings.get(word) != word
        ):  # those have no capitals
            self.spellings[word] = spelling
        if word not in self.entries[source][key]:
            self.entries[source][key].append(word)
            self.key_counts[source][word] += 1
        return word

    def restore_case(self, word, tag):
        if self.code == "de" and " " not in word:
            return word.capitalize() if tag == "NOUN" else word
        return self.spellings.get(word, word)


def list_source_files(omw, wiktionary, gatitos, cldr):
    """Return each language's sources, as (name, path)."""
    files = [("synsets", path.stem.rpartition("-")[2], path) for path in omw.glob("wikt/*.tab")]
    files += [("wordnet", path.stem[8:], path) for name in WORDNETS for path in omw.glob(f"{name}/wn-data-*.tab")]
    # Wiktionary's "als" is Alemannic.
    files += [("definitions", path.stem[:-3], path) for path in wiktionary.glob("*-en.all") if path.stem != "als-en"]
    files += [("gatitos", path.stem[3:], path) for path in gatitos.glob("en_*.tsv")]
    files += [("cldr", path.parent.name, path) for path in cldr.glob("*/annotations.json")]
    by_language = defaultdict(list)
    for source, code, path in sorted(files):
        if (tag := standardize(code)) and not tag.startswith(("en-", "und-", "zh-Hant")):
            by_language[tag].append((source, path))
    return by_language


def read_rows(path):
    return [line.split("\t") for line in path.read_text().splitlines() if "\t" in line and not line.startswith("#")]


def read_emoji_names(path):
    annotations = json.loads(path.read_bytes())["annotations"].get("annotations", {})
    return {symbol: note["tts"][0] for symbol, note in annotations.items() if "tts" in note}


def read_sources(tag, files):
    sources = Sources(tag)
    for source, path in files:
        if source in ("synsets", "wordnet"):
            for synset, kind, word, *_ in (row for row in read_rows(path) if len(row) > 2):
                if kind.endswith("lemma"):
                    sources.add(source, synset.replace("-s", "-a"), word)
        elif source == "cldr":
            english = read_emoji_names(path.parents[1] / "en" / path.name)
            for symbol, word in read_emoji_names(path).items():
                sources.add(source, english.get(symbol, "").lower(), word)
        elif source == "gatitos":
            for english, word, *_ in read_rows(path):
                sources.add(source, english, word)
        else:
            for word, english, *_ in read_rows(path):  # the most frequent words come first
                if word := sources.add(source, english, word):
                    sources.ranks.setdefault(word, len(sources.ranks) + 1)
                    sources.first_definitions.setdefault(word, english)
            for part, part_tag in WIKTIONARY_PARTS.items():
                for split in path.parent.glob(f"{path.stem}.t*[nt].{part}"):
                    for word, english, *_ in read_rows(split):
                        sources.add("tagged", (english, part_tag), word)
    return sources


def read_concepts(wordnet):
    """Return each concept's word, tag and senses. A sense has an index, a synset, a probability and synonyms."""
    synsets, parts = read_synsets(wordnet), {tag: part for part, tag in TAGS.items()}
    with np.load(CONCEPTS_FILE) as arrays:
        about = json.loads(arrays["about"].tobytes())
        senses = enumerate(zip(arrays["sense_offsets"].tolist(), arrays["sense_probabilities"].tolist(), strict=True))
        counts = arrays["sense_counts"].tolist()
    concepts = []
    for word, tag, count in zip(about["words"], about["tags"], counts, strict=True):
        letter = "r" if tag == "ADV" else tag[0].lower()
        concept_senses = [
            (index, f"{offset:08}-{letter}", probability, synsets[parts[tag], f"{offset:08}"].lemmas)
            for index, (offset, probability) in (next(senses) for _ in range(count))
        ]
        concepts.append((word, tag, concept_senses))
    return concepts


def describe_proposals(sources, concept, frequencies):
    """Yield a sense's index, a proposed word and their features, for each proposal for the concept."""
    english, tag, senses = concept
    entries, english_frequency = sources.entries, get_english_frequency(english)
    by_word = [entries[source].get(english, []) for source in ("definitions", "gatitos", "cldr")]
    tagged = {part_tag: entries["tagged"].get((english, part_tag), []) for part_tag in WIKTIONARY_PARTS.values()}
    in_any_sense = {w for _, synset, *_ in senses for s in ("synsets", "wordnet") for w in entries[s].get(synset, [])}
    other_parts = set().union(*tagged.values()) - set(tagged.get(tag, ()))
    for index, synset, probability, synonyms in senses:
        by_synset = [entries[source].get(synset, []) for source in ("synsets", "wordnet")]
        by_synonym = Counter(word for synonym in synonyms for word in entries["definitions"].get(synonym, []))
        words = dict.fromkeys(word for listed in by_synset for word in listed)
        # A translation of the English word may be that of another sense or part of speech. Only the first sense takes
        # one that another sense claims, if it has nothing else.
        excluded = other_parts | (in_any_sense if words or index > senses[0][0] else set())
        words |= dict.fromkeys(word for listed in (*by_word, by_synonym) for word in listed if word not in excluded)
        zipfs = [math.log10(frequencies.get(word, 1e-9)) + 9 if frequencies else math.nan for word in words]
        for word, zipf in zip(words, zipfs, strict=True):
            features = [
                *(listed.index(word) if word in listed else -1 for listed in (*by_synset, *by_word)),
                *map(len, (*by_synset, *by_word, words)),
                *(sources.key_counts[source][word] for source in ("synsets", "wordnet", "definitions")),
                word in tagged.get(tag, ()),
                any(word in listed for listed in tagged.values()),
                sources.first_definitions.get(word) == english,
                sources.first_definitions.get(word) in synonyms,
                word in in_any_sense,
                by_synonym[word] / len(synonyms),
                math.log(sources.ranks.get(word, math.nan)),
                *(zipf, zipf - max(zipfs), zipf - english_frequency, english_frequency),
                *(
                    probability,
                    tag == "NOUN",
                    " " in word,
                    " " in english,
                    word == english,
                    sources.spellings.get(word, word) != word,
                ),
            ]
            yield index, sources.restore_case(word, tag), features


def read_gcompris(directory):
    """Return each language's translations of (English word, whether it is a verb)."""
    english = json.loads((directory / "content-en.json").read_bytes())
    translations = {}
    for path in sorted(directory.glob("content-*.json")):
        if tag := standardize(path.stem[8:].replace("zh_CN", "zh").replace("@", "-x-")):
            words = json.loads(path.read_bytes())
            pairs = ((english[key], fold_word(word)) for key, word in words.items() if key in english and word)
            translations.setdefault(tag, {(name.removeprefix("to "), name.startswith("to ")): w for name, w in pairs})
    return translations


def label_proposals(proposals, translation):
    """Return the features and labels of the sense that has the translation, which may begin with an article."""
    accepted = {translation, *regex.split("[ ']", translation, maxsplit=1)[1:]}
    by_sense = defaultdict(list)
    for index, word, features in proposals:
        by_sense[index].append((features, fold_word(word) in accepted))
    # The first two features say whether the word is listed for the synset itself. Ties go to the likeliest sense.
    return max(by_sense.values(), key=lambda rows: any(max(row[:2]) >= 0 and label for row, label in rows), default=[])


def fit_classifier(examples):
    features, labels = zip(*(row for rows in examples for row in rows), strict=True)
    classifier = HistGradientBoostingClassifier(max_iter=120, max_leaf_nodes=20, early_stopping=False, random_state=0)
    return classifier.fit(np.float32(features), labels)


def report_accuracy(examples, translations):
    """Print how often the best gloss is GCompris's word, by a classifier that was fitted without the test languages."""
    tests = [standardize(code) for code in TEST_LANGUAGES]
    classifier = fit_classifier(rows for tag in examples.keys() - tests for rows in examples[tag])
    for tag in tests:
        scores = iter(classifier.decision_function(np.float32([row for rows in examples[tag] for row, _ in rows])))
        correct = sum(max((next(scores), label) for _, label in rows)[1] for rows in examples[tag])
        coverage = len(examples[tag]) / len(translations[tag])
        print(f"{tag}: {coverage:.0%} glossed, {correct / len(examples[tag]):.0%} equal")


def write_glosses(tag, links):
    """`links` has a sense's index, a word and a probability, in the order of the senses."""
    senses, words, probabilities = zip(*links, strict=True)
    about = json.dumps({"kind": "glosses", "version": VERSION, "words": "\n".join(words)}, ensure_ascii=False)
    arrays = {
        "about": np.frombuffer(about.encode(), np.uint8),
        "sense_steps": np.diff(senses, prepend=0).astype(np.uint16),
        "percentages": 2 * np.rint(50 * np.array(probabilities)).clip(1).astype(np.uint8),
    }
    with zipfile.ZipFile(
        GLOSS_DIRECTORY / f"{tag}.npz", "w", zipfile.ZIP_LZMA
    ) as archive:  # a fifth smaller than NumPy's own
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def select_links(proposals, classifier):
    by_sense = defaultdict(list)
    probabilities = classifier.predict_proba(np.float32([features for *_, features in proposals]))[:, 1]
    for (index, word, _), probability in zip(proposals, probabilities.tolist(), strict=True):
        by_sense[index].append((probability, word))
    for index, scored in by_sense.items():
        best = sorted(scored, reverse=True)[:MAX_GLOSSES]
        total = max(1, sum(probability for probability, _ in best))
        for probability, word in best:
            if probability >= max(MIN_PROBABILITY, MIN_RATIO * best[0][0]):
                yield index, word, probability / total


def main(wordnet, omw, wiktionary, gatitos, cldr, gcompris):
    concepts, translations = read_concepts(wordnet), read_gcompris(gcompris)
    files = list_source_files(omw, wiktionary, gatitos, cldr)

    def propose(tag, selected_concepts):
        sources = read_sources(tag, files[tag])
        has_frequencies = sources.code in wordfreq.available_languages()
        frequencies = wordfreq.get_frequency_dict.__wrapped__(sources.code) if has_frequencies else {}
        return [list(describe_proposals(sources, concept, frequencies)) for concept in selected_concepts]

    examples = {}
    for tag in sorted(translations.keys() & files.keys()):
        # A word that is both a noun and an adjective is taken as its first concept.
        labelled = {(c[0], c[1] == "VERB"): c for c in concepts[::-1] if (c[0], c[1] == "VERB") in translations[tag]}
        proposals = zip(propose(tag, labelled.values()), map(translations[tag].get, labelled), strict=True)
        examples[tag] = list(filter(None, (label_proposals(*pair) for pair in proposals)))
    report_accuracy(examples, translations)
    classifier = fit_classifier(rows for language_examples in examples.values() for rows in language_examples)

    shutil.rmtree(GLOSS_DIRECTORY, ignore_errors=True)
    GLOSS_DIRECTORY.mkdir()
    for tag, language_files in files.items():
        if sum(path.stat().st_size for _, path in language_files) < 20 * MIN_CONCEPTS:  # too few lines to qualify
            continue
        proposals = propose(tag, concepts)
        if sum(map(bool, proposals)) >= MIN_CONCEPTS:
            links = list(select_links([proposal for listed in proposals for proposal in listed], classifier))
            write_glosses(tag, links)
            if tag == "zh-Hans":
                write_glosses("zh-Hant", [(index, UNSIMPLIFY(word), weight) for index, word, weight in links])
    with CONCEPTS_FILE.with_name("Wordnets.txt").open("w") as notices:
        for directory in (omw / name for name in WORDNETS):
            title = min(directory.glob("wn-data-*")).read_text().partition("\n")[0]
            notices.write(f"{title}\n\n{(directory / 'LICENSE').read_text(errors='replace')}\n\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
