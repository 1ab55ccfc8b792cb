"""Build src/pictolex/concept_data/names.npz: the English words and phrases that name pictures.

    python scripts/build_english_names.py WORDNET

WORDNET is WordNet 3.0's `dict` folder; Debian's wordnet-base and wordnet-sense-index put it in /usr/share/wordnet.
The script needs wordfreq. It encodes every name with the default encoder, which takes ten minutes of one core.
"""

import json
import math
import re
import sys
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from wordfreq import zipf_frequency

from pictolex.encoders.concepts import NAMES_FILE, NAMES_KIND, PROMPT, VERSION
from pictolex.encoders.words import WordTower

MODEL = "google/siglip2-base-patch16-224"
AXES, STEP = 512, 0.012  # a name then takes 200 bytes, and its scores change by about 0.003

# The numbers of WordNet's lexicographer files whose nouns can be seen.
ANIMAL, ARTIFACT, BODY, FOOD, OBJECT, PLANT, SUBSTANCE = 5, 6, 8, 13, 17, 20, 27
THINGS = {ANIMAL, ARTIFACT, BODY, FOOD, OBJECT, PLANT, SUBSTANCE}
ALSO_SEEN = {3, 18, 19, 25}  # the most general nouns, people, phenomena and shapes
# On the Zipf scale, where 3 is once in a million words. Other common words can be pictured too: red, run, wedding.
RAREST_THING, RAREST_ALSO_SEEN, RAREST_OTHER, RAREST_PART_OF_PHRASE = 1.5, 3.2, 4.4, 2.5
TECHNICAL, RAREST_TECHNICAL = {BODY, SUBSTANCE}, 2.6  # their rarer words are those of anatomy and chemistry
NAME = re.compile(r"[a-z]{2,}('s)?([ -][a-z]+){0,2}|[A-Za-z]-[a-z]+")
PARTS_OF_SPEECH = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}
# Photos are often of people, so no name may be a slur. These are the usages disparagement, ethnic slur and obscenity.
OFFENSIVE_USAGES = {"06717170", "06718862", "07124340"}
OFFENSIVE_GLOSS = re.compile(r"\b(offensive|derogatory|disparaging|vulgar|obscene|pejorative) (term|name|slang|word)")
MOST_OFFENSIVE_USES = 0.15
MOST_NAMES = 20_000  # as many as `auto` seeks a word's rivals among


class Synset(NamedTuple):
    lemmas: list[str]
    file: int
    kinds: int  # how many hyponyms it has
    gloss: str
    is_offensive: bool
    hypernyms: list[str]  # their offsets


def read_synsets(wordnet):
    """Each synset by its part of speech and offset, but for particular places and people."""
    synsets = {}
    for part in set(PARTS_OF_SPEECH.values()):
        for line in (wordnet / f"data.{part}").read_text().splitlines():
            fields, _, gloss = line.partition(" | ")
            if not line.startswith(" ") and " @i " not in fields:
                offset, file, _, count, *rest = fields.split()
                lemmas = [lemma.replace("_", " ").partition("(")[0] for lemma in rest[: 2 * int(count, 16) : 2]]
                usages = {after for pointer, after in pairwise(rest) if pointer == ";u"}
                is_offensive = bool(usages & OFFENSIVE_USAGES or OFFENSIVE_GLOSS.search(gloss))
                hypernyms = [after for pointer, after in pairwise(rest) if pointer in ("@", "&")]
                synsets[part, offset] = Synset(lemmas, int(file), rest.count("~"), gloss, is_offensive, hypernyms)
    return synsets


def read_senses(wordnet):
    """Each lemma's senses: its synset's key, and the share of the lemma's uses that have that sense."""
    senses = defaultdict(list)
    for line in (wordnet / "index.sense").read_text().splitlines():
        key, offset, number, tagged = line.split()
        lemma, _, kind = key.partition("%")
        # WordNet lists senses in order of use, which must stand in where its tagged text is too small to tell.
        senses[lemma.replace("_", " ")].append(((PARTS_OF_SPEECH[kind[0]], offset), int(tagged) + 2 / int(number)))
    return {
        lemma: [(offset, uses / sum(each for _, each in listed)) for offset, uses in listed]
        for lemma, listed in senses.items()
    }


def mentions_in_glosses(synsets):
    """How many definitions hold each run of one to three words. It is the only count of phrases at hand."""
    counts = Counter()
    for synset in synsets.values():
        words = re.findall(r"[a-z'-]+", synset.gloss.lower())
        runs = {" ".join(words[at : at + size]) for size in (1, 2, 3) for at in range(len(words) - size + 1)}
        counts.update(runs | {run.removesuffix("s") for run in runs})
    return counts


def traits_of(lemma, senses, mentions):
    """A lemma as it is written and its traits, or None if it is not wanted. `senses` are shares with their synsets."""
    written = next((form for _, synset in senses for form in synset.lemmas if form == lemma), None)
    written = written or next((form for _, synset in senses for form in synset.lemmas if form.lower() == lemma), "")
    if not NAME.fullmatch(written) or sum(share for share, each in senses if each.is_offensive) > MOST_OFFENSIVE_USES:
        return None
    seen = [(share, each) for share, each in senses if each.file in THINGS | ALSO_SEEN and written in each.lemmas]
    files, kinds = {each.file for _, each in seen}, max((each.kinds for _, each in seen), default=0)
    parts = re.split("[ -]", lemma)
    frequency, is_phrase = min(zipf_frequency(part, "en") for part in parts), len(parts) > 1
    if is_phrase:
        # Thousands of species and parts have phrases for names, so those must be ones that WordNet itself uses.
        is_everyday = files & {ARTIFACT, FOOD} or (
            files & THINGS and mentions[lemma] + kinds > 3 * (files <= TECHNICAL)
        )
        rarest = RAREST_PART_OF_PHRASE if is_everyday else math.inf
    elif files and files <= TECHNICAL:
        rarest = RAREST_TECHNICAL
    else:
        rarest = RAREST_THING if files & THINGS else RAREST_ALSO_SEEN if files else RAREST_OTHER
    if frequency < rarest:
        return None
    return written, {
        "frequency": frequency,
        "is phrase": is_phrase,
        "share of uses as a thing": sum(share for share, _ in seen),
        "is first of its synonyms": any(each.lemmas[0] == written for _, each in seen),
        "log mentions": math.log1p(mentions[lemma]),
        "log kinds": math.log1p(kinds),
    }


def commonness(traits):
    """A rough Zipf frequency of a name as that of a thing. The rare synonyms of a thing's usual name come later."""
    if traits["is phrase"]:  # a phrase is far rarer than its rarest word
        frequency = traits["frequency"] / 3 + traits["log mentions"] / 2 + traits["log kinds"] / 4
    else:
        frequency = traits["frequency"] + math.log10(max(traits["share of uses as a thing"], 0.02))
    return frequency + traits["is first of its synonyms"] / 2


def choose_names(wordnet):
    """Each name with its traits, the commonest first."""
    synsets = read_synsets(wordnet)
    mentions = mentions_in_glosses(synsets)
    found = (
        traits_of(lemma, [(share, synsets[key]) for key, share in senses if key in synsets], mentions)
        for lemma, senses in read_senses(wordnet).items()
    )
    return dict(sorted(filter(None, found), key=lambda name: (-commonness(name[1]), name[0]))[:MOST_NAMES])


def compressed(features):
    """The features' centre, their principal axes, and whole numbers of steps along each.

    The step is the same on every axis, so the later ones have only a few values, which take few bits in the archive.
    """
    centre = features.mean(axis=0)
    axes = np.linalg.eigh((features - centre).T @ (features - centre))[1].T[::-1][:AXES]
    codes = np.rint(axes @ (features - centre).T / STEP).clip(-127, 127).astype(np.int8)
    return {"centre": centre, "axes": (axes * STEP).astype(np.float16), "codes": codes}


def main(wordnet):
    names, tower = choose_names(wordnet), WordTower(MODEL)
    rows = [{"commonness": commonness(traits), **traits} for traits in names.values()]
    about = {
        "kind": NAMES_KIND,
        "version": VERSION,
        "tower": tower.identity,
        "words": list(names),
        "traits": list(rows[0]),
    }
    np.savez_compressed(
        NAMES_FILE,
        about=np.frombuffer(json.dumps(about).encode(), np.uint8),
        traits=np.array([list(row.values()) for row in rows], np.float16).T.round(2),
        **compressed(tower.encode([PROMPT.format(name) for name in names])),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
