"""Stock Chromium and Firefox behind one small interface, and a reviewer who uses them."""

import json
import shutil
import time
from contextlib import contextmanager
from functools import partial

import pytest

TIMEOUT_SECONDS = 60
WINDOW_SIZE = 1280, 720
READING_SECONDS = 0.38  # a little longer than the page thinks it takes to read a word
QUIET_CHROMIUM = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)
QUIET_FIREFOX = {"network.dns.disabled": True, "app.normandy.enabled": False, "browser.download.folderList": 2}
# WebDriver's code points for the keys that are no characters.
KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "Space": " ", "ArrowDown": "\ue015", "Backspace": "\ue003"}
DECIDING_KEYS = {"Enter", "Space", "a", "x", *"0123456789"}


class ChromiumTab:
    def __init__(self, context, downloads):
        self.page = context.new_page()
        self.page.on("download", lambda download: download.save_as(downloads / download.suggested_filename))
        self.open, self.run, self.close = self.page.goto, self.page.evaluate, self.page.close

    def keys(self, keys):
        for key in keys:
            self.page.keyboard.press(key) if key in KEYS else self.page.keyboard.type(key)

    def click_at(self, x, y, times):
        self.page.mouse.click(x, y, click_count=times)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})


class FirefoxTab:
    def __init__(self, driver):
        self._driver, self._home = driver, driver.window_handles[0]
        driver.switch_to_window(self._home)
        self._handle = driver.open(type="tab")["handle"]

    @property
    def driver(self):
        if self._driver.window != self._handle:
            self._driver.switch_to_window(self._handle)
        return self._driver

    def open(self, url):
        self.driver.navigate(url)

    def run(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None, script_timeout=2000 * TIMEOUT_SECONDS)

    def keys(self, keys):
        self.driver.actions.sequence("key", "keyboard").send_keys("".join(KEYS.get(key, key) for key in keys)).perform()

    def click_at(self, x, y, times):
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"}).pointer_move(x, y)
        for _ in range(times):
            mouse.click()
        mouse.perform()

    def resize(self, width, height):
        frame = self.run("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_rect(width=width + frame[0], height=height + frame[1])

    def close(self):
        self.driver.close()
        self._driver.switch_to_window(self._home)


def find_program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"there is no {names[0]} on PATH")


@contextmanager
def chromium(directory):
    """Yields a function that opens a tab. Downloads go to `directory`."""
    playwright, path = pytest.importorskip("playwright.sync_api"), find_program("chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=QUIET_CHROMIUM.split())
        yield partial(ChromiumTab, browser.new_context(), directory)


@contextmanager
def firefox(directory):
    """Playwright drives only its own build of Firefox, and Mozilla's client drives any."""
    marionette, path = pytest.importorskip("marionette_driver.marionette"), find_program("firefox-esr", "firefox")
    preferences = QUIET_FIREFOX | {"browser.download.dir": str(directory)}
    options = {
        "app": "fxdesktop",
        "port": 0,
        "headless": True,
        "gecko_log": str(directory / "log"),
        "prefs": preferences,
    }
    driver = marionette.Marionette(bin=path, **options)
    try:
        driver.start_session()
        yield partial(FirefoxTab, driver)
    finally:
        driver.quit(in_app=False)
        driver.cleanup()


class Reviewer:
    """A person at one tab of the review page."""

    def __init__(self, tab, url):
        self.tab, self.run = tab, tab.run
        self.open_page(url)
        if self.run("innerWidth") != WINDOW_SIZE[0]:
            tab.resize(*WINDOW_SIZE)

    def open_page(self, url):
        self.tab.open(url)
        record = "(error) => window.errors.push(`${error.reason ?? error}`)"
        self.run(f"(window.errors = [], window.onerror = window.onunhandledrejection = {record}, 0)")
        self.wait_until("!!document.querySelector('#candidates *')")

    def wait_until(self, expression, expected=True):
        """Wait until a JavaScript `expression` equals `expected`. The page polls, which is cheaper than a driver."""
        actual = self.run(
            f"""(async (deadline) => {{
              const evaluate = () => ({expression});
              while (JSON.stringify(evaluate()) !== JSON.stringify({json.dumps(expected)}) && Date.now() < deadline) {{
                await new Promise((resume) => setTimeout(resume, 15));
              }}
              return evaluate();
            }})(Date.now() + {1000 * TIMEOUT_SECONDS})"""
        )
        assert actual == expected, self.run("[document.body.innerText, window.errors]")

    def wait_until_idle(self, extra_seconds=0):
        self.wait_until("document.body.ariaBusy", "false")
        time.sleep(extra_seconds)

    def press_keys(self, keys, text=""):
        """Press each key once the page has answered the last, with time to read before one that decides."""
        for key in keys.split():
            self.wait_until_idle(READING_SECONDS * (key in DECIDING_KEYS))
            self.tab.keys([key])
        self.wait_until_idle()
        if text:
            self.tab.keys(text)

    def save_text(self, key, text):
        self.press_keys(key, text)
        self.press_keys("Enter")

    def press_without_waiting(self, keys, text=""):
        self.tab.keys([*keys.split(), *text])

    def click_element(self, selector, times=1):
        self.wait_until_idle(READING_SECONDS)
        match = f"document.querySelector({selector!r})"
        box = self.run(f"({match}.scrollIntoView({{block: 'nearest'}}), {match}.getBoundingClientRect().toJSON())")
        self.tab.click_at(int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2), times)

    def select_option(self, selector, value):
        self.wait_until_idle()
        select = f"Object.assign(document.querySelector({selector!r}), {{value: {value!r}}})"
        self.run(f"{select}.dispatchEvent(new Event('change', {{bubbles: true}}))")

    def choose_file(self, selector, content):
        file = f"new File([new Uint8Array({list(content)})], 'file')"
        select = f"document.querySelector({selector!r})"
        self.run(
            f"((transfer) => (transfer.items.add({file}), {select}.files = transfer.files, 0))(new DataTransfer())"
        )

    def read_texts(self, selector):
        return self.run(_list_texts(selector))

    def expect_texts(self, selector, *texts):
        self.wait_until(_list_texts(selector), list(texts))

    def expect_visible_text(self, selector, text):
        matches = f"[...document.querySelectorAll({selector!r})]"
        self.wait_until(f"{matches}.some((match) => match.checkVisibility() && match.textContent.includes({text!r}))")

    def expect_word(self, word):
        self.expect_texts("#word h2", word)

    def expect_list(self, *words):
        self.expect_texts("#list .source", *words)

    def expect_in_view(self, selector):
        """Wait until an element is whole on the screen, and neither covered nor cut off."""
        self.wait_until(
            f"""((match) => {{
              const {{ left, top, right, bottom }} = match.getBoundingClientRect();
              const corners = [[left + 3, top + 3], [right - 3, bottom - 3]];
              return corners.every((corner) => match.contains(document.elementFromPoint(...corner)))
                && match.scrollWidth <= match.clientWidth && match.scrollHeight <= match.clientHeight + 2;
            }})(document.querySelector({selector!r}))"""
        )


def _list_texts(selector):
    return f"[...document.querySelectorAll({selector!r})].map((match) => match.value || match.textContent)"
