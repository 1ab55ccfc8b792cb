"""The `demo` verb: lay out the built-in data as a user's files, and run on them."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pictolex.api.evaluate import evaluate
from pictolex.api.induce import induce
from pictolex.core.errors import InputError
from pictolex.core.options import shared_options
from pictolex.core.progress import log, quietly
from pictolex.encoders.base import LIGHT_ENCODER
from pictolex.formats.demo_files import DATA, claim, lay_out_drawings, lay_out_text
from pictolex.formats.files import PathLike, check_output
from pictolex.pipeline.entries import InducedLexicon

SAMPLES = 10
RUN, TEXT_RUN = "run", "gospels-run"
SHOWN_FORMS = 4


@dataclass(frozen=True)
class Demo:
    """`lexicon` comes from the drawings, and `from_text` from the Gospels."""

    lexicon: InducedLexicon
    gold: dict[str, str]
    accuracy: dict[str, float]
    command: str
    run: Path
    from_text: InducedLexicon

    def __str__(self) -> str:
        lines = ["Some translations from drawings"]
        for word in list(self.gold)[:: len(self.gold) // SAMPLES]:
            best = self.lexicon[word][0]
            sure = "" if best.confidence is None else f"  {best.confidence:.0%} sure"
            verdict = "" if best.target == self.gold[word] else f"  (should be: {self.gold[word]})"
            lines.append(f"  {word:22} {best.target:22}{sure}{verdict}".rstrip())
        lines += ["", f"First answers that are right, of {len(self.gold)} words"]
        lines += [f"  {name:22} {share:.1%}" for name, share in self.accuracy.items()]
        lines += ["", f"Some of the {len(self.from_text):,} headwords from the Gospels in Spanish and English"]
        lines += map(self._text_entry, range(SAMPLES * 3, SAMPLES * 33, SAMPLES * 3))
        lines += ["", "To check the translations in your browser:"]
        lines += [f'  pictolex review "{run}"' for run in (self.run, self.run.with_name(TEXT_RUN))]
        return "\n".join(
            [*lines, "", "The inputs are a model for your own. To repeat the run on drawings:", f"  {self.command}"]
        )

    def _text_entry(self, row: int) -> str:
        headword, candidates = self.from_text.headword_at(row), self.from_text.candidates_at(row)
        answer = f"{candidates[0].target:22}  {candidates[0].confidence:.0%} sure" if candidates else ""
        return f"  {headword.text:22} {answer}  ({', '.join(headword.forms[:SHOWN_FORMS])})"


@shared_options()
def demo(
    *,
    languages: tuple[str, str] = ("de", "en"),
    output: PathLike = "pictolex-demo",
    encoder: str = LIGHT_ENCODER,
    threads: int | None = None,
) -> Demo:
    """Translate the names of 250 emoji, drawn by different hands on the two sides; then the words of the Gospels.

    Args:
        languages: two of the 32 languages that the emoji have names in. The Gospels are always Spanish to English.
        output: a folder for the inputs, the lexicons and the saved runs.
        encoder: the picture encoder. The default is the light one, which keeps the first download small.
    """
    folder, (source, target) = Path(output), (code.lower() for code in languages)
    with zipfile.ZipFile(io.BytesIO((DATA / "demo.zip").read_bytes())) as archive:
        names = json.loads(archive.read("names.json"))
        if source == target or not {source, target} <= names.keys():
            raise InputError(f"`languages` takes two different codes out of: {' '.join(names)}.")
        check_output(folder / "lexicon.tsv")
        claim(folder)
        inputs = lay_out_drawings(archive, folder, {code: names[code] for code in (source, target)})

    def run(*kinds: str, **options: Any) -> InducedLexicon:
        chosen = {key: _within(folder, inputs[key]) for key in (*kinds, "words", "candidates")}
        return induce(**chosen, top=20, encoder=encoder if "images" in kinds else None, threads=threads, **options)

    lexicons = {}
    if "vectors" in inputs:
        with quietly():
            lexicons["word vectors"] = run("vectors", "seed", method="text", mapping="vecmap", retrieval="csls")
            lexicons["pictures"] = run("images", method="avgmax")
    last = "both" if lexicons else "pictures"
    lexicons[last] = run(*inputs, output=folder / "lexicon.tsv", save=folder / RUN, languages=(source, target))
    with quietly():
        text = lay_out_text(folder)
        from_text = induce(
            parallel=text,
            languages=("es", "en"),
            threads=threads,
            output=folder / "gospels-lexicon.tsv",
            save=folder / TEXT_RUN,
        )
    log.info("The inputs, and the credits for them, are in %s", folder)
    gold = dict(zip(names[source], names[target], strict=True))
    options = " ".join(
        f"--{key} {value if isinstance(value, str) else ' '.join(value)}" for key, value in inputs.items()
    )
    options += f' --languages {source} {target} --encoder "{encoder}"'
    accuracy = {name: evaluate(lexicon, gold).all["p@1"] for name, lexicon in lexicons.items()}
    return Demo(
        lexicons[last],
        gold,
        accuracy,
        f'cd "{folder}" && pictolex induce {options} --top 20 -o lexicon.tsv',
        folder / RUN,
        from_text,
    )


def _within(folder: Path, names: str | tuple[str, ...]) -> Any:
    return folder / names if isinstance(names, str) else tuple(folder / name for name in names)
