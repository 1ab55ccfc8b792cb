"""Kills, full disks, and caches that are damaged, read-only or shared: nothing is lost, and the next run carries on."""

import logging
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing, contextmanager, nullcontext
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numpy as np
import pytest
from made_up import draw_folders, rotated_spaces, source_names, target_names, write, write_pairs, write_space
from PIL import Image

import pictolex
from pictolex.core.progress import log
from pictolex.encoders import cache, digests
from pictolex.encoders.dinov2 import Dinov2
from pictolex.formats.arrays import read_features

resource = pytest.importorskip("resource")
CACHE, PICTURES = Path("cache", f"features-{cache.VERSION}.sqlite"), 24

# The command line, with a signal to itself at the given call of the given function.
SIGNALLED = """
import itertools, os, pkgutil, signal, sys
from pictolex.cli.main import main
from pictolex.encoders import cache
cache.SAVE_EVERY = 0
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
_, place, name, at, number, *arguments = sys.argv
owner, calls = pkgutil.resolve_name(place), itertools.count(1)
function = getattr(owner, name)
def signalled(*given):
    if next(calls) == int(at):
        os.kill(os.getpid(), int(number))
    return function(*given)
setattr(owner, name, signalled)
sys.exit(main(arguments))
"""


@pytest.fixture
def encoded(rng, tiny_model, caplog):
    """Runs `encode`, checks its features against a run with no faults, and says how many were in the cache."""
    draw_folders(rng, zip(source_names(PICTURES // 2), target_names(PICTURES // 2), strict=True))
    expected = pictolex.encode("source", encoder=tiny_model).features
    shutil.rmtree("cache")

    def run():
        caplog.clear()
        with caplog.at_level(logging.INFO, log.name):
            np.testing.assert_array_equal(pictolex.encode("source", encoder=tiny_model).features, expected)
        return int(re.search(r"(\d+) found in the cache", caplog.text)[1])

    return run


@contextmanager
def room_for(size):
    """No file can grow past this, as on a disk that fills up."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize(
    ("moment", "cached"), [("pictolex.encoders.dinov2:Dinov2 encode 10", 9), ("os fsync 1", PICTURES)], ids=str
)
def test_a_signal_while_encoding_or_writing(number, moment, cached, encoded, tiny_model):
    write("out/features", "earlier")
    command = [
        *moment.split(),
        str(int(number)),
        *["encode", "source", "-o", "out/features", "--threads", "1", "--encoder"],
    ]
    run = subprocess.run([sys.executable, "-c", SIGNALLED, *command, tiny_model], capture_output=True, text=True)
    assert Path("out/features").read_text() == "earlier" and "Traceback" not in run.stderr
    if number != signal.SIGKILL:
        assert (run.returncode, [*Path("out").iterdir()]) == (130, [Path("out/features")])
    assert run.returncode and encoded() == cached


def test_a_kill_in_the_middle_of_a_write_to_the_cache(encoded):
    encoded()
    half_written = (
        "import os, sqlite3, sys; base = sqlite3.connect(sys.argv[1]); base.execute('PRAGMA cache_size = 1'); "
        "base.execute('UPDATE entries SET value = zeroblob(99999)'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", half_written, CACHE])
    assert CACHE.stat().st_size > 99999 and encoded() == PICTURES


def test_two_runs_share_a_cache(encoded, tiny_model):
    command = [sys.executable, "-c", SIGNALLED, *["os", "fsync", "0", "0", "encode", "source", "--encoder"], tiny_model]
    runs = [subprocess.Popen([*command, "-o", name], stderr=subprocess.PIPE, text=True) for name in "ab"]
    assert all("pictolex:" not in run.communicate()[1] and run.returncode == 0 for run in runs)
    np.testing.assert_array_equal(read_features("a").features, read_features("b").features)
    assert encoded() == PICTURES


def test_a_cache_that_another_run_keeps_locked(encoded, monkeypatch, caplog):
    encoded()
    monkeypatch.setattr(cache, "LOCK_WAIT", 0.1)
    with closing(sqlite3.connect(CACHE)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert encoded() == 0 and "locked" in caplog.text
    assert encoded() == PICTURES


def test_a_read_only_cache_is_still_read(encoded, monkeypatch, caplog):
    encoded()
    with closing(sqlite3.connect(CACHE)) as database, database:
        database.execute(
            "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY -length(value) LIMIT 4)"
        )
    connect = sqlite3.connect  # permissions would not stop the root user
    monkeypatch.setattr(sqlite3, "connect", lambda path, **more: connect(f"file:{path}?mode=ro", uri=True, **more))
    assert encoded() == PICTURES - 4 and "readonly" in caplog.text


def test_a_cache_with_no_folder_or_no_room(encoded, caplog):
    write("cache", "a file")
    assert encoded() == 0 and "PICTOLEX_CACHE" in caplog.text
    Path("cache").unlink()
    with room_for(3 * 4096):
        assert encoded() == 0 and "PICTOLEX_CACHE" in caplog.text
    assert encoded() < PICTURES == encoded()


@pytest.mark.parametrize("spoil", [lambda _: b"not a database" * 99, lambda content: content[:5000]])
def test_a_ruined_cache_is_begun_again(spoil, encoded, caplog):
    encoded()
    write(CACHE, spoil(CACHE.read_bytes()))
    assert encoded() == 0 and "set aside" in caplog.text
    assert encoded() == PICTURES


def test_changed_bytes_in_the_cache_never_change_a_result(encoded, rng):
    encoded()
    sound, found = np.frombuffer(CACHE.read_bytes(), np.uint8), set()
    for _ in range(25):
        spoilt = sound.copy()
        spoilt[rng.integers(len(sound), size=12)] ^= 1 << int(rng.integers(8))
        write(CACHE, spoilt.tobytes())
        found.add(encoded())
    assert any(0 < count < PICTURES for count in found)


def test_unchanged_files_are_not_read_again_but_changed_ones_are(encoded, tiny_model, monkeypatch):
    reads = []
    monkeypatch.setattr(digests, "read_image", lambda file: reads.append(file) or file.read_bytes())
    encoded(), encoded()
    assert len(reads) == 2 * PICTURES  # they were written too recently for their times to be trusted
    monkeypatch.setattr("pictolex.formats.cache.MIN_STAMP_AGE_NANOSECONDS", 0)
    encoded(), reads.clear()
    assert encoded() == PICTURES and not reads
    changed = next(Path("source").glob("*/1.png"))
    facts = changed.stat()
    changed.write_bytes(bytes(facts.st_size))
    os.utime(changed, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert len(pictolex.encode("source", encoder=tiny_model).features) == PICTURES - 1 and reads == [changed]


def test_the_command_holds_no_features_and_writes_those_of_the_api(tiny_model, cli, monkeypatch):
    width, count = 50_000, 200
    monkeypatch.setattr(Dinov2, "encode", lambda _, picture: np.full(width, picture.getpixel((0, 0))[0], np.float32))
    monkeypatch.setattr(Dinov2, "prepare", lambda _: None)
    monkeypatch.setattr("pictolex.encoders.cache.SAVE_EVERY", 0)
    monkeypatch.setattr("pictolex.formats.arrays.PART_ROWS", 7)
    for level in range(count):
        Image.new("L", (2, 2), level).save(write(f"pictures/{level % 9}/{level}.png", ""))
    write("pictures/0/0.jpg", "first"), write("pictures/8/z.jpg", "last")
    shutil.copytree("pictures/4", "some/4")
    pictolex.encode("some", encoder=tiny_model)  # so that cached and new features arrive out of order
    tracemalloc.start()
    assert cli("encode pictures -o features --threads 2 --encoder", tiny_model)[0] == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * 4 * width * count
    for pictures in (read_features("features"), pictolex.encode("pictures", encoder=tiny_model)):
        levels = [sorted(pictures.features_of(word)[:, -1]) for word in range(9)]
        assert levels == [list(range(word, count, 9)) for word in range(9)]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("induce --vectors s.vec t.vec --seed seed --method text -o out/a", "out/a"),
        ("align s.vec t.vec out/a out/b --seed seed --mapping procrustes", "out/b"),
        ("train skipgram long.txt -o out/a", "TMPDIR"),
    ],
)
def test_a_full_disk_is_named_and_earlier_outputs_stay(line, named, rng, cli):
    (words, rows), target, pairs = rotated_spaces(rng, 500, 8)
    write_space("s.vec", (words[:400], rows[:400])), write_space("t.vec", target), write_pairs("seed", pairs[:200])
    write("long.txt", "one two three\n" * 9999), write("out/a", "earlier"), write("out/b", "earlier")
    with room_for(36_000):  # enough for the first of align's two files
        code, _, error = cli(line)
    assert code == 2 and "could not be written" in error and named in error
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"] * 2


def compiled_twice():
    """Import and run a compiled function afresh. Returns how many of its signatures came from Numba's cache."""
    spec = spec_from_file_location("kernel", Path("kernel.py").absolute())
    kernel = sys.modules["kernel"] = module_from_spec(spec)
    spec.loader.exec_module(kernel)
    assert (kernel.twice(2), kernel.twice(0.25)) == (4, 0.5)
    return sum(len(dispatcher.stats.cache_hits) for dispatcher in kernel.twice.dispatchers.values())


@pytest.mark.parametrize("fault", ["index", "code", "swapped", "no room", "no folder"])
def test_numbas_cache_costs_only_time(fault, monkeypatch):
    import numba

    write(
        "kernel.py", "from pictolex.compute.compiling import compiled\n@compiled()\ndef twice(x):\n    return 2 * x\n"
    )
    monkeypatch.setattr(numba.core.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    if fault == "no folder":
        monkeypatch.setenv("XDG_CACHE_HOME", str(write("__pycache__", "a file").absolute()))
        assert compiled_twice() == 0
        return
    with room_for(10) if fault == "no room" else nullcontext():
        compiled_twice()
    files = sorted(Path("__pycache__").glob("*.nbi" if fault == "index" else "*.nbc"))
    for file, content in zip(files, [file.read_bytes() for file in files][::-1], strict=True):
        write(file, content if fault == "swapped" else content[:40])
    assert compiled_twice() == 0
    assert compiled_twice() > 0
