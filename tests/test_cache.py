"""The cache of records, and the size limit of the feature cache."""

import os
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from made_up import target_names, units, write_space
from scipy import sparse

import pictolex
from pictolex.core.arrays import unit_rows
from pictolex.encoders.cache import FeatureCache
from pictolex.formats import cache
from pictolex.formats import vectors as vector_files
from pictolex.formats.cache import DiskCache


def fail_if_called(*_):
    raise AssertionError("This was computed before.")


def test_cached_vectors_are_prepared_as_fresh_ones_are(rng, monkeypatch, caplog):
    words, rows = target_names(60), units(rng, 60, 4) + np.float32(0.3)
    rows[7] = 0
    path, used_rows = write_space("a.vec", (words, rows)), [*range(7), *range(8, 50)]
    monkeypatch.setattr(cache, "MIN_CACHED_FILE_BYTES", 0), caplog.set_level("INFO")
    centred = unit_rows(rows[[*used_rows, 55]]) - unit_rows(rows[used_rows]).mean(axis=0)
    for _ in range(2):
        caplog.clear()
        vectors = vector_files.read_vectors(path, 50, [words[55]], centred=True)
        np.testing.assert_allclose(vectors.matrix, unit_rows(centred), atol=1e-4)
        assert f"skipped 1 zero or repeated rows: {words[7]}" in caplog.text
    np.testing.assert_allclose(vector_files.read_vectors(path, 50).matrix, rows[used_rows], atol=1e-5)


def test_a_cache_returns_what_it_was_given_for_the_same_inputs_only():
    records, table = DiskCache(Path("records")), sparse.csr_array(np.eye(3, dtype=np.float32))
    records.save("name", {"table": table, "rows": np.arange(4), "words": ["é", "\n"], "none": None}, ["inputs"])
    record = records.get_or_compute("name", fail_if_called, ["inputs"])
    assert (record["table"] != table).nnz == 0 and record["words"] == ["é", "\n"] and record["none"] is None
    record["rows"][0] = 9
    assert records.load("name", ["inputs"])["rows"].tolist() == [0, 1, 2, 3]
    assert records.load("name", ["others"]) is None and DiskCache().get_or_compute("name", lambda: {"a": 1}) == {"a": 1}


def test_vectors_are_parsed_once_and_again_when_the_file_changes(rng, monkeypatch):
    monkeypatch.setattr(cache, "MIN_CACHED_FILE_BYTES", 0)
    words, rows = target_names(60), units(rng, 60, 4)
    path = write_space("a.vec", (words, rows))
    assert len(vector_files.read_vectors(path, 50, [words[55]])) == 51
    with monkeypatch.context() as patch:
        patch.setattr(vector_files, "_first_rows", fail_if_called)
        again = vector_files.read_vectors(path, 50, [words[58]])
        np.testing.assert_allclose(again.matrix, rows[[*range(50), 58]], atol=1e-5)
        again.matrix[:] = 0
        assert vector_files.read_vectors(path, 50).matrix.any()
    before = Path(path).stat()
    write_space("a.vec", (words, rows[::-1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_allclose(vector_files.read_vectors(path, 50).matrix, rows[::-1][:50], atol=1e-5)


def test_the_cache_drops_the_vectors_that_were_used_longest_ago(rng, monkeypatch):
    monkeypatch.setattr(cache, "MIN_CACHED_FILE_BYTES", 0), monkeypatch.setenv("PICTOLEX_CACHE_GB", str(20_000 / 2**30))
    for name in "abcde":
        vector_files.read_vectors(write_space(name, (target_names(100), units(rng, 100, 20))))
    assert len(list(Path("cache/records").iterdir())) == 2


def test_a_record_is_not_returned_for_another_scope_or_version(monkeypatch):
    DiskCache(Path("records"), "first").save("name", {"value": 1})
    assert DiskCache(Path("records"), "first").load("name") == {"value": 1}
    assert DiskCache(Path("records"), "second").load("name") is None
    monkeypatch.setattr(cache, "FORMAT_VERSION", cache.FORMAT_VERSION + 1)
    assert DiskCache(Path("records"), "first").load("name") is None


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_a_change_that_keeps_the_size_and_the_times_is_noticed(platform, monkeypatch):
    """On Windows, `st_ctime` is the time of creation, so it too stays the same."""
    monkeypatch.setattr(cache, "MIN_CACHED_FILE_BYTES", 0), monkeypatch.setattr(cache, "MIN_STAMP_AGE_NANOSECONDS", 0)
    monkeypatch.setattr(cache, "sys", type("System", (), {"platform": platform}))
    path = Path("file")
    path.write_text("x" * 100_000 + "a")
    status = path.stat()
    assert cache.parse_cached(path, None, lambda: {"last": "a"}) == {"last": "a"}
    assert cache.parse_cached(path, None, fail_if_called) == {"last": "a"}
    path.write_text("x" * 100_000 + "b")
    while path.stat().st_ctime_ns == status.st_ctime_ns or path.stat().st_mtime_ns != status.st_mtime_ns:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    if platform == "win32":
        monkeypatch.setattr(Path, "stat", lambda *_, **__: status)
    assert cache.parse_cached(path, None, lambda: {"last": "b"}) == {"last": "b"}


def test_the_feature_cache_drops_its_oldest_entries_at_the_limit(monkeypatch):
    monkeypatch.setenv("PICTOLEX_CACHE_GB", str(1 / 1024))
    keys = [index.to_bytes(4) for index in range(2000)]
    with closing(FeatureCache("encoder", compress=False)) as features:
        for start in range(0, len(keys), 100):
            with features.saving() as save:
                for key in keys[start : start + 100]:
                    save(key, np.ones(768, np.float32))
        cached = [index for index, _ in features.found(keys, [])]
    assert len(cached) > 200 and cached == list(range(cached[0], len(keys)))
    assert sum(path.stat().st_size for path in Path("cache").iterdir()) < 1.6 * 2**20


@pytest.mark.parametrize("setting", ["much", "-1", "nan", "inf"])
def test_a_bad_size_limit_is_refused(setting, monkeypatch):
    monkeypatch.setenv("PICTOLEX_CACHE_GB", setting)
    with pytest.raises(pictolex.InputError, match="PICTOLEX_CACHE_GB"):
        cache.get_size_limit()
