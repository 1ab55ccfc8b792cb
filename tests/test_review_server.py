"""The server behind the review page, without a browser."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from made_up import draw_folders
from saved_runs import ANIMALS, decisions, entry, run_of

import pictolex
from pictolex.web.jobs import build_download_name

ACCEPT = {"word": "perro", "revision": 0, "action": "accept", "text": "dog", "subject": ""}


def asked(url, path, body=None, **headers):
    """The status and content of the answer. The token is that of `url`."""
    home = urlsplit(url)
    with closing(HTTPConnection(home.netloc, timeout=30)) as connection:
        headers = {"Content-Type": "application/json"} | {key.replace("_", "-"): text for key, text in headers.items()}
        address = f"{path}{'&' if '?' in path else '?'}{home.query}"
        connection.request(
            "GET" if body is None else "POST", address, (body is not None and json.dumps(body)) or None, headers
        )
        response = connection.getresponse()
        return response.status, response.getheader("Location") or response.read()


def test_the_server_answers_only_its_own_page(rng, tiny_model):
    draw_folders(rng, [("perro", "dog")])
    with pictolex.review(run_of(ANIMALS, images=("source", "target"), encoder=tiny_model), port=0) as page:
        url = page.url
        assert urlsplit(url).hostname == "127.0.0.1"
        hosts = [{"Host": "example.org"}, {"Host": "localhost.example.org"}]
        origins = [{"Origin": origin} for origin in ("http://example.org", "null", "http://127.0.0.1:1")]
        for headers in [*hosts, *origins, {"Sec_Fetch_Site": "same-site"}]:
            assert asked(url, "/api/decide", ACCEPT, **headers)[0] == asked(url, "/api/words", **headers)[0] == 403
        assert asked(url, "/api/decide", ACCEPT, Content_Type="text/plain")[0] == 415
        for change in ({"text": ""}, {"text": "\ud800"}, {"action": "x"}, {"word": 1}, {"action": "merge"}):
            assert asked(url, "/api/decide", ACCEPT | change)[0] == 400
        assert asked(url, "/api/decide", [1])[0] == asked(url, "/api/bulk?threshold=x")[0] == 400
        assert decisions() == {}
        picture = json.loads(asked(url, "/api/words")[1])["word"]["pictures"][0]["path"]
        assert asked(url, picture)[1][:2] == b"\xff\xd8"
        database = os.path.relpath("run/run.sqlite", Path(pictolex.__file__).parent / "web/static")
        for path in (picture + "99", picture + "9" * 30, f"/static/{database}", "/downloads/../run/run.sqlite"):
            assert asked(url, path)[0] == 404
        for without_token in (url.partition("?")[0], url[:-1], url + "%C3%A9"):
            assert {asked(without_token, path)[0] for path in ("/", "/api/words", picture)} == {403}
            assert asked(without_token, "/api/decide", ACCEPT)[0] == 403
        assert asked(url, "/api/decide", ACCEPT, Origin=url.partition("/?")[0])[0] == 200 and "perro" in decisions()
        with pytest.raises(pictolex.InputError, match="Choose another"):
            pictolex.review("run", port=urlsplit(url).port)


def test_the_address_that_a_browser_is_started_with_works_once():
    with pictolex.review(run_of(), port=0) as page:
        assert asked(page.single_use_url, "/api/words")[0] == 403
        assert asked(page.single_use_url, "/") == (302, f"/?{urlsplit(page.url).query}")
        assert asked(page.single_use_url, "/")[0] == 403 and asked(page.url, "/")[0] == 200


def test_a_decision_and_its_author_outlast_a_kill():
    command = [sys.executable, "-m", "pictolex", "review", run_of(), "--port", "0", "--as", "Ana María"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert asked(server.stdout.readline().strip(), "/api/decide", ACCEPT)[0] == 200
        finally:
            server.kill()
    assert entry("perro").decision.author == "Ana María" and entry("perro").translations[0].checked


def test_a_job_reports_its_steps_as_data():
    with pictolex.review(run_of(), port=0) as page:
        job = json.loads(asked(page.url, "/api/jobs/reinduce", {})[1])
        while job["running"]:
            time.sleep(0.05)
            job = json.loads(asked(page.url, "/api/jobs/reinduce")[1])
    assert (job["step"], job["total"]) == ("Saving the candidates", 1) and "problem" not in job


def test_downloads_are_named_apart():
    assert build_download_name("bible", ("sw", "en"), "xlsx", {}) == "bible.sw-en.xlsx"
    choices = {"reverse": True, "only_new": True, "only_checked": False, "min_confidence": 0.55}
    assert build_download_name("bible", ("sw", "en"), "tbx", choices) == "bible.en-sw.new.from-55.tbx"
    assert build_download_name("", (), "csv", {"languages": ("../a", "b")}) == "_a-b.csv"
