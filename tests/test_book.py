import re
import shutil
from pathlib import Path

import polib
import pytest
from made_up import draw_folders
from saved_runs import ANIMALS, edit, run_of
from text_runs import text_run

import pictolex
from pictolex.core.entries import PARTS_OF_SPEECH, Headword
from pictolex.exports import book as book_module
from pictolex.exports.messages import CATALOGUE_DIRECTORY, PLACEHOLDER
from pictolex.formats.downloads import Credit, write_credits

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
FORMS = ("amo", "amas", "ama", "amamos", "amáis", "aman", "amé", "amaríamos")
SPANISH = {
    Headword("ñu", count=2): [("gnu", 0.9, 2)],
    Headword("oso", count=9): [("bear", 0.6, 8), ("bare", 0.25, 1)],
    Headword("banco", count=10): [
        ("bank", 0.9, 6, "Fui al banco.", "I went to the bank."),
        ("bench", 0.8, 3, "Un banco <b>roto</b>.", "Broken benches."),
    ],
    Headword("amar", count=30, forms=FORMS): [("love", 0.95, 25)],
    Headword("árbol", count=5): [("tree", 0.95, 5)],
    Headword("nube", count=5): [("cloud", 0.95, 5)],
    Headword("chal", count=5): [("shawl", 0.95, 5)],
    Headword("cuna", count=5): [("cradle", 0.95, 5)],
    Headword("manzana", count=5): [("apple", 0.95, 5)],
    Headword("hombre", count=5): [("man", 0.95, 5)],
    Headword("vago", count=2): [("the", 0.05, 1)],
    Headword("Ana", "name", 3): [("Anna", 0.99, 3)],
    Headword("00", "number", 3): [("00", 0.99, 3)],
}


def book(**options):
    done = pictolex.export("run", "book.html", **options)
    return done, re.sub("(?s)<(style|script)>.*?</\\1>", "", Path("book.html").read_text("utf-8"))


def outline(page, part):
    """A part's letter headings and headwords, in order."""
    section = re.search(f'(?s)<section id="{part}".*?(?=class="part|</main>)(?<!"{part}" )', page)[0]
    return " ".join(re.findall(r'(?:<h3>|class="headword"[^>]*>)([^<]+)', section))


def words_of(page):
    return " ".join(re.sub("<[^>]+>", "", page).split())


def test_the_order_is_the_languages_own_or_the_given_one():
    text_run(SPANISH, languages=("es", "en"))
    _, page = book()
    assert "<title>Spanish–English dictionary</title>" in page
    assert outline(page, "words") == "A amar árbol B banco C chal cuna H hombre M manzana N nube Ñ ñu O oso"
    assert outline(page, "names") == "A Ana"
    assert outline(page, "index").startswith("A Anna apple B bank bear bench C cloud cradle")
    assert re.search(r'id="(\w+)"[^>]*><p><bdi[^>]*>oso<', page)[1] == re.search(r'"#(\w+)"><bdi[^>]*>oso<', page)[1]
    _, page = book(alphabet="o ñ n m h c ch b a", title="Palabras <nuestras>", no_names=True)
    assert outline(page, "words") == "O oso Ñ ñu N nube M manzana H hombre C cuna Ch chal B banco A amar árbol"
    assert "Palabras &lt;nuestras&gt;</h1>" in page and "Ana" not in page


def test_senses_have_their_shares_and_examples_and_words_their_forms():
    text_run(SPANISH, languages=("es", "en"))
    _, page = book()
    text = words_of(page)
    assert (
        "banco 1 bank (60% of uses) Fui al banco. I went to the bank. (ref 3) "
        "2 bench (30% of uses) Un banco &lt;b&gt;roto" in text
    )
    assert "Broken <b>benches</b>." in page and "amar love Forms: amo, amas, ama, amamos, amáis, …" in text
    assert "oso bear ?" in text and "bare" not in text
    assert "bench banco Broken benches. Un banco" in words_of(book(reverse=True)[1])


def test_what_is_left_out_is_counted():
    text_run(SPANISH, languages=("es", "en"))
    edit("oso", "note", "ask the teacher")
    done, page = book()
    omissions = "Left out: 1 word without a likely translation, 1 unlikely suggestion, 1 number, 1 reviewer"
    assert omissions in str(done) and omissions in words_of(page) and "A person checked" not in page
    assert not re.search("teacher|vago|>00<", page)
    pictolex.decide("run", accepted=[("vago", "the")])
    done, page = book(notes=True, numbers=True)
    assert not done.left_out and "A person checked 1 translation," in words_of(page)
    assert "vago the ✓" in words_of(page) and "teacher" in page and outline(page, "words").startswith("# 00 A")


def test_a_script_of_many_characters_gets_ranges():
    run_of({chr(0x4E00 + n): {f"w{n}": 0.9} for n in range(120)}, languages=("zh", "en"))
    assert outline(book()[1], "words").startswith("一–七 一 丁 丂 七 丄–万")


def test_pictures_have_their_credits(rng, tiny_model):
    draw_folders(rng, [("perro", "dog"), ("gato", "cat")])
    write_credits(Path("source/perro"), {"1.png": Credit("https://example.org/?a&b", "<i>Ana", "CC BY 4.0")})
    write_credits(Path("target/dog"), {"1.png": Credit("javascript:alert(1)", "", "CC0")})
    run_of(ANIMALS, images=("source", "target"), encoder=tiny_model)
    page, back = book()[1], book(reverse=True)[1]
    assert page.count("data:image/jpeg") == 2
    assert re.search(r'href="https://example.org/\?a&amp;b".*&lt;i&gt;Ana, CC BY 4.0', page)
    assert "CC0" in back and 'href="javascript' not in back


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())


def opened(browser):
    book()
    page = browser.new_page(offline=True)
    page.goto(Path("book.html").absolute().as_uri())
    return page


def test_the_search_finds_forms_and_translations(browser):
    text_run(SPANISH, languages=("es", "en"))
    page = opened(browser)
    for typed, expected in {
        "AMARIAMOS": ["amar"],
        "man": ["hombre", "manzana", "amar"],
        "arbol": ["árbol"],
        "<b>": [],
    }.items():
        page.fill("#search input", typed)
        assert page.locator(".headword:visible").all_inner_texts() == expected
    page.fill("#search input", "amé")
    assert page.inner_text(".matched") == "amé is a form of:"
    page.fill("#search input", "")
    assert page.locator("article:visible").count() == 11


def test_printed_pages_have_guide_words(browser):
    words = [f"{a}{b}{c}" for a in "bdk" for b in "aeiou" for c in "bdfgklmnprst"]
    entries = {Headword(w, count=1): [(w[::-1], 0.9, 1, f"{w} and so on " * (n % 9), "-")] for n, w in enumerate(words)}
    text_run(entries)
    page = opened(browser)
    page.fill("#search input", "bab")
    page.evaluate("""addEventListener("beforeprint", () => {
        const texts = (page, selector) => [...page.querySelectorAll(selector)].map((each) => each.textContent);
        printed = [...document.querySelectorAll(".page")].map((p) => [texts(p, ".guide"), texts(p, ".headword")]);
    })""")
    for paper in ("A4", "Letter"):
        pdf, printed = page.pdf(format=paper), page.evaluate("printed")
        assert len(re.findall(rb"/Type /Page\b", pdf)) == 1 + len(printed) > 3
        assert all(guides == [headwords[0], headwords[-1]] for guides, headwords in printed)
        assert [word for _, headwords in printed for word in headwords] == words + sorted(word[::-1] for word in words)
    page.fill("#search input", "")
    assert page.locator("main article:visible .headword").all_inner_texts() == words


@pytest.mark.parametrize(
    ("tag", "title", "size"),
    [
        ("fr", "Dictionnaire swahili–français", "4 entrées et 4 traductions"),
        ("es-MX", "Diccionario suajili–español (México)", "4 entradas con 4 traducciones"),
        ("pt-BR", "Dicionário suaíli–português (Brasil)", "4 entradas com 4 traduções"),
        ("id", "Kamus Swahili–bahasa Indonesia", "4 entri dengan 4 terjemahan"),
        ("fi", "Swahili–Finnish dictionary", "4 entries with 4 translations"),
    ],
)
def test_the_books_sentences_follow_the_gloss_language(tag, title, size):
    run_of(languages=("sw", tag))
    _, page = book(min_confidence=0, top=1)
    assert f"<title>{title}</title>" in page and size in page
    assert ("nobody has checked" in page) == (tag == "fi")


def test_each_catalogue_has_every_message_with_its_placeholders():
    template = polib.pofile(CATALOGUE_DIRECTORY / "book.pot")
    sources = "".join(path.read_text("utf-8") for path in CATALOGUE_DIRECTORY.parent.glob("templates/*.html"))
    used = re.findall(
        r'messages\.format(?:_count)?\("([^"]+)"', sources + Path(book_module.__file__).read_text("utf-8")
    )
    used += [abbreviation for _, abbreviation in PARTS_OF_SPEECH.values()]
    assert set(used) <= {message.msgid for message in template}
    for path in CATALOGUE_DIRECTORY.glob("*.po"):
        catalogue = polib.pofile(path)
        assert [message.msgid for message in catalogue.translated_entries()] == [message.msgid for message in template]
        for message in catalogue:
            for text in message.msgstr_plural.values() or [message.msgstr]:
                assert sorted(PLACEHOLDER.findall(text)) == sorted(PLACEHOLDER.findall(message.msgid)), (path, text)


def test_a_users_catalogue_is_text_and_may_be_partial():
    run_of()
    header = 'msgid ""\nmsgstr "Language: sw\\nPlural-Forms: nplurals=2; plural={};\\n"\n\n'
    Path("sw.po").write_text(header.format("n != 1") + 'msgid "Words"\nmsgstr "<b>Maneno {0.x}"\n')
    _, page = book(catalogue="sw.po")
    assert '<html lang="sw"' in page and "<h2>&lt;b&gt;Maneno {0.x}</h2>" in page and "3 entries" in page
    Path("sw.po").write_text(header.format("import os"))
    with pytest.raises(pictolex.InputError, match="Plural-Forms"):
        book(catalogue="sw.po")
