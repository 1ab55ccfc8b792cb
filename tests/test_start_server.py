"""The server behind the start and setup pages, without a browser."""

import json
import logging
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from made_up import draw_folders, parallel_text, write
from parallel_files import load_gospels, write_docx
from saved_runs import run_of

import pictolex
from pictolex.core.progress import display, log
from pictolex.encoders import hub
from pictolex.encoders.base import DEFAULT_ENCODER
from pictolex.runs.store import lock_run, open_run
from pictolex.web import worker
from pictolex.web.guard import Tokens
from pictolex.web.start import uploads
from pictolex.web.start.app import make_start_app
from pictolex.web.start.form import build_options
from pictolex.web.start.languages import find_language_tag
from pictolex.web.start.messages import find_message_field, reword_message
from pictolex.web.start.preview import build_preview
from pictolex.web.start.workspace import Workspace

API = "/setup/draft/api"
FORM = {"kind": "dictionary", "has_bilingual_file": False, "term_count": "500", "encoding": "utf-8"}


class Site:
    """A workspace in the directory "runs", with one draft."""

    def __init__(self):
        self.workspace, self.tokens = Workspace(Path("runs").absolute(), None, None), Tokens()
        self.client = make_start_app(self.workspace, "Ana", self.tokens).test_client()
        self.send("POST", "/api/runs", json={"name": "draft", "kind": "dictionary"})
        self.setup = self.workspace.get_setup("draft")

    def send(self, method, path, file=None, **options):
        query = {"token": self.tokens.lasting} | ({} if file is None else {"file": file})
        return self.client.open(path, method=method, query_string=query, **options)

    def upload_file(self, field, name, content="a"):
        return self.send("PUT", f"{API}/files/{field}", name, data=content)

    def save_form(self, *languages, **values):
        return self.send("POST", f"{API}/form", json=FORM | {"languages": languages} | values)

    def build_preview(self):
        return build_preview(build_options(self.setup.form, self.setup.uploads))

    def read_preview_error(self):
        with pytest.raises(pictolex.InputError) as raised:
            self.build_preview()
        arguments = str(raised.value), self.setup.uploads.directory
        return find_message_field(*arguments), reword_message(*arguments)


@pytest.fixture
def site():
    yield (site := Site())
    site.workspace.stop()


def list_files():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


def test_every_route_needs_the_token_and_the_single_use_token_is_spent_for_all_runs(site):
    Path(run_of()).rename("runs/saved")
    for method, path in [
        *(("GET", path) for path in ("/", "/api/runs", "/setup/draft/", f"{API}/state", "/runs/saved/api/words")),
        *((method, f"{API}/files/seed?file=a") for method in ("PUT", "DELETE")),
    ]:
        assert site.client.open(path, method=method, data="a").status_code == 403
    assert site.send("PUT", f"{API}/files/seed", "a", data="a", headers={"Origin": "null"}).status_code == 403
    codes = [
        site.client.get(f"{path}?token={site.tokens.single_use}").status_code for path in ("/", "/", "/runs/saved/")
    ]
    assert codes == [302, 403, 403] and site.send("GET", "/runs/saved/").status_code == 200


def test_nothing_is_written_or_deleted_outside_a_draft(site):
    outside = write("outside.txt", "kept")
    expected_files = list_files()
    for name in ("../a", "a/../../b", str(outside.absolute()), "a\\b", "", "a//b", "a\0", "x" * 256, "a/" * 8 + "b"):
        assert site.upload_file("images", name).status_code == 400
    assert site.send("DELETE", f"{API}/files/images", "../../../../outside.txt").status_code == 400
    assert site.send("GET", f"{API}/thumbnail", "../form.json").status_code == 400
    assert site.upload_file("form.json", "a").status_code == 404
    for name in ("../a", "..", ".a", "a/b", "a:b", "NUL.txt", " ", "x" * 61, "draft", "\ud800"):
        assert list(site.send("POST", "/api/runs", json={"name": name, "kind": "photos"}).json["errors"]) == ["name"]
    assert site.send("POST", "/setup/../api/delete", json={}).status_code == 404
    assert list_files() == expected_files


def test_uploads_are_limited_and_an_incomplete_one_leaves_nothing(site, monkeypatch):
    for name, limit in {"MAX_FILE_BYTES": 10, "MAX_TOTAL_BYTES": 15, "MAX_FILE_COUNT": 3}.items():
        monkeypatch.setattr(uploads, name, limit)
    assert "large is over the limit" in site.upload_file("images", "large", "x" * 11).json["error"]
    sizes = [("a", 10), ("b", 6), ("a", 9), ("b", 1), ("c", 1), ("d", 1)]
    codes = [site.upload_file("images", name, "x" * size).status_code for name, size in sizes]
    assert codes == [200, 400, 200, 200, 200, 400]
    response = site.send("PUT", f"{API}/files/images", "b", data="x", environ_overrides={"CONTENT_LENGTH": "3"})
    assert response.status_code == 400 and [Path(path).name for path in list_files()] == ["form.json", "a", "b", "c"]


def test_a_draft_outlasts_the_server_and_only_a_draft_can_be_discarded(site):
    site.save_form("Wolof", "Fren")
    for field, name in (("seed", "old.tsv"), ("seed", "new.tsv"), ("images", "a/1.jpg"), ("images", "b/1.jpg")):
        site.upload_file(field, name)
    assert "both a file and a folder" in site.upload_file("images", "a").json["error"]
    site.send("DELETE", f"{API}/files/images", "a/1.jpg")
    state = Site().send("GET", f"{API}/state").json
    assert state["form"]["languages"] == ["Wolof", "Fren"]
    assert state["languages"] == [{"name": "Wolof", "tag": "wo"}, None]
    assert [state["files"][field]["names"] for field in ("seed", "images")] == [["new.tsv"], ["b/1.jpg"]]
    Path(run_of()).rename("runs/saved"), write("runs/damaged/run.sqlite", "x" * 200), write("runs/other/a.txt", "")
    with open_run("runs/draft", create=True):  # as a cancelled first save leaves it
        notes = write("runs/draft/notes.txt", "")
    assert site.send("POST", f"{API}/delete", json={}).status_code == 400
    notes.unlink()
    runs = {run["name"]: run for run in site.send("GET", "/api/runs").json["runs"]}
    assert runs.keys() == {"draft", "saved", "damaged"} and runs["saved"]["counts"] and runs["damaged"]["problem"]
    assert not runs["draft"].keys() & {"counts", "problem"}
    codes = [site.send("POST", f"/setup/{name}/api/delete", json={}).status_code for name in (*sorted(runs), "other")]
    assert codes == [400, 200, 400, 404] and not Path("runs/draft").exists()


def test_invalid_values_are_reported_together_by_field(site):
    for values in ({"kind": "other"}, {"encoding": "rot13"}, {"term_count": 5}, {"languages": ["a", 1]}):
        assert site.save_form("English", "French", **values).status_code == 400
    site.save_form("English", "", kind="termbase", has_bilingual_file=True, term_count="0")
    site.upload_file("text-0", "a.tmx"), site.upload_file("text-0", "b.tmx")
    assert site.send("POST", f"{API}/induce", json={}).json["errors"].keys() == {"language-1", "text-0", "term_count"}


def test_languages_are_found_by_name_or_by_tag():
    expected = {"Swahili": "sw", "swahili": "sw", "Deutsch": "de", "Greek": "el", "pt-BR": "pt-BR", "Pirahã": "myp"}
    expected |= {"Ga": "gaa", "ga": "ga", "Unlisted language": "qaa", "Swahli": None, "": None, "zz": None}
    expected |= {"Spa": None, "\ud800": None}
    assert {name: find_language_tag(name) for name in expected} == expected


def test_a_reading_error_names_the_users_file_and_no_option(site):
    spanish, english = ("\n".join(side[:400]) for side in load_gospels())
    site.save_form("Spanish", "English")
    site.upload_file("text-0", "a.txt", english.encode("ascii", "ignore"))
    site.upload_file("text-1", "b.txt", spanish.encode("cp1252", "ignore"))
    field, message = site.read_preview_error()
    assert (
        field == "text-1" and message.startswith("b.txt is not utf-8 text. ") and message.endswith("“More evidence”.")
    )
    site.save_form("Spanish", "English", encoding="windows-1252")
    field, message = site.read_preview_error()
    assert field == "language-0" and message.startswith("a.txt is in English") and "`" not in message
    site.upload_file("images", "IMG_0001.jpg")
    field, message = site.read_preview_error()
    assert field == "images" and message.startswith("Your photos: no picture is named") and "runs" not in message


def test_the_preview_aligns_directories_of_documents(site):
    sides = [side[3000:3120] for side in load_gospels()]
    site.save_form("Spanish", "English")
    for field, verses, size in zip(("text-0", "text-1"), sides, (3, 4), strict=True):
        for name, offset in (("a.docx", 0), ("b.docx", 60)):
            write_docx(name, [" ".join(verses[start : start + size]) for start in range(offset, offset + 60, size)])
            site.upload_file(field, name, Path(name).read_bytes())
    first = site.build_preview()["text"]["items"][0]
    assert first["reference"].startswith("a.docx")
    assert [text[:20] for text in first["texts"]] == [verses[0][:20] for verses in sides]


def test_a_download_is_announced_in_the_preview_and_reported_in_megabytes(site, rng, monkeypatch, capsys, caplog):
    def download(model, name, revision, dry_run=False, tqdm_class=None):
        if dry_run:
            return SimpleNamespace(file_size=3_000_000, will_download=True)
        with tqdm_class(total=3_000_000) as first, tqdm_class(total=3_000_000) as second:
            for progress in (first, second, first, second):
                progress.update(1_000_000)
        return name

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    draw_folders(rng, [("perro", "dog")])
    site.save_form("Spanish", "English", kind="photos")
    site.upload_file("images", "perro.png", Path("source/perro/1.png").read_bytes())
    assert site.build_preview()["download_bytes"] == 1_500_000_000
    monkeypatch.setattr(worker, "SECONDS_BETWEEN_REPORTS", 0)
    monkeypatch.setattr(log, "handlers", [worker.LogReporter()])
    with caplog.at_level(logging.INFO), display.set(worker.report_progress):
        hub.weights_file(DEFAULT_ENCODER)
    announcement, *steps = map(json.loads, capsys.readouterr().out.splitlines())
    assert "3 MB" in announcement["download"] and [(step["done"], step["total"]) for step in steps] == [(0, 3), (1, 3)]


def test_the_page_makes_the_same_run_as_the_api_and_loses_no_evidence(site, rng):
    sources, targets, pairs = parallel_text(rng, 300, 20)
    texts = {"a.txt": sources, "b.txt": targets, "c.txt": [line.replace("a", "u") for line in targets]}
    paths = [write(name, "\n".join(lines)) for name, lines in texts.items()]
    site.save_form("Unlisted language", "Wolof", "Ewe")
    for field, path in zip(uploads.TEXT_FIELDS, paths, strict=False):
        site.upload_file(field, path.name, path.read_bytes())
    site.upload_file("seed", "c.tsv", write("c.tsv", "\t".join(pairs[0])).read_bytes())
    assert site.build_preview()["text"]["items"][0]["texts"] == [lines[0] for lines in texts.values()]
    with lock_run(Path("runs/draft")):
        job = site.send("POST", f"{API}/induce", json={}).json["job"]
        assert site.upload_file("words", "a").status_code == site.save_form("a", "b").status_code == 400
    while job["running"]:
        time.sleep(0.1)
        job = site.send("GET", f"{API}/job").json["job"]
    assert job["stage"] == job["stages"][-1] == "save" and any(note.startswith("Used a.txt") for note in job["notes"])
    pictolex.induce(parallel=paths, seed="c.tsv", languages=["qaa", "wo", "ee"], save="expected")
    actual, expected = (pictolex.translate(run, [word for word, _ in pairs]) for run in ("runs/draft", "expected"))
    assert [entry.candidates for entry in actual.values()] == [entry.candidates for entry in expected.values()]
    site.send("DELETE", f"{API}/files/seed")
    site.save_form("Unlisted language", "Wolof")
    assert site.send("POST", f"{API}/induce", json={}).json["errors"].keys() == {"seed", "language-1"}


def test_the_default_workspace_is_created_only_by_a_run(cli, monkeypatch):
    monkeypatch.setattr("pictolex.web.server.user_documents_path", lambda: Path("Documents"))
    monkeypatch.setattr("pictolex.web.server.ReviewPage.wait", lambda page: None)
    code, output, _ = cli("review --port 0")
    assert code == 0 and output.startswith("http://127.0.0.1:") and not Path("Documents").exists()
    assert "--workspace must be a directory that holds runs" in cli("review --workspace", run_of())[2]
    assert "apply only to the start page" in cli("review run --workspace runs")[2]
