"""Each service, in the shapes that its documentation gives."""

import logging
from itertools import pairwise
from pathlib import Path

import pytest
from mock_web import (  # noqa: F401
    be_commons,
    commons_file,
    fetch_from,
    pictures,
    redirect,
    saved,
    serve_fixture,
    server_fixture,
)

from pictolex import InputError
from pictolex.api.fetch import SERVICES
from pictolex.fetching.base import as_query
from pictolex.fetching.web import Web
from pictolex.formats.downloads import Credit, read_credits

WIKI, BRAVE = "/w/api.php", "/res/v1/images/search"


def credits():
    return list(read_credits(Path("out/perro")).values())


def test_commons_pages_through_results_in_rank_order(server):
    be_commons(server, count=30, most=2)
    server.routes["/p/perro1"] = (404, {}, b"")
    fetch_from(server, top=3, contact="me@example.org")
    assert saved() == pictures("perro0", "perro2", "perro3")
    assert credits()[1] == Credit("https://commons.example/wiki/File:perro2", "By perro2", "CC BY 4.0")
    first, second = (seen.query for seen in server.asked(WIKI))
    assert first.items() >= {"gsrnamespace": "6", "uselang": "es", "iiurlwidth": "330", "generator": "search"}.items()
    assert second == first | {"gsroffset": "2", "continue": "gsroffset||"}
    for seen in server.seen:
        assert seen.headers["User-Agent"].startswith("pictolex/") and "(me@example.org)" in seen.headers["User-Agent"]


def test_credits_are_plain_text(server):
    artist = "<style>a{}</style>Ana &amp;<br>Bo\x1b<span style='display: none'><span>A</span>na</span>!"
    files = [
        commons_file(server, "a", extmetadata={"Artist": {"value": artist}}),
        commons_file(server, "b", extmetadata=[], descriptionurl="javascript:alert(1)"),
        {"title": "File:No info"},
    ]
    server.routes[WIKI] = {"continue": {"iistart": "2020"}, "query": {"pages": dict(enumerate(files))}}
    fetch_from(server)
    assert credits()[0].author == "Ana & Bo !" and credits()[1] == Credit(f"{server.url}/p/b", "", "")
    assert len(server.asked(WIKI)) == 1


@pytest.mark.parametrize(
    "mishap", [{"error": {"code": "ratelimited"}}, (429, {}, b""), (503, {}, b""), (502, {}, b""), lambda _: None]
)
def test_a_search_is_repeated_after_a_passing_failure(server, mishap):
    server.routes[WIKI] = [mishap, be_commons(server)]
    assert fetch_from(server).saved == 3


@pytest.mark.parametrize("source", SERVICES)
@pytest.mark.parametrize("reply", [{"error": {"code": "bad"}}, b"<html>", [[]], {}, {"results": [3], "query": 3}])
def test_a_bad_reply_is_not_taken_for_no_results(server, monkeypatch, source, reply):
    monkeypatch.setenv("BRAVE_API_KEY", "k")
    server.routes[SERVICES[source].endpoint] = reply
    report = fetch_from(server, source=source)
    assert report.unfinished == ["perro"] and report.failed_searches.total() == 1 and not report.succeeded


def test_wikipedia_puts_the_lead_picture_first_and_leaves_out_icons(server):
    article = {"ns": 0, "title": "Canis", "pageimage": "Z_lead"}
    first = [
        commons_file(server, "a"),
        commons_file(server, "logo", mime="image/svg+xml"),
        commons_file(server, "bark", mime="application/ogg"),
        commons_file(server, "tiny", width=20),
        commons_file(server, "poster", extmetadata={"NonFree": {"value": "true"}}),
    ]
    server.routes[WIKI] = [
        {"query": {"redirects": [{"from": "Perro", "to": "Canis"}], "pages": [article]}},
        {"continue": {"gimcontinue": "1|Z", "continue": "gimcontinue||"}, "query": {"pages": first}},
        {"query": {"pages": [commons_file(server, "b"), commons_file(server, "z") | {"title": "Archivo:Z lead"}]}},
    ]
    fetch_from(server, source="wikipedia")
    assert saved() == pictures("z", "a", "b") and credits()[0].author == "By z"
    assert [seen.query["titles"] for seen in server.asked(WIKI)] == ["perro", "Canis", "Canis"]
    assert server.asked(WIKI)[0].query["converttitles"] == "1"


@pytest.mark.parametrize(
    ("source", "codes"),
    [
        ("wikipedia", "zh-hans:zh sr-latn:sr es-419:es zh-hant-tw:zh spa:es nb-no:no yue:zh-yue cmn:zh sh:sh tw:tw"),
        ("wikipedia", "simple:simple be-tarask:be-tarask nds-nl:nds-nl als:als pnb:pnb ceb:ceb fil:tl"),
        ("searxng", "zh-hant:zh-TW sr-latn:sr es-419:es por-br:pt-BR"),
        ("brave", "zh-tw:zh-hant zh:zh-hans es-419:es en-gb:en-gb en-us:en pt-pt:pt-pt pt:pt-br jpn:jp"),
    ],
)
def test_each_service_gets_its_own_code_for_a_language(serve, monkeypatch, source, codes):
    monkeypatch.setenv("BRAVE_API_KEY", "k")
    for language, code in (pair.split(":") for pair in codes.split()):
        service = SERVICES[source](Web((), "a@b.test", 1), language, "http://box.test" * (source == "searxng"), None)
        assert service.code_for(language) == code  # nothing is sent
        assert source != "wikipedia" or service.address == f"https://{code}.wikipedia.org/w/api.php"


@pytest.mark.parametrize(
    "query",
    [
        {"pages": [{"ns": 0, "title": "Perro", "missing": True}]},
        {"pages": [{"title": "Perro", "invalid": True}]},
        {"pages": [{"ns": 0, "title": "Perro", "pageprops": {"disambiguation": ""}}]},
        {"pages": [{"ns": 0, "title": "Animal"}], "redirects": [{"tofragment": "Perros"}]},
        {"interwiki": [{"title": "en:dog", "iw": "en"}]},
    ],
)
def test_wikipedia_gives_nothing_without_an_article_of_the_words_own(server, query):
    server.routes[WIKI] = {"batchcomplete": True, "query": query}
    report = fetch_from(server, ["perro", "C#", "a|b"], source="wikipedia")
    assert len(server.seen) == 1 and not report.unfinished and not report.saved


def be_openverse(server):
    def answer(handler):
        page = int(handler.query["page"])
        result = {
            "url": f"{server.url}/{'p' if page == 1 else 'gone'}/{page}",
            "thumbnail": f"{server.url}/p/small{page}",
            "foreign_landing_url": f"https://photos.example/{page}",
            "creator": "Ana" if page == 1 else None,
            "license": "by-sa" if page == 1 else "cc0",
            "license_version": "1.0",
        }
        return {"result_count": 2, "page_count": 2, "page": page, "results": [result]}

    server.routes["/v1/images/"] = answer


def test_openverse(server):
    be_openverse(server)
    fetch_from(server, source="openverse", language=None)
    assert saved() == pictures("1", "small2")
    assert credits() == [
        ("https://photos.example/1", "Ana", "CC BY-SA 1.0"),
        ("https://photos.example/2", "", "CC0 1.0"),
    ]
    assert server.seen[0].query == {"q": "perro", "page": "1", "page_size": "20"}


@pytest.mark.parametrize(("lifetime", "tokens"), [(36000, 1), (0, 2)])
def test_openverse_trades_its_secret_for_a_token(server, monkeypatch, lifetime, tokens):
    monkeypatch.setenv("OPENVERSE_CLIENT_ID", "me")
    monkeypatch.setenv("OPENVERSE_CLIENT_SECRET", "hush")
    be_openverse(server)
    server.routes["/v1/auth_tokens/token/"] = {"access_token": "pass", "expires_in": lifetime}
    fetch_from(server, source="openverse")
    form = {"client_id": "me", "client_secret": "hush", "grant_type": "client_credentials"}
    assert [seen.form for seen in server.asked("/v1/auth")] == [form] * tokens
    assert [seen.path for seen in server.seen if seen.headers.get("Authorization") == "Bearer pass"] == [
        "/v1/images/"
    ] * 2
    server.routes["/v1/auth_tokens/token/"] = (307, {"Location": "/elsewhere"}, b"")
    assert not fetch_from(server, ["gato"], source="openverse").succeeded and not server.asked("/elsewhere")


def test_searxng(server):
    def result(name):
        return {"img_src": f"{server.url[5:]}/p/{name}", "thumbnail_src": "", "url": f"https://site.example/{name}"}

    pages = [[result("a"), {"url": "https://site.example/text"}], [result("a"), result("b")], [result("b")]]
    server.routes["/sx/search"] = [{"results": results, "unresponsive_engines": []} for results in pages]
    fetch_from(server, source="searxng", address=f"{server.url}/sx/", language="pt_br", rate=600)
    assert saved() == pictures("a", "b") and credits()[1] == ("https://site.example/b", "", "")
    searches = server.asked("/sx")
    assert [seen.query["pageno"] for seen in searches] == ["1", "2", "3"]
    assert searches[0].query.items() >= {"language": "pt-BR", "format": "json", "categories": "images"}.items()
    assert all(later.time - earlier.time >= 0.1 for earlier, later in pairwise(searches))


def test_searxng_with_its_engines_down_is_not_taken_for_no_results(server):
    server.routes["/search"] = {"results": [], "unresponsive_engines": [["bing images", "timeout"]]}
    assert fetch_from(server, source="searxng").unfinished == ["perro"]


def test_searxng_with_its_engines_down_on_a_later_page_does_not_finish_the_word(server):
    def page(*names, down=()):
        return {"results": [{"img_src": f"{server.url}/p/{name}"} for name in names], "unresponsive_engines": down}

    server.routes["/search"] = [page("a"), page(down=[["bing images", "timeout"]]), page("a", "b"), page()]
    assert fetch_from(server, source="searxng", rate=6000).unfinished == ["perro"]
    assert not fetch_from(server, source="searxng", rate=6000).unfinished and saved() == pictures("a", "b")


@pytest.mark.parametrize(
    ("answer", "advice"),
    [((403, {}, b""), "search.formats"), ((429, {"Retry-After": 9000}, b""), "later")],
)
def test_a_refusal_ends_the_run_with_advice(server, answer, advice):
    server.routes["/search"] = answer
    report = fetch_from(server, [f"w{at}" for at in range(30)], source="searxng")
    assert advice in report.stopped and len(server.seen) == 1 and len(report.unfinished) == 30


def test_braves_key_goes_to_its_search_alone(server, serve, monkeypatch, caplog, cli):
    monkeypatch.setenv("BRAVE_API_KEY", "hush-hush\n")
    caplog.set_level(logging.DEBUG)
    other = serve()
    results = [
        {"url": "https://site.example/a", "thumbnail": {"src": f"{server.url}/p/a"}, "properties": {"url": "/big"}},
        {"url": "https://site.example/b", "thumbnail": None, "properties": {"url": f"{other.url}/p/b"}},
    ]
    server.routes[BRAVE] = [{"type": "images", "results": results}, redirect("/on"), (422, {}, b"bad key hush-hush")]
    server.routes["/on"], other.routes["/moved"] = redirect(f"{other.url}/moved"), {"results": []}
    shown = ""
    for word in ("perro", "gato", "pez"):
        Path("words.txt").write_text(word)
        shown += str(
            cli(f"fetch words.txt -o out --source brave --language ja --address {server.url} --allow {other.url}")
        )
    assert saved() == pictures("a", "b") and other.asked("/moved") and "Check BRAVE_API_KEY" in shown
    assert server.seen[0].query.items() >= {"q": "perro", "search_lang": "jp", "spellcheck": "false"}.items()
    assert server.seen[0].headers["X-Subscription-Token"] == "hush-hush"
    assert [seen.path for seen in server.seen + other.seen if "hush" in str(seen)] == [BRAVE] * 3
    assert "hush" not in shown + caplog.text + str([path.read_bytes() for path in Path("out").rglob("*.*")])


@pytest.mark.parametrize(
    ("key", "address", "finding"),
    [("", None, "needs a key"), ("hush\nhush", None, "Copy the key"), ("hush", "http://far.test", "unencrypted")],
)
def test_keys_are_checked_before_any_request(server, monkeypatch, key, address, finding):
    monkeypatch.setenv("BRAVE_API_KEY", key)
    with pytest.raises(InputError, match=finding) as raised:
        fetch_from(server, source="brave", address=address or server.url)
    assert "hush" not in str(raised.value) and not server.seen


@pytest.mark.parametrize(
    ("source", "given", "contact", "address", "a_minute"),
    [
        ("commons", None, "", "https://commons.wikimedia.org/w/api.php", 10),
        ("wikipedia", None, "a@b.test", "https://pt.wikipedia.org/w/api.php", 200),
        ("wikipedia", "https://yo.wikipedia.org/api.php", "", "https://yo.wikipedia.org/api.php", 10),
        ("openverse", "https://api.openverse.org/v1", "", "https://api.openverse.org/v1/images/", 20),
        ("searxng", "http://box.test:81/search?q=a", "", "http://box.test:81/search", 60),
        ("brave", None, "", "https://api.search.brave.com/res/v1/images/search", 60),
    ],
)
def test_each_services_address_and_pace(serve, monkeypatch, source, given, contact, address, a_minute):
    monkeypatch.setenv("BRAVE_API_KEY", "k")
    service = SERVICES[source](Web((), contact, 1), "pt-br", given, None)  # which sends nothing yet
    assert service.address == address and service.queue.pace[:2] == (1, 60 / a_minute)


def test_words_are_not_taken_for_search_syntax():
    for plain in ("perro", "AC/DC", "arco iris", "l'eau", "well-being", "किताब"):
        assert as_query(plain) == plain
    queries = {"-ito": '"-ito"', "a !Kung": 'a "!Kung"', "OR": '"OR"', "intitle:x": '"intitle:x"', 'a_"b*': "a b"}
    assert {word: as_query(word) for word in queries} == queries
