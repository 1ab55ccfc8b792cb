"""Build src/pictolex/demo_data/demo.zip.

    python scripts/build_demo_data.py NODE_MODULES SPACY_MODELS

NODE_MODULES holds the npm packages cldr-annotations-full 49, emoji-datasource-google 16, emoji-datasource-twitter 16
and @lobehub/fluent-emoji-3d 1.1. SPACY_MODELS is a folder with de_core_news_lg and en_core_web_lg 3.8 somewhere below
it. The script needs spacy and wordfreq.
"""

import io
import json
import random
import re
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import wordfreq
from spacy.strings import get_string_id
from spacy.vectors import Vectors

LANGUAGES = "am ar bn cs cy de el en es eu fi fr he hi hu id it ja ka ko nl pl pt ru sv sw ta th tr uk vi zh".split()  # noqa: SIM905
MODELS = {"de": "de_core_news_lg", "en": "en_core_web_lg"}
CATEGORIES = {"Animals & Nature", "Food & Drink", "Travel & Places", "Activities", "Objects"}
CONCEPTS, FREQUENT_WORDS = 250, 4000
OUTPUT = Path(__file__).parents[1] / "src/pictolex/demo_data/demo.zip"


def read_names(modules, language):
    path = modules / "cldr-annotations-full/annotations" / language / "annotations.json"
    notes = json.loads(path.read_bytes())["annotations"]["annotations"]
    return {symbol: note["tts"][0] for symbol, note in notes.items() if "tts" in note}


def vector_finder(models, language):
    vectors = Vectors().from_disk(next(models.rglob(f"{MODELS[language]}-*/vocab")))

    def find(word):
        rows = (vectors.key2row.get(get_string_id(form)) for form in (word, word.capitalize()))
        return next((vectors.data[row] for row in rows if row is not None and vectors.data[row].any()), None)

    return find


def drawings(modules, emoji):
    return {
        "noto.png": modules / "emoji-datasource-google/img/google/64" / emoji["image"],
        "twemoji.png": modules / "emoji-datasource-twitter/img/twitter/64" / emoji["image"],
        "fluent.webp": modules / "@lobehub/fluent-emoji-3d/assets" / emoji["image"].replace(".png", ".webp"),
    }


def choose_concepts(modules, names, has_vectors):
    """Things with three drawings, whose names are unique and can name a folder. Four in five have vectors."""
    uses = {language: Counter(name.casefold() for name in named.values()) for language, named in names.items()}
    usable = {}
    for emoji in json.loads((modules / "emoji-datasource-google/emoji.json").read_bytes()):
        symbol = "".join(chr(int(code, 16)) for code in emoji["unified"].split("-") if code != "FE0F")
        own = {language: named.get(symbol, "?") for language, named in names.items()}
        if (
            emoji["category"] in CATEGORIES
            and emoji["subcategory"] != "time"
            and all(path.exists() for path in drawings(modules, emoji).values())
            and all(uses[language][name.casefold()] == 1 for language, name in own.items())
            and not any(re.search(r'[\\/:*?"<>|,;、]|\.$|^con$', name) for name in own.values())
        ):
            usable[symbol] = emoji
    shuffled = random.Random(0).sample(sorted(usable), len(usable))
    chosen = [symbol for symbol in shuffled if has_vectors(symbol)][: CONCEPTS * 4 // 5]
    chosen += [symbol for symbol in shuffled if not has_vectors(symbol)][: CONCEPTS - len(chosen)]
    return {symbol: usable[symbol] for symbol in sorted(chosen)}


def choose_seed(names, concepts, finders):
    """CLDR's other names: single words, and the words of names that are two words long in both languages."""
    asked = {language: {names[language][symbol].lower() for symbol in concepts} for language in MODELS}
    pairs = {}
    for symbol in names["de"].keys() & names["en"].keys() - concepts.keys():
        german, english = (names[language][symbol].split() for language in MODELS)
        if len(german) == len(english) <= 2:
            pairs |= dict.fromkeys(zip(german, english, strict=True))
    return sorted(
        pair
        for pair in pairs
        if all(
            word.isalpha() and word.lower() not in asked[language] and finders[language](word) is not None
            for language, word in zip(MODELS, pair, strict=True)
        )
    )


def main(modules, models):
    names = {language: read_names(modules, language) for language in LANGUAGES}
    finders = {language: vector_finder(models, language) for language in MODELS}
    concepts = choose_concepts(
        modules, names, lambda symbol: all(find(names[code][symbol]) is not None for code, find in finders.items())
    )
    seed = choose_seed(names, concepts, finders)
    files = {
        "names.json": json.dumps({code: [named[s] for s in concepts] for code, named in names.items()}).encode(),
        "seed.json": json.dumps(dict(zip(MODELS, zip(*seed, strict=True), strict=True))).encode(),
    }
    for number, emoji in enumerate(concepts.values()):
        for name, path in drawings(modules, emoji).items():
            if name != "twemoji.png" or number % 4 == 0:  # some words get two pictures; all would slow the demo
                files[f"pictures/{number}/{name}"] = path.read_bytes()
    for side, (language, find) in enumerate(finders.items()):
        words = [word for word in wordfreq.top_n_list(language, FREQUENT_WORDS) if word.isalpha()]
        words += [pair[side] for pair in seed] + [names[language][symbol] for symbol in concepts]
        found = {word.lower(): vector for word in words if (vector := find(word)) is not None}
        matrix, content = np.array(list(found.values())), io.BytesIO()
        np.save(content, np.rint(127 * matrix / np.abs(matrix).max(axis=1, keepdims=True)).astype(np.int8))
        files |= {f"{language}.npy": content.getvalue(), f"{language}.json": json.dumps(list(found)).encode()}
    with zipfile.ZipFile(OUTPUT, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    print(f"{len(concepts)} concepts, {len(seed)} seed pairs, {OUTPUT.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
