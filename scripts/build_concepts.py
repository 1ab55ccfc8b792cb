"""Build src/pictolex/concept_data/concepts.npz: the English names as nouns, plus verbs, adjectives and their senses.

    python -m scripts.build_concepts WORDNET

WORDNET is as for build_english_names.py, whose output this script reads. It needs wordfreq, and encodes each verb and
adjective with three prompts, which takes two minutes of one core.
"""

import json
import math
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from wordfreq import zipf_frequency

from pictolex.core.arrays import unit_rows
from pictolex.encoders.concepts import CONCEPTS_FILE, VERSION, load_english_names
from pictolex.encoders.words import WordTower
from scripts import build_english_names as names
from scripts.build_english_names import read_senses, read_synsets

TAGS = {"noun": "NOUN", "verb": "VERB", "adj": "ADJ", "adv": "ADV"}
CONCEPT_COUNTS = {"verb": 1600, "adj": 600}
# Averaged. Among 320 verbs, these name 58% of GCompris's drawings of actions, and the nouns' prompt names 38%.
PROMPTS = {
    "verb": ("to {word}", "a photo of a person {participle}.", "{participle} clipart"),
    "adj": ("{word}", "a photo of something {word}.", "{word} clipart"),
}
# WordNet's lexicographer files for verbs of the body, competition, consumption, contact, creation, motion, perception
# and weather.
PHYSICAL_VERB_FILES = {29, 33, 34, 35, 36, 38, 39, 43}
DESCRIPTIVE_ADJECTIVE_FILE = 0
INFLECTION_PENALTY = 1.2  # in Zipf units: most uses of "said" or "older" are not uses of an adjective headword
SEXUAL_GLOSS = re.compile("sexual (intercourse|gratification)|have sex|orgasm")
ABSTRACT_SENSE_WEIGHT = 0.1  # relative to a sense that can be seen and is used as often
MIN_SENSE_PROBABILITY, MAX_SENSES = 0.04, 4
DEFINITION_CUE_WEIGHT = 0.5  # relative to a synonym or a hypernym
FUNCTION_WORD_FREQUENCY = 5.6  # on the Zipf scale; commoner words in a definition are no cue


class Concept(NamedTuple):
    word: str
    part: str  # WordNet's part of speech
    name_index: int  # in names.npz, or -1 if it is encoded here
    senses: list[tuple[tuple[str, str], float]]  # each synset's key, with its probability in a picture
    traits: dict[str, float]


def is_visible(synset):
    return synset.file in names.THINGS | names.ALSO_SEEN | PHYSICAL_VERB_FILES | {DESCRIPTIVE_ADJECTIVE_FILE}


def describe_concept(word, part, name_index, lemma_senses, synsets):
    """Return the concept, or None if `word` has no sense with this part of speech."""
    senses = [(key, fraction) for key, fraction in lemma_senses if key[0] == part and key in synsets]
    if not (senses := [(key, fraction) for key, fraction in senses if word in synsets[key].lemmas]):
        return None
    weights = {key: use * (1 if is_visible(synsets[key]) else ABSTRACT_SENSE_WEIGHT) for key, use in senses}
    total = sum(weights.values())
    likeliest = sorted(weights, key=weights.get, reverse=True)[:MAX_SENSES]
    kept = [(key, weights[key] / total) for key in likeliest if weights[key] / total >= MIN_SENSE_PROBABILITY]
    traits = {
        "frequency": min(zipf_frequency(token, "en") for token in re.split("[ -]", word)),
        "log visible fraction": math.log10(total),
        "is first synonym": sum(p for key, p in kept if synsets[key].lemmas[0] == word),
    }
    return Concept(word, part, name_index, kept, traits)


def read_inflections(wordnet):
    """Return the lemma of each irregular verb form."""
    return dict(line.split()[:2] for line in (wordnet / "verb.exc").read_text().splitlines())


def inflect_participle(verb, participles):
    return participles.get(verb) or re.sub("(?<=[^eoy])e$", "", verb) + "ing"


def select_concepts(synsets, senses, inflections, participles):
    """Return the names, followed by the commonest visible verbs and adjectives, which replace equal names."""

    mentions = names.mentions_in_glosses(
        {key: synset for key, synset in synsets.items() if synset.file in names.THINGS}
    )
    # Pictures are often of people, so no concept may be a slur or sexual.
    excluded = {key for key, synset in synsets.items() if synset.is_offensive or SEXUAL_GLOSS.search(synset.gloss)}

    def estimate_commonness(concept):
        word, commonness = concept.word, concept.traits["log visible fraction"] / 2
        if concept.part == "verb":  # the participle's frequency excludes the uses as a noun
            return commonness + zipf_frequency(inflect_participle(word, participles), "en")
        stem = re.sub("(?<=....)(ed|ing|er|est)$", "", word)
        commonness += math.log10(1 + mentions[word]) / 2  # an adjective that defines things can be seen
        is_inflected = word in inflections or (stem != word and {stem, stem + "e", stem[:-1]} & senses.keys())
        return commonness + concept.traits["frequency"] - INFLECTION_PENALTY * bool(is_inflected)

    added = []
    words = [
        word
        for word, lemma_senses in senses.items()
        if re.fullmatch("[a-z]{2,}", word)
        and sum(p for key, p in lemma_senses if key in excluded) <= names.MOST_OFFENSIVE_USES
    ]
    for part, count in CONCEPT_COUNTS.items():
        concepts = filter(None, (describe_concept(word, part, -1, senses[word], synsets) for word in words))
        added += sorted(concepts, key=estimate_commonness, reverse=True)[:count]
    replaced, concepts = {(concept.word, concept.part) for concept in added}, []
    for index, word in enumerate(load_english_names().words):
        options = filter(None, (describe_concept(word, part, index, senses[word.lower()], synsets) for part in TAGS))
        # The names were encoded with a noun's prompt, so each is a noun if it can be.
        concept = max(options, key=lambda c: (c.part == "noun", c.traits["log visible fraction"]), default=None)
        if concept and (word, concept.part) not in replaced:
            concepts.append(concept)
    return concepts + added


def encode_concepts(concepts, participles):
    texts = [
        prompt.format(word=word, participle=inflect_participle(word, participles))
        for word, part, *_ in concepts
        for prompt in PROMPTS[part]
    ]
    return unit_rows(WordTower(names.MODEL).encode(texts).reshape(len(concepts), 3, -1).sum(axis=1))


def build_cues(concepts, synsets):
    """Return a matrix of senses by concepts: the words that tell each sense of an ambiguous concept from its others."""
    indices = {(concept.word, concept.part): index for index, concept in enumerate(concepts)}
    cues = sparse.dok_array((sum(len(concept.senses) for concept in concepts), len(concepts)), dtype=np.float32)
    senses = ((index, concept, key) for index, concept in enumerate(concepts) for key, _ in concept.senses)
    for row, (index, concept, key) in enumerate(senses):
        if len(concept.senses) == 1:
            continue
        synset, weights = synsets[key], defaultdict(float)
        for word in re.findall("[a-z]{3,}", synset.gloss.partition('"')[0]):
            if zipf_frequency(word, "en") < FUNCTION_WORD_FREQUENCY:
                weights[word if (word, "noun") in indices else word.removesuffix("s"), "noun"] = DEFINITION_CUE_WEIGHT
        parents = [synsets[key[0], offset] for offset in synset.hypernyms if (key[0], offset) in synsets]
        for word in synset.lemmas + [word for parent in parents for word in parent.lemmas[:2]]:
            weights[word, concept.part] = 1
        for cue, weight in weights.items():
            if indices.get(cue, index) != index:
                cues[row, indices[cue]] = weight
    return cues.tocsr()


def main(wordnet):
    synsets = read_synsets(wordnet)
    inflections = read_inflections(wordnet)
    participles = {lemma: form for form, lemma in inflections.items() if form.endswith("ing")}
    concepts = select_concepts(synsets, read_senses(wordnet), inflections, participles)
    senses, cues = [sense for concept in concepts for sense in concept.senses], build_cues(concepts, synsets)
    about = {
        "kind": "concepts",
        "version": VERSION,
        "words": [concept.word for concept in concepts],
        "tags": [TAGS[concept.part] for concept in concepts],
        "traits": list(concepts[0].traits),
    }
    np.savez_compressed(
        CONCEPTS_FILE,
        about=np.frombuffer(json.dumps(about).encode(), np.uint8),
        name_indices=np.int16([concept.name_index for concept in concepts]),
        traits=np.float16([list(concept.traits.values()) for concept in concepts]).T.round(2),
        classes=np.int8([synsets[concept.senses[0][0]].file for concept in concepts]),
        sense_counts=np.int8([len(concept.senses) for concept in concepts]),
        sense_offsets=np.int32([int(offset) for (_, offset), _ in senses]),
        sense_probabilities=np.float16([probability for _, probability in senses]).round(2),
        cue_counts=np.diff(cues.indptr).astype(np.int8),
        cue_indices=cues.indices.astype(np.int16),
        cue_weights=cues.data.astype(np.float16),
        **names.compressed(encode_concepts([concept for concept in concepts if concept.name_index < 0], participles)),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
