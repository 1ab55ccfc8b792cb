"""The verb: folders, resuming, tables, and what the user is told."""

import json
import re
import signal
import subprocess
import sys
import threading
import unicodedata
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from mock_web import (  # noqa: F401
    be_commons,
    dripping,
    fetch_from,
    fetch_links,
    picture,
    pictures,
    saved,
    serve_fixture,
    server_fixture,
)

import pictolex
from pictolex import InputError
from pictolex.formats.downloads import Credit, get_directory_name, read_credits, read_image_table, read_progress
from pictolex.formats.images import list_images

AWKWARD = [
    *r"AC/DC AC\DC AC-DC .. . .hidden CON con nul.txt com¹ Pole pole POLE a:b a. straße strasse ılık ilik 17".split(),  # noqa: SIM905
    *(
        "scale-model",
        "index.tsv",
        "Thumbs.db",
        "BZh",
        "é",
        "e\u0301",
        "a b",
        "a  b",
        "a\u00a0b",
        "犬",
        "كلب",
        "ß" * 200,
    ),
]


def test_every_word_comes_back_exactly(server, tiny_model):
    be_commons(server, count=1)
    report = fetch_from(server, AWKWARD)
    assert report.saved == len(AWKWARD) and [path.name for path in Path().iterdir()] == ["out"]
    assert {word: [file.name for file in files] for word, files in list_images("out").items()} == {
        word: ["001.png"] for word in AWKWARD
    }
    assert set(pictolex.encode("out", encoder=tiny_model).words) == set(AWKWARD)
    assert fetch_from(server, AWKWARD).finished_before == len(AWKWARD)


@given(st.lists(st.text(min_size=1, max_size=60)))
def test_folder_names_suit_every_system(words):
    words = {form for word in words + AWKWARD for form in (word, word.upper(), unicodedata.normalize("NFD", word))}
    names = [get_directory_name(word) for word in words]
    assert len({unicodedata.normalize("NFD", name.upper().casefold()) for name in names}) == len(words)
    for name in names:
        assert not re.search(r'[\0-\x1f<>:"/\\|?*.]|^ | $|^(con|nul|prn|aux|com.|lpt.)$', name.lower())
        assert len(name.encode()) <= 255


def test_a_second_run_asks_only_for_what_is_missing(server):
    be_commons(server, count=4)
    words = ["perro", "nada"]
    fetch_from(server, words, top=2)
    server.seen.clear()
    Path("out/perro/001.png").unlink()
    report = fetch_from(server, words, top=2)
    assert not server.seen and report.finished_before == 2 and report.succeeded
    fetch_from(server, words, top=3)
    assert saved() == pictures("perro1", "perro2", "perro3") and len(server.asked("/p/")) == 2
    assert read_credits(Path("out/perro"))["004.png"].author == "By perro3"


def test_a_passing_failure_is_made_good_by_the_next_run(server):
    be_commons(server)
    server.routes["/p/perro1"] = [(500, {}, b""), picture("/p/perro1")]
    assert fetch_from(server).unfinished == ["perro"]
    assert not fetch_from(server).unfinished and saved() == pictures("perro0", "perro2", "perro1")
    assert len(server.asked("/p/")) == 4


def test_a_word_whose_every_picture_failed_is_not_finished(server):
    server.routes["/a"] = [b"<html>Log in to use this network</html>", picture("a")]
    assert not fetch_links(server, "/a").succeeded and fetch_links(server, "/a").saved == 1


def test_new_rows_in_a_table_are_fetched(server):
    fetch_links(server, "/p/a")
    fetch_links(server, "/p/a", "/p/b")
    assert saved() == pictures("a", "b") and len(server.seen) == 2


def test_the_users_own_files_are_kept(server):
    be_commons(server)
    own = {"perro/001.png": picture("/p/perro0"), "oso/word.txt": b"gato", "oso/1.png": b"x", "18/1.png": b"x"}
    for name, content in (own := own | {"index.tsv": b"pez\t18"}).items():
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).write_bytes(content)
    fetch_from(server, ["perro", "oso", "18"], top=2)
    assert all(Path("out", name).read_bytes() == content for name, content in own.items())
    assert saved() == pictures("perro0", "perro1") and list(read_credits(Path("out/perro"))) == ["002.png"]
    counts = {word: len(files) for word, files in list_images("out").items()}
    assert counts == {"perro": 2, "oso": 2, "18": 2, "gato": 1, "pez": 1}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_ends_at_once_and_resumes(server, ending):
    be_commons(server)
    stalled = threading.Event()
    server.routes["/p/perro1"] = [lambda handler: stalled.set() or dripping(b"", b"")(handler), picture("/p/perro1")]
    Path("words.txt").write_text("perro")
    # A job in the background inherits an order to ignore Ctrl-C.
    start = "import signal, runpy; signal.signal(2, signal.default_int_handler);"
    start += "runpy.run_module('pictolex', run_name='__main__')"
    line = f"fetch words.txt -o out --language es --timeout 600 --address {server.url}"
    with subprocess.Popen([sys.executable, "-c", start, *line.split()], stderr=subprocess.PIPE) as process:
        try:
            assert stalled.wait(60)
            process.send_signal(getattr(signal, ending))
            assert b"Traceback" not in process.communicate(timeout=60)[1] and process.returncode in (130, -9)
        finally:
            process.kill()
    assert fetch_from(server).saved == 2 and saved() == pictures("perro0", "perro1", "perro2")
    assert len(server.asked("/p/perro0")) == 1


def test_the_summary_and_the_exit_code(server, cli):
    be_commons(server)
    server.routes["/p/perro0"] = b"<html>"
    Path("words.txt").write_text("perro\nnada\n")
    line = f"fetch words.txt --language es --address {server.url} -o"
    summary = "Pictures saved in out: 2\nWords with pictures: 1 of 2\nNothing found for: nada\n"
    assert cli(line, "out") == (0, summary + "Pictures skipped: 1 × not a picture\n", "")
    assert cli(line, "out")[0] == 0
    server.routes["/w/api.php"] = {"batchcomplete": True}
    assert cli(line, "empty")[0] == 1


def test_a_run_that_brings_nothing_gives_up(server):
    server.routes["/w/api.php"] = (400, {}, b"")
    report = fetch_from(server, [f"w{at}" for at in range(200)], rate=1200)
    assert "in a row" in report.stopped and len(server.seen) < 100 and len(report.unfinished) == 200


@pytest.mark.parametrize(
    ("options", "finding"),
    [
        ("--language=", "Name the words' language"),
        ("--language far.test/", "takes a code"),
        ("--source bing", "Choose from"),
        ("--source searxng --address=", "needs your instance"),
        ("--source table", "no http(s) address"),
        ("--address box.test", "must begin with"),
        ("--address http://me:hush@box.test", "with a password"),
        ("--allow box.test:port", "not a valid address"),
        ("--top 0", "above 0"),
        ("--top 501", "at most 500"),
        ("--contact nobody", "e-mail or web address"),
        ("-o words.txt", "is a file"),
    ],
)
def test_bad_options_are_refused_early(server, cli, options, finding):
    Path("words.txt").write_text("perro")
    code, _, error = cli(f"fetch words.txt -o out --language es --address {server.url} {options}")
    assert code == 2 and finding in error and "hush" not in error and not server.seen and not Path("out").exists()


def test_a_folder_serves_one_language_and_one_run(server):
    be_commons(server)
    fetch_from(server, ["pie"])
    with pytest.raises(InputError, match="for `language=es`"):
        fetch_from(server, ["pie"], language="en")
    with FileLock("out/.fetch.lock"), pytest.raises(InputError, match="Another fetch"):
        fetch_from(server)


@pytest.mark.parametrize("name", ["credits.json", "fetch.json"])
@pytest.mark.parametrize(("content", "finding"), [({"format": 2}, "newer pictolex"), ([], "damaged")])
def test_records_that_cannot_be_read_are_refused(server, name, content, finding):
    fetch_links(server, "/p/a")
    Path("out/perro", name).write_text(json.dumps(content))
    with pytest.raises(InputError, match=finding):
        fetch_links(server, "/p/a")


def test_a_folder_without_credits_has_none():
    assert read_credits(Path()) == {}


@pytest.mark.parametrize(
    "text",
    [
        "arco iris\t{a}\n7\t{b}\n",
        "arco iris {a}\n7 {b}",
        "\ufeffMy pictures\r\n\r\nWord;URL\r\narco iris;{a}\r\n7;{b}\r\npez;\r\n",
        "id,Image URL,palabra\n1,{a},arco iris\n2,{b},7\n",
        "1\tarco iris\t{a}\n2\t7\t{b}\n",
    ],
)
def test_tables_as_people_save_them(text):
    a, b = "https://x.test/a.jpg", "HTTP://x.test/b?c=d"
    Path("t.csv").write_bytes(text.format(a=a, b=b).encode())
    assert read_image_table("t.csv") == {"arco iris": [((a,), (a, "", ""))], "7": [((b,), (b, "", ""))]}


def test_a_tables_credits():
    Path("t.csv").write_text('Page URL,word,License,url,Author\nhttp://x.test/p,pez,CC0,http://x.test/a,"Ruiz,\nA."')
    assert read_image_table("t.csv") == {"pez": [(("http://x.test/a",), Credit("http://x.test/p", "Ruiz, A.", "CC0"))]}


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        ("a,http://x.test/a\nb,x.test/b", "t.csv:2: 'x.test/b' is not an address"),
        ("word,url\na,http://x.test/a,b.jpg", "t.csv:2: more cells"),
        ("a,http://x.test/a,http://x.test/b", "several columns"),
        ("http://x.test/a\nhttp://x.test/b", "no column of words"),
    ],
)
def test_unclear_tables_are_refused(text, finding):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=finding):
        read_image_table("t.csv")


def test_progress_in_format_1_is_resumed_without_a_request(server):
    Path("out/perro").mkdir(parents=True)
    Path("out/perro/fetch.json").write_bytes((Path(__file__).parent / "stores/fetch-1.json").read_bytes())
    assert read_progress(Path("out/perro")).taken == ["https://example.org/perro.jpg"]
    report = pictolex.fetch(["perro"], output="out", language="es")  # the fixture lets no name be looked up
    assert (report.finished_before, report.unfinished, report.failed_searches) == (1, [], {})
