"""Write the commonest words of each language in wordfreq, with their frequencies, for corpus/language_id.py.

Loading all of wordfreq's lists would add most of a second to every run.

    python scripts/build_language_profiles.py
"""

import json

import wordfreq

from pictolex.corpus.language_id import PROFILE_WORDS, PROFILES_PATH

CREDIT = "From wordfreq 3.1 (Robyn Speer), under CC BY-SA 4.0. Frequencies are per 10,000 words."


def build_profile(code: str) -> dict[str, int]:
    words = [word for word in wordfreq.top_n_list(code, 2 * PROFILE_WORDS, "small") if word.isalpha()][:PROFILE_WORDS]
    return {word: round(10_000 * wordfreq.get_frequency_dict(code, "small")[word]) for word in words}


if __name__ == "__main__":
    # wordfreq splits Korean words into morphemes, which pictolex's tokenizer does not.
    codes = sorted(set(wordfreq.available_languages("small")) - {"ko"})
    rows = [f'"{code}": {json.dumps(build_profile(code), ensure_ascii=False)}' for code in codes]
    PROFILES_PATH.write_text(f'{{"credit": "{CREDIT}", "profiles": {{\n' + ",\n".join(rows) + "\n}}\n", "utf-8")
