"""The review page in real browsers.

To save time, the link is slow only in Firefox, and only where a test is about hurried or crossing decisions.
PICTOLEX_TEST_DELAY=0.3 adds that many seconds to every request of every test.
"""

import os
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import browsers
import pytest
from flask import Response, abort, request
from made_up import draw_folders, write
from saved_runs import ANIMALS, counted_run, decisions, edit, entry, run_of, undo
from sense_runs import create_png, create_sense_run, list_senses
from text_runs import TERMS, text_run

import pictolex
from pictolex.runs.store import lock_run
from pictolex.web import app, server

DELAY_SECONDS = {"chromium": 0, "firefox": 0.3}


@pytest.fixture(scope="module", params=DELAY_SECONDS)
def browser(request, tmp_path_factory):
    """The tests share two tabs, since each new one starts a process. Every server has an origin of its own."""
    download_directory = tmp_path_factory.mktemp("downloads")
    with getattr(browsers, request.param)(download_directory) as open_tab:
        yield [open_tab(), open_tab()], download_directory, DELAY_SECONDS[request.param]


class Site:
    """Servers of the directory "run", behind a link that is slow, and that can hang, fail or lose data."""

    def __init__(self, browser, stack):
        self.tabs, self.download_directory, self._slow_delay = browser
        self._delay = float(os.environ.get("PICTOLEX_TEST_DELAY", 0))
        self._stack, self._pages, self.reviewers = stack, {}, []
        self.answering = threading.Event()
        self.answering.set()
        self.allows_prefetch = True
        self.is_failing = self.loses_requests = self.loses_responses = self.prolongs_jobs = False

    def slow_down(self, delay=0):
        self._delay = self._delay or delay or self._slow_delay

    def filter_request(self):
        if not request.path.startswith("/api/"):
            return None
        if not self.allows_prefetch and self.answering.is_set() and request.path.startswith("/api/words/"):
            abort(503, "The link is down.")
        time.sleep(self._delay)
        self.answering.wait()
        if self.is_failing:
            abort(503, "The link is down.")
        return Response(status=502) if self.loses_requests else None

    def filter_response(self, response):
        if self.prolongs_jobs and request.path == "/api/jobs/export" and "file" in response.json:
            response.data = response.json_module.dumps(response.json | {"running": True})
        return Response(status=502) if self.loses_responses else response

    def get_url(self, author="Ana"):
        if author not in self._pages:
            self._pages[author] = self._stack.enter_context(pictolex.review("run", port=0, author=author))
        return self._pages[author].url

    def open_reviewer(self, author="Ana"):
        self.reviewers.append(browsers.Reviewer(self.tabs[len(self.reviewers)], self.get_url(author)))
        return self.reviewers[-1]


@pytest.fixture
def site(browser, monkeypatch):
    make_app = server.make_app

    def make_filtered_app(*arguments):
        filtered_app = make_app(*arguments)
        filtered_app.before_request(site.filter_request)
        filtered_app.after_request(site.filter_response)
        return filtered_app

    monkeypatch.setattr(server, "make_app", make_filtered_app)
    with ExitStack() as stack:
        yield (site := Site(browser, stack))
        site.answering.set()
        for reviewer in site.reviewers:
            reviewer.wait_until_idle()
            assert reviewer.run("window.errors") == []
            addresses = reviewer.run("performance.getEntriesByType('resource').map((resource) => resource.name)")
            assert all(address.startswith("http://127.0.0.1:") for address in addresses)


def test_two_tabs_neither_wipe_nor_undo_each_other(site):
    site.slow_down()
    run_of()
    first, second = site.open_reviewer(), site.open_reviewer()
    first.save_text("n", "ask Rosa")
    second.save_text("n", "common")
    second.expect_visible_text("#error", "Not saved. perro was changed in another window")
    second.expect_texts("#word .note", "ask Rosa")
    second.press_keys("Enter")
    second.expect_visible_text("#status", "Saved. perro: note ask Rosa | common")
    first.press_keys("2")
    first.expect_visible_text("#error", "Not saved")
    assert decisions() == {"perro": ("open", [], [], "ask Rosa | common")}
    first.press_keys("Enter")
    second.press_keys("j 2")
    first.press_keys("u")
    first.expect_visible_text("#status", "Undone. perro: accepted hound")
    assert decisions() == {"perro": ("open", [], [], "ask Rosa | common"), "gato": ("checked", ["cat"], [], "")}
    first.open_page(site.get_url())  # it now has no steps of its own
    first.press_keys("u")
    first.expect_visible_text("#undo", "gato: accepted cat")
    assert "gato" in decisions()
    first.press_keys("Enter")
    assert "gato" not in decisions()


def test_hurried_keys_and_clicks_decide_only_what_was_seen(site):
    site.slow_down()
    run_of(ANIMALS | {"lobo": {f"wolf {number}": 0.05 for number in range(1, 15)}, "pez": {"fish": 0.5}})
    ana = site.open_reviewer()
    ana.click_element("[data-do=accept]", times=2)
    ana.expect_word("gato")
    ana.wait_until_idle(browsers.READING_SECONDS)
    site.answering.clear()
    ana.press_without_waiting("Enter Enter Enter Enter")
    ana.expect_visible_text("#status", "Saving…")
    ana.expect_visible_text("#warning", "Not taken")
    site.answering.set()
    ana.expect_word("pájaro")
    ana.wait_until_idle(browsers.READING_SECONDS)
    ana.press_without_waiting("1 2")
    ana.expect_word("oso")
    ana.press_keys("j j")
    ana.wait_until_idle(browsers.READING_SECONDS)
    ana.press_without_waiting("1 2")
    ana.expect_texts("[aria-current=true] h3", "wolf 12")
    ana.press_keys("Enter")
    accepted = {word: decision[1] for word, decision in decisions().items()}
    assert accepted == {"perro": ["dog"], "gato": ["kitten"], "pájaro": ["bird"], "lobo": ["wolf 12"]}


def test_typed_text_reaches_only_the_word_that_it_was_seen_beside(site):
    site.slow_down()
    run_of()
    edit("gato", "note", "male", author="Ana")
    site.allows_prefetch = False
    ana = site.open_reviewer()
    site.answering.clear()
    ana.press_without_waiting("j n", "rare")
    ana.press_without_waiting("Enter")
    site.allows_prefetch = True
    site.answering.set()
    ana.expect_texts("#text", "male | rare")
    ana.press_keys("Enter")
    site.allows_prefetch = False
    ana.open_page(site.get_url())
    ana.wait_until_idle(browsers.READING_SECONDS)
    site.answering.clear()
    ana.press_without_waiting("Enter c", "sparrow")  # meant for the next word, which will not come
    site.is_failing = True
    site.answering.set()
    ana.expect_visible_text("#editor", "The word did not come up")
    site.is_failing, site.allows_prefetch = False, True
    ana.press_keys("Enter")
    assert decisions() == {"gato": ("open", [], [], "male | rare")}
    ana.press_keys("Escape c", "tom")
    site.is_failing = True
    ana.press_keys("Enter")
    ana.expect_visible_text("#error", "Not saved. The link is down.")
    site.is_failing = False
    ana.press_keys("Enter")
    assert decisions() == {"gato": ("checked", ["tom"], [], "male | rare")}


def test_two_words_a_second_are_all_saved_over_a_slow_link(site):
    site.slow_down(0.25)
    words = [f"palabra{number}" for number in range(7)]
    run_of({word: {"word": 0.5} for word in words})
    ana = site.open_reviewer()
    ana.wait_until_idle(1)
    for word in words[:-1]:
        assert ana.read_texts("#word h2") == [word]
        if word == words[-2]:
            site.answering.clear()
        ana.press_without_waiting("1")
        time.sleep(0.5)
    ana.expect_word(words[-1])
    site.answering.set()
    ana.wait_until_idle()
    assert list(decisions()) == words[:-1]


def test_a_save_is_retried_until_it_is_recorded_once(site):
    run_of()
    ana = site.open_reviewer()
    ana.wait_until("performance.getEntriesByType('resource').filter(({name}) => name.includes('/words/')).length", 4)
    for failure, word in (("loses_requests", "perro"), ("loses_responses", "gato")):
        ana.wait_until_idle(browsers.READING_SECONDS)
        setattr(site, failure, True)
        ana.press_without_waiting("1")
        ana.expect_visible_text("#error", "1 decision not saved yet")
        assert (word in decisions()) == (failure == "loses_responses")
        setattr(site, failure, False)
        ana.wait_until("document.querySelector('#error').hidden")
    ana.expect_texts("#list [data-state=checked] .source", "perro", "gato")
    assert [undo("Ana") for _ in range(3)] == [["gato"], ["perro"], []]


def test_senses_segments_history_and_drafts(site):
    pictolex.decide(text_run(TERMS), rejected=[("confirmed case", "cas")], author="Ben")
    ana = site.open_reviewer()
    ana.press_keys("j")
    ana.click_element("[data-do=segments]")
    ana.expect_texts("#candidates li:first-child cite", "ref 0")
    ana.select_option(".sense select", "NOUN")
    ana.press_keys("d", "a patient")
    ana.open_page(site.get_url())
    ana.expect_texts("#text", "a patient")
    ana.press_keys("Enter")
    ana.click_element(".history summary")
    ana.expect_visible_text(".history li:last-child", "rejected cas")
    candidate = entry("confirmed case").candidates[0]
    assert (candidate.part_of_speech, candidate.definition) == ("NOUN", "a patient")


def test_a_second_choice_or_correction_replaces_the_first(site, rng, tiny_model):
    draw_folders(rng, [("perro", "dog")])
    run_of(images="source", encoder=tiny_model)  # pictures on one side
    ana = site.open_reviewer()
    ana.wait_until("[...document.images].map((image) => image.naturalWidth)", [64] * 2)
    ana.press_keys("Enter k 2")
    ana.expect_visible_text("#status", "Saved. perro: took back dog, accepted hound")
    ana.save_text("c", "tom cta, puss (pet, informal)")
    assert decisions()["gato"][1] == ["tom cta", "puss (pet, informal)"]
    ana.press_keys("k")
    ana.click_element("#accepted")
    ana.expect_texts("#text", "tom cta, puss (pet, informal)")
    ana.save_text("", "tom cat")
    ana.press_keys("Space ArrowDown Enter")
    accepted = {word: decision[1] for word, decision in decisions().items()}
    assert accepted == {"perro": ["hound"], "gato": ["tom cat"], "pájaro": ["bird", "dog"]}


def test_a_threshold_takes_what_it_promised(site):
    site.slow_down()
    run_of(
        {
            "oso": {"bare": 0.2},
            "sal": {"salt": 0.896},
            "mar": {"sea": 0.9},
            "sol": {"sun": 0.99},
            "pan": {"bread": 0.98},
        }
    )
    edit("sol", "note", "or a note of music?")
    ana = site.open_reviewer()
    ana.expect_texts("#list small:last-child", "20%", "89%", "90%", "99%", "98%")
    ana.press_keys("b")
    ana.expect_visible_text("#bulk-count", "of 1 word.")
    site.answering.clear()
    ana.press_without_waiting("1 0 Enter Backspace Backspace 9 0")  # Enter comes before the count for 10
    site.answering.set()
    ana.expect_visible_text("#bulk-count", "of 2 words.")
    ana.expect_visible_text("#estimate", "Of the 3 unchecked entries at this threshold or above, about 2")
    pictolex.decide("run", rejected=[("pan", "bread")])
    ana.press_keys("Enter")
    ana.expect_visible_text("#bulk-count", "of 1 word.")
    ana.press_without_waiting("Enter Enter Enter Enter")
    ana.expect_list("oso", "sal", "sol", "pan")
    ana.wait_until_idle()
    assert {word: decision[0] for word, decision in decisions().items()} == {
        "mar": "bulk",
        "sol": "open",
        "pan": "open",
    }
    ana.press_keys("b")
    ana.expect_visible_text("#estimate", "takes 1 checked word into account")
    ana.click_element("[data-do=sample]")
    ana.wait_until(
        "[...document.querySelectorAll('#list .source')].map((row) => row.textContent).sort()", ["mar", "sol"]
    )
    sample = ana.read_texts("#list .source")
    ana.press_keys("u")
    ana.expect_visible_text("#status", "Undone. mar: accepted in bulk sea")
    ana.select_option("#state", "sample")
    ana.press_keys("Enter")
    ana.open_page(site.get_url())  # a new sample would lack the word that is now checked
    ana.expect_list(*sample)
    ana.wait_until_idle(browsers.READING_SECONDS)
    ana.run("document.querySelector('#bulk').dispatchEvent(new Event('close'))")  # Chromium can send it a second late
    ana.press_without_waiting("Enter")
    ana.expect_visible_text("#bulk-count", "of 0 words")


def test_the_place_and_the_order_last(site):
    others = {f"mano{number}": {"manner": 0.5} for number in range(60)}
    run_of(
        {
            "zorro": {"fox": 0.5},
            "árbol": {"tree": 0.5},
            **others,
            "hombre": {"man": 0.5},
            "ave": {"bird": 0.5, "woman": 0.1},
        }
    )
    ana = site.open_reviewer()
    ana.press_keys("j s s s s")
    ana.expect_word("árbol")
    ana.press_keys("j")
    ana.expect_word("ave")
    ana.press_keys("/", "man")
    ana.expect_word("hombre")
    ana.expect_texts("#list [data-at='0'] mark", "man")
    ana.press_keys("Escape")
    ana.expect_word("ave")
    ana.press_keys("Space")
    ana.open_page(site.get_url())
    ana.expect_word("ave")
    ana.expect_texts("#list :nth-child(-n+3) > .source", "árbol", "ave", "hombre")
    assert ana.read_texts("#order") == ["alphabet"]


def test_reinducing_shows_progress_keeps_the_place_and_can_be_undone_across(site):
    run_of()
    ana = site.open_reviewer()
    ana.save_text("c", "pooch")
    ana.press_keys("x")
    with lock_run(Path("run")):  # which holds the job up
        ana.press_keys("i")
        ana.wait_until(
            "performance.getEntriesByType('resource').filter(({name}) => name.includes('/reinduce')).length > 1"
        )
        site.loses_requests = True
        ana.expect_visible_text("#reinduce-job", "Re-inducing: waiting for the server to answer")
        site.loses_requests = False
    ana.expect_visible_text("#reinduce-job", "Re-induced")
    ana.expect_word("gato")
    ana.press_keys("u")
    ana.expect_texts("#candidates [data-state=suggested] h3", "kitten", "dog")
    ana.press_keys("u")
    ana.expect_texts("#candidates h3", "dog", "hound")
    next(Path("run").glob("evidence-*/inputs.json")).unlink()
    ana.press_keys("i")
    ana.expect_visible_text("#reinduce-job", "is damaged")
    ana.press_keys("Enter")
    ana.expect_visible_text("#reinduce-job", "Re-inducing failed")


def test_reviewers_see_their_disagreements(site):
    run_of()
    ana = site.open_reviewer("Ana")
    ana.press_keys("Enter")
    ben = site.open_reviewer("Ben")
    ben.press_keys("f")
    ben.expect_visible_text("#word .decision", "Ana")
    ben.press_keys("u")
    ben.expect_visible_text("#status", "You have nothing to undo")
    ben.press_keys("2")
    pictolex.decide("run", write("sheet.csv", "source,target,decision\nperro,hound,reject\n"), author="Cy")
    ana.select_option("#state", "disputed")
    ana.expect_list("perro")
    ana.expect_visible_text(".dissents", "But Ana accepted dog; Cy rejected hound.")
    ana.click_element("[data-edit=settle]")
    ana.expect_visible_text("#state", "Disagreements (0)")
    assert decisions() == {"perro": ("checked", ["hound"], [], "")}


def test_headwords_are_respelt_merged_and_found_by_their_forms(site):
    counted_run()
    ana = site.open_reviewer()
    ana.select_option("#order", "list")
    ana.click_element("#list [data-at='0']")
    ana.expect_visible_text("#word", "seen 10 times")
    ana.expect_visible_text("#candidates li:first-child", "8 times, 80% of its uses")
    ana.press_keys("h Backspace", "ro")
    ana.press_keys("Enter")
    ana.expect_list("perro", "banco", "perrito", "Pedro")
    ana.click_element("[data-form=pero]")
    ana.save_text("", "pero que")
    ana.expect_texts(".forms button", "perro", "perros")
    ana.press_keys("/", "perritos")
    ana.expect_texts("#list mark", "perritos")
    ana.press_keys("Enter")
    ana.save_text("m", "perro")
    ana.expect_visible_text("#word", "seen 15 times")
    assert entry("perritos").word == "perro" and entry("pero que").headword.forms == ("pero",)
    ana.press_keys("u")
    ana.expect_visible_text("#status", "Undone. perrito: merged into perro")
    ana.press_keys("/ Escape")
    ana.select_option("#state", "inconsistent")
    ana.expect_list("banco")


def test_an_export_has_its_choices_and_its_name_and_outlasts_a_reload(site):
    pictolex.decide(run_of(languages=None), accepted=[("gato", "cat")])
    site.prolongs_jobs = True
    ana = site.open_reviewer()
    ana.press_keys("e")
    ana.select_option("#export [name=format]", "html")
    for field, text in {"source": "es", "target": "en", "title": "Mis palabras"}.items():
        ana.run(f"document.querySelector('[name={field}]').focus()")
        ana.press_without_waiting("", text)
    ana.click_element("[name=only_checked]")
    ana.press_without_waiting("Enter")
    ana.wait_until("performance.getEntriesByType('resource').filter(({name}) => name.includes('/export')).length > 1")
    ana.open_page(site.get_url())
    ana.expect_visible_text("#export-job", "Exporting")
    assert ana.run("document.querySelector('#export .primary').disabled")
    site.prolongs_jobs = False
    book = site.download_directory / "run.es-en.checked.html"
    ana.expect_visible_text("#export-job", f"Exported {book.name}. Wrote 1 pair")
    deadline = time.monotonic() + browsers.TIMEOUT_SECONDS
    while not (book.exists() and "</html>" in (page := book.read_text("utf-8"))):
        assert time.monotonic() < deadline
        ana.wait_until_idle(0.1)  # Playwright saves a download only while it is being called
    assert "Mis palabras" in page and "gato" in page and "perro" not in page and list(decisions()) == ["gato"]
    ana.open_page(site.get_url())
    ana.expect_visible_text("#export-job a", book.name)


def test_a_search_from_halfway_down_the_book_shows_the_best_match(site):
    pictolex.export(run_of({f"mano{number}": {"hand": 0.9} for number in range(200)}), "book.html")
    tab = site.tabs[1]
    tab.open(Path("book.html").absolute().as_uri())
    assert tab.run("(scrollTo(0, document.body.scrollHeight / 2), scrollY > innerHeight)")
    tab.run("document.querySelector('#search input').focus({preventScroll: true})")
    tab.keys("mano1")
    first = "document.querySelector('#results .headword')"
    point = f"(({{x, y}}) => [x + 3, y + 8])({first}.getBoundingClientRect())"
    assert tab.run(f"{first}.contains(document.elementFromPoint(...{point})) && {first}.textContent") == "mano1"


def test_small_screens_pictures_and_text_as_text(site, rng, tiny_model):
    odd = "<img src=x>"
    draw_folders(rng, [("كلب", "dog"), ("قط", "cat")])
    lines = (
        [f"هذا كلب &{odd[1:]}!", "هذا قط", "كلب كبير", "قط كبير"] * 5,
        ["this dog", "this cat", "big dog", "big cat"] * 5,
    )
    lists = {"words": ["كلب", odd], "candidates": ["dog", "cat"]}
    pictolex.induce(images=("source", "target"), parallel=lines, **lists, encoder=tiny_model, save="run")
    ana = site.open_reviewer()
    ana.wait_until("[...document.images].slice(0, 4).map((image) => image.naturalWidth)", [64] * 4)
    directions = "[...document.querySelectorAll('blockquote p')].map((p) => getComputedStyle(p).direction)"
    assert ana.run(directions)[:2] == ["rtl", "ltr"]
    ana.save_text("n", "a long note, " * 14)
    ana.expect_in_view("#status")
    for size in ((740, 340), (500, 700)):
        ana.tab.resize(*size)
        for selector in ("#word h2", "#candidates h3", "[data-do=undo]"):
            ana.expect_in_view(selector)
        assert ana.run("document.documentElement.scrollWidth <= innerWidth")
    ana.click_element("#list-toggle")
    ana.press_keys("Enter")
    assert decisions()["كلب"][0] == "open" and not ana.run("actions.checkVisibility()")
    ana.click_element("#list [data-at='1']")
    ana.expect_word(odd)


def test_two_reviewers_edit_one_entry_in_two_gloss_languages(site):
    site.slow_down()
    create_sense_run(("es", "en", "fi"))
    ana, aino = site.open_reviewer("Ana"), site.open_reviewer("Aino")
    ana.press_keys("j")
    aino.press_keys("j")
    aino.expect_visible_text("#candidates li:first-child .equivalent", "pankki")
    aino.press_keys("l")
    ana.press_keys("v Enter")
    ana.expect_visible_text("#warning", "the candidates are not in view")
    ana.press_keys("v Space ArrowDown Space")
    aino.press_keys("ArrowDown Space")  # which no verdict in another language has made stale
    aino.expect_visible_text(".languages", "bank, bench ✓")
    aino.expect_visible_text("#status", "Saved. banco: (fi) accepted penkki")
    ana.press_keys("v")
    ana.click_element("#senses .buttons button")
    ana.save_text("", "shoal، pew")
    ana.select_option("[data-edit='move gloss'][data-subject=pew]", "")
    ana.select_option("[data-edit='merge sense'][data-subject='pew#1']", "bench")
    ana.click_element("[data-subject=bench][data-text=bank]")
    ana.select_option("[data-edit=homograph][data-subject=bank]", "")
    ana.expect_texts("#senses h3, #senses .gloss bdi", "banco1", "bench", "pew", "penkki", "shoal", "banco2", "bank")
    assert list_senses() == [[["bench", "pew", "penkki"], ["shoal"]], [["bank"]]]
    aino.save_text("d", "istuin")
    aino.expect_visible_text("#error", "banco was changed in another window, or by someone else")
    aino.press_keys("Enter")
    ana.press_keys("u")
    ana.expect_texts("#senses h3, #senses .definition", "istuin")


def test_words_pictures_examples_and_duplicates_are_edited(site, monkeypatch):
    site.slow_down()
    monkeypatch.setattr(app, "SEGMENT_PAGE_SIZE", 2)
    create_sense_run()
    ana = site.open_reviewer()
    ana.expect_list("perrito", "banco", "perro")  # the most useful first
    ana.click_element("[data-edit=merge][data-text=perro]")
    ana.expect_list("banco", "perro")
    ana.press_keys("k")
    ana.click_element("#candidates [data-segment='0']")
    ana.press_keys("o")
    ana.click_element("#occurrences [data-do=segments]")
    ana.expect_texts("#occurrences cite", "ref 0", "ref 1", "ref 3")
    ana.click_element("#occurrences [data-segment='3']")
    ana.expect_texts("#occurrences [data-segment]", "☆", "☆", "★")
    assert entry("banco").candidates[0].lines == (3,)
    ana.press_keys("o w", "ñandú")
    ana.press_keys("Enter")
    ana.expect_visible_text("#editor", "Translations of ñandú")
    ana.save_text("", "rhea")
    ana.press_keys("k p")
    for content, selector, text in [(b"text", ".failed", "not a picture"), (create_png("red"), "#status", "a picture")]:
        ana.choose_file("[name=file]", content)
        ana.click_element("#add-picture .primary")
        ana.expect_visible_text(selector, text)
    ana.wait_until("[...document.images].map((image) => image.naturalWidth)", [240])
    assert entry("ñandú").decision.accepted == ("rhea",) and entry("ñandú").decision.pictures == (1,)
