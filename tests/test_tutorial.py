"""The README and the tutorial, command by command."""

import re
import shlex
import shutil
from pathlib import Path
from urllib.request import Request, urlopen

import openpyxl
import pytest
from made_up import draw_folders, parallel_text, rotated_spaces, write, write_pairs, write_space
from parallel_files import load_gospels, write_docx
from saved_runs import decisions
from test_terms import MEMORY

import pictolex
from pictolex.formats.dictionaries import read_dictionary
from pictolex.web.server import ReviewPage

README, TUTORIAL = ((Path(__file__).parents[1] / name).read_text("utf-8") for name in ("README.md", "docs/tutorial.md"))
ENGLISH = {"perro": "dog", "gato": "cat", "bicicleta": "bicycle", "manzana": "apple", "paraguas": "umbrella"}


@pytest.fixture
def bible(rng):
    """Lays out the inputs of the jobs, and returns the right pairs of the made-up Bible."""
    draw_folders(rng, list(ENGLISH.items()), ("drawn", "unused"))
    Path("photos").mkdir()
    for name, word in re.findall(r"^(photos/(\w+).*)", TUTORIAL, re.M):
        shutil.copy(next(Path("drawn", word).iterdir()), name)
    write("names.txt", "\n".join(ENGLISH.values()))
    swahili, english, pairs = parallel_text(rng)
    write("swahili.txt", "\n".join(swahili)), write("english.txt", "\n".join(english))
    unit = '<tu><tuv xml:lang="en-GB"><seg>{}</seg></tuv><tuv xml:lang="fr-FR"><seg>{}</seg></tuv></tu>'
    write(
        "memory.tmx",
        f'<tmx><header srclang="en-GB"/><body>{"".join(map(unit.format, *MEMORY, strict=True))}</body></tmx>',
    )
    write_pairs("glossary.tsv", [("keyboard", "clavier")])
    spanish, english = (side[3000:3500] for side in load_gospels())
    write_docx("original.docx", [" ".join(english[start : start + 4]) for start in range(0, 500, 4)])
    write_docx("translation.docx", [" ".join(spanish[start : start + 5]) for start in range(20, 500, 5)])
    return pairs


@pytest.fixture
def run(cli, tiny_siglip, monkeypatch):
    """Runs a page's command with a tiny encoder, which cannot use the built-in English names."""
    monkeypatch.setattr(ReviewPage, "wait", lambda page: None)

    def run(line):
        verb, *words = shlex.split(line, comments=True)
        more = ["--port", 0] * (verb == "review") + ["--encoder", tiny_siglip] * ("--images" in words)
        more += ["--workspace", "runs"] * (verb == "review" and not words)
        code, output, error = cli(verb, *words, *more, *["--candidates", "names.txt"] * ("photos" in words))
        assert code == 0, error
        return verb, output

    return run


def commands(page):
    return re.findall("^pictolex (.*)", "\n".join(re.findall(r"```\w*\n(.*?)```", page, re.S)), re.M)


def test_the_readme(rng, bible, run):
    source, target, pairs = rotated_spaces(rng, 200)
    write_space("es.vec", source), write_space("en.vec", target)
    write_pairs("seed.tsv", pairs[:100]), write_pairs("gold.tsv", pairs[100:])
    draw_folders(rng, pairs[100:110], ("pictures/es", "pictures/en"))
    outputs = dict(map(run, commands(README)))
    assert "100.0" in outputs["evaluate"] and ("password", "mot de passe") in read_dictionary("terms.tbx").pairs
    assert all(word in Path("dictionary.html").read_text("utf-8") for word in bible[0])


def test_the_tutorial(bible, run, monkeypatch):
    def accept_a_word(page):
        body = b'{"word": "perro", "action": "accept", "text": "dog", "revision": 0, "subject": ""}'
        urlopen(Request(page.url.replace("?", "api/decide?"), body, {"Content-Type": "application/json"})).close()

    outputs = {}
    for line in commands(TUTORIAL):
        monkeypatch.setattr(ReviewPage, "wait", accept_a_word if "es-en" in line else lambda page: None)
        if line.startswith("decide"):
            book = openpyxl.load_workbook("to-check.xlsx")
            labels = [cell.value for cell in book.active[1]]
            next(row for row in book.active if row[0].value == "gato")[labels.index("correction")].value = "cat"
            book.save("to-check.xlsx")
        outputs |= dict([run(line)])
    assert outputs["review"].startswith("http://127.0.0.1:") and outputs["translate"].startswith("perro\t")
    assert {word: made[:2] for word, made in decisions("es-en").items()} == {
        "perro": ("checked", ["dog"]),
        "gato": ("checked", ["cat"]),
    }
    assert {("perro", "dog"), ("gato", "cat")} <= set(read_dictionary("dictionary.lift").pairs)
    assert "Diccionario ilustrado" in Path("dictionary.html").read_text("utf-8")
    assert pictolex.evaluate("sw-en.xlsx", bible).all["p@1"] > 0.9
    terms = read_dictionary("termbase.tbx").pairs
    assert ("power cable", "câble de courant") in terms and ("keyboard", "clavier") not in terms
    terms = {(source.lower(), target.lower()) for source, target in read_dictionary("client.tbx").pairs}
    assert "<seg>Jesus wept.</seg>" in Path("client.tmx").read_text("utf-8")
    assert ("eternal life", "vida eterna") in terms
