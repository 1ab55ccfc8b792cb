"""The start and setup pages in real browsers: each kind of run from an empty workspace to an export.

To save time, each test runs in one browser, and only Firefox has a delay. PICTOLEX_TEST_DELAY=0.3 runs the three kinds
in both browsers, and adds that many seconds to every request.
"""

import base64
import json
import os
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import browsers
import pytest
from made_up import draw_folders, write, write_pairs
from parallel_files import load_gospels
from test_terms import MEMORY

import pictolex
from pictolex.formats.dictionaries import read_dictionary
from pictolex.runs.store import is_run, lock_run
from pictolex.web import server

DELAY_SECONDS = {"chromium": 0, "firefox": 0.3}
TIMEOUT_SECONDS = 150  # a worker may have to compile the kernels


class User:
    """Clicks and keys are real input events. A dropped file is a synthetic one."""

    def __init__(self, tab, download_directory):
        self.tab, self._download_directory = tab, download_directory

    def read_texts(self, selector):
        """Return the texts of the visible matches, of which there are none during a navigation."""
        visible = f"[...document.querySelectorAll({selector!r})].filter((match) => match.checkVisibility())"
        with suppress(Exception):  # each driver has its own type
            return self.tab.run(f"{visible}.map((match) => match.value || match.textContent)") or []
        return []

    def wait_until(self, predicate):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not predicate():
            assert time.monotonic() < deadline, self.tab.run("document.body.innerText")
            time.sleep(0.2)

    def wait_for_text(self, selector, text=""):
        self.wait_until(lambda: any(text in actual for actual in self.read_texts(selector)))

    def click(self, selector):
        self.wait_for_text(selector)
        self.wait_until(lambda: not self.read_texts("body[aria-busy=true]"))
        match = f"document.querySelector({selector!r})"
        box = self.tab.run(f"({match}.scrollIntoView({{block: 'center'}}), {match}.getBoundingClientRect().toJSON())")
        self.tab.click_at(int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2), 1)

    def type_text(self, selector, text):
        self.click(selector)
        self.tab.run(f"document.querySelector({selector!r}).select()")
        self.tab.keys(text)
        self.tab.run("document.activeElement.blur()")  # which closes the list of suggestions

    def reload_page(self):
        self.wait_until(lambda: not self.read_texts("body[aria-busy=true]"))
        self.tab.open(self.tab.run("location.href"))

    def create_draft(self, kind, name):
        self.click(f"[value={kind}]")
        self.type_text("#name", name)
        self.click("#create")
        self.wait_for_text("#form")

    def drop_file(self, field, path):
        content = base64.b64encode(Path(path).read_bytes()).decode()
        self.tab.run(
            f"""((dataTransfer) => {{
              const bytes = Uint8Array.from(atob("{content}"), (character) => character.charCodeAt());
              dataTransfer.items.add(new File([bytes], {json.dumps(Path(path).name)}));
              const event = Object.assign(new Event("drop", {{ bubbles: true }}), {{ dataTransfer }});
              return document.querySelector("#{field} .drop-zone").dispatchEvent(event);
            }})(new DataTransfer())"""
        )
        self.wait_for_text(f"#{field} li", Path(path).name)

    def add_directory(self, field, directory):
        """Chromium drops the directory. Firefox cannot be made to, so it chooses the files in it."""
        if isinstance(self.tab, browsers.FirefoxTab):
            paths = "\n".join(str(path.absolute()) for path in Path(directory).iterdir())
            self.tab.driver.find_element("css selector", f"#{field} [multiple]").send_keys(paths)
            return
        page = self.tab.page
        box, session = page.locator(f"#{field} .drop-zone").bounding_box(), page.context.new_cdp_session(page)
        data = {"items": [], "files": [str(Path(directory).absolute())], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data})

    def accept_first_candidate(self):
        self.wait_for_text("#candidates h3 bdi")
        pair = self.read_texts("#word h2")[0], self.read_texts("#candidates h3 bdi")[0]
        time.sleep(2 * browsers.READING_SECONDS)
        self.tab.keys(["Enter"])
        self.wait_until(lambda: self.read_texts("#word h2") != [pair[0]])
        return pair

    def export_pairs(self, file_format):
        self.wait_for_text("#word h2")
        self.click("[data-do=export]")
        self.wait_for_text("#export .primary")
        self.tab.run(f"document.querySelector('#export [name=format]').value = {file_format!r}")
        self.click("#export .primary")
        self.wait_for_text("#export-job a")
        path = self._download_directory / self.read_texts("#export-job a")[0]
        # Playwright saves a download only during a call to it.
        self.wait_until(lambda: self.tab.run("true") and path.exists() and path.stat().st_size)
        return read_dictionary(path).pairs


def parametrize_browser(default_name):
    names = list(DELAY_SECONDS) if "PICTOLEX_TEST_DELAY" in os.environ else [default_name]
    return pytest.mark.parametrize("browser", names, indirect=True)


@pytest.fixture(scope="module")
def browser(request, tmp_path_factory):
    download_directory = tmp_path_factory.mktemp("downloads")
    delay = float(os.environ.get("PICTOLEX_TEST_DELAY", DELAY_SECONDS[request.param]))
    with getattr(browsers, request.param)(download_directory) as open_tab:
        yield open_tab, download_directory, delay


@pytest.fixture
def user(browser, tiny_siglip, monkeypatch):
    open_tab, download_directory, delay = browser
    make_start_app = server.make_start_app

    def make_delayed_app(*arguments):
        app = make_start_app(*arguments)
        app.before_request(lambda: time.sleep(delay))
        return app

    monkeypatch.setattr(server, "make_start_app", make_delayed_app)
    with ExitStack() as stack:
        page = stack.enter_context(pictolex.review(workspace="runs", port=0, encoder=tiny_siglip))
        tab = stack.enter_context(closing(open_tab()))
        tab.resize(*browsers.WINDOW_SIZE)
        tab.open(page.url)
        yield User(tab, download_directory)


@parametrize_browser("firefox")
def test_a_dictionary_is_made_despite_errors_a_reload_and_a_cancellation(user):
    sources, targets = (verses[3000:3200] for verses in load_gospels())
    user.create_draft("dictionary", "Slová #1 50%")
    user.type_text("#language-0", "Rusian")
    user.click("#check")
    user.wait_for_text("#language-0-error", "No language is listed as “Rusian”")
    assert user.read_texts("#language-1-error, #text-0-error") == ["Choose a language.", "Add a file."]
    user.type_text("#language-0", "Unlisted language")
    user.type_text("#language-1", "English")
    user.drop_file("text-0", write("<b>source.txt", "\n".join(sources)))
    user.drop_file("text-1", write("target.txt", "\n".join(targets)))
    user.click("#check")
    user.wait_for_text("#preview td", sources[0])
    user.reload_page()
    user.wait_for_text("#preview td", targets[0])
    assert user.read_texts("#preview th") == user.read_texts(".language input") == ["Unlisted language", "English"]
    assert user.read_texts(".files li bdi") == ["<b>source.txt", "target.txt"]
    with lock_run(Path("runs/Slová #1 50%")):  # the worker waits for it
        user.click("#induce")
        user.wait_for_text("#stages .current", "Reading the text")
        user.reload_page()
        user.click("#cancel")
        user.wait_for_text("#form")
    assert not is_run("runs/Slová #1 50%")
    user.click("#check")
    user.click("#induce")
    assert {("mundo", "world"), ("vida", "life")} <= set(user.export_pairs("xlsx"))
    user.click("a[href^='/?']")
    user.wait_for_text("#runs li", "Unlisted language → English · 0 of ")


@parametrize_browser("chromium")
def test_a_termbase_is_made_from_a_memory_that_names_its_languages(user):
    unit = '<tu><tuv xml:lang="en-GB"><seg>{}</seg></tuv><tuv xml:lang="fr-FR"><seg>{}</seg></tuv></tu>'
    units = "".join(map(unit.format, *MEMORY, strict=True))
    user.create_draft("termbase", "Terms")
    user.drop_file("text-0", write("memory.tmx", f'<tmx><header srclang="en-GB"/><body>{units}</body></tmx>'))
    user.click("#check")
    user.wait_for_text("#preview th", "French (France)")
    user.click("#induce")
    assert ("password", "mot de passe") in user.export_pairs("tbx")


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_a_dropped_directory_holds_words_unless_it_joins_other_words(user, rng):
    draw_folders(rng, [("perro", "dog"), ("gato", "cat")])
    user.create_draft("photos", "Photos")
    user.add_directory("images", "source")
    user.wait_for_text("#images .total", "4 files")
    user.add_directory("images", "target/dog")
    user.wait_for_text("#images .total", "6 files")
    assert user.read_texts("#images bdi")[::2] == ["dog/1.png", "gato/1.png", "perro/1.png"]
    user.click("#images .total button")
    user.wait_until(lambda: not user.read_texts("#images li"))
    assert not Path("runs/Photos/.uploads/images").exists()


@parametrize_browser("chromium")
def test_photos_are_named_and_more_evidence_keeps_a_decision(user, rng):
    pairs = [("perro", "dog"), ("gato", "cat"), ("manzana", "apple")]
    draw_folders(rng, pairs)
    for word, _ in pairs:
        write(f"photos/{word}.png", Path("source", word, "1.png").read_bytes())
    write("photos/Thumbs.db", "")
    user.create_draft("photos", "Photos")
    user.type_text("#language-0", "Spanish")
    user.add_directory("images", "photos")
    user.wait_for_text("#images .total", "3 files")
    user.click("#more summary")
    user.drop_file("candidates", write("names.txt", "dog\ncat\napple\n"))
    user.click("#check")
    user.wait_until(lambda: user.read_texts("#preview figure bdi") == ["gato", "manzana", "perro"])
    user.wait_until(lambda: user.tab.run("[...document.images].every((image) => image.naturalWidth === 64)"))
    user.click("#induce")
    accepted_pair = user.accept_first_candidate()

    user.click("a[href^='/setup/']")
    user.wait_for_text("#form .notice", "Your decisions are kept")
    user.drop_file("images", write("paraguas.jpg", Path("target/dog/2.jpg").read_bytes()))
    user.drop_file("seed", write_pairs("known.tsv", [("perro", "dog")]))
    user.click("#check")
    user.wait_for_text("#preview h3", "1 known translation")
    user.click("#induce")
    assert {accepted_pair, ("perro", "dog")} <= set(user.export_pairs("tsv"))
    entries = pictolex.translate("runs/Photos", [accepted_pair[0], "paraguas"])
    assert entries[accepted_pair[0]].decision.state == "checked" and entries["paraguas"].candidates
