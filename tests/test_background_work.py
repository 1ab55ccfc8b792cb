"""Work that runs beside the main thread: concurrent calls, simplemma's processes, and compiling."""

import itertools
import threading
from collections import defaultdict

import pytest
from numba import typeof
from test_lemma_accuracy import generate_language
from threadpoolctl import threadpool_info

import pictolex
from pictolex.compute.compiling import CompiledFunction
from pictolex.compute.threads import call_concurrently, for_each, thread_count, use_threads
from pictolex.morphology.table_lookup import LemmaTable
from pictolex.pipeline import preparation


def get_blas_thread_counts():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_concurrent_calls_overlap_and_keep_the_callers_threads():
    barrier = threading.Barrier(2, timeout=60)

    def count_threads():
        for_each(abs, range(9))
        barrier.wait()
        return thread_count()

    with use_threads(3):
        expected = get_blas_thread_counts()
        assert call_concurrently(count_threads, count_threads) == (3, 3)
        assert get_blas_thread_counts() == expected


@pytest.mark.parametrize("threads", [1, 2])
def test_the_first_calls_error_is_raised_before_the_seconds(threads):
    with use_threads(threads):
        with pytest.raises(KeyError):
            call_concurrently(lambda: {}[0], lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            call_concurrently(list, lambda: 1 / 0)


def test_a_table_takes_any_text_and_outlives_its_process():
    table = LemmaTable("en")
    assert table.look_up(["dogs", "a\nb", "é\0", "dogs"]) == {"dogs": "dog"}
    process = table.open()
    process.kill(), process.wait()
    assert table.look_up(["cats"]) == {"cats": "cat"}
    process = table.open()
    del table
    assert process.poll() is not None and LemmaTable("qaa").look_up(["dogs"]) is None


def test_an_interrupted_look_up_leaves_no_answer_for_the_next(monkeypatch):
    table = LemmaTable("en")

    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(table.open().stdout, "readline", interrupt)
    with pytest.raises(KeyboardInterrupt):
        table.look_up(["dogs"])
    assert table.look_up(["cats"]) == {"cats": "cat"}


def test_loops_are_precompiled_for_the_types_of_a_real_run(rng, monkeypatch):
    signatures, call = defaultdict(set), CompiledFunction.__call__

    def record_signature(function, *arguments):
        signatures[function].add(tuple(map(typeof, arguments)))
        return call(function, *arguments)

    monkeypatch.setattr(CompiledFunction, "__call__", record_signature)
    list(preparation._call_loops())
    precompiled = dict(signatures)
    signatures.clear()
    monkeypatch.setattr(CompiledFunction, "is_cache_empty", lambda _: False)
    sides, seed = generate_language(rng)
    pictolex.induce(parallel=sides, seed=seed), pictolex.induce(parallel=sides, terms=5)
    assert len(precompiled) >= 8 and precompiled == {function: signatures[function] for function in precompiled}


def test_an_error_in_the_text_stops_the_precompiling(monkeypatch):
    started = threading.Event()

    def call_loops_forever():
        started.set()
        yield from itertools.count()

    monkeypatch.setattr(CompiledFunction, "is_cache_empty", lambda _: True)
    monkeypatch.setattr(preparation, "_call_loops", call_loops_forever)
    with pytest.raises(pictolex.InputError, match="holds no words"):
        pictolex.induce(parallel=(["..."], ["a word"]), threads=2)
    assert started.is_set()
