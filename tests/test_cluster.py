"""`--cluster`, against a real scheduler and worker processes on loopback."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from made_up import draw_folders, rotated_spaces, source_names, target_names, units, write
from test_models import bare_environment

import pictolex
from pictolex.compute.choice import use_machines
from pictolex.core import errors
from pictolex.core.progress import display
from pictolex.encoders.dinov2 import Dinov2
from pictolex.search import index, kernels

distributed = pytest.importorskip("distributed")
dask_cluster = pytest.importorskip("pictolex.compute.cluster")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


class Site:
    def __init__(self, cluster, folder):
        self.cluster, self.address, self.folder, self.workers = cluster, cluster.scheduler_address, folder, []

    def staff(self, count):
        """Start workers until there are this many. They have a working folder, a home and a cache of their own."""
        line = "worker --no-nanny --nthreads 1 --no-dashboard --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
        for _ in range(count - len(self.workers)):
            command = [sys.executable, "-m", "dask", *line.split(), "--local-directory", ".", self.address]
            environment = bare_environment(self.folder / "home") | {"PICTOLEX_CACHE": str(self.folder / "cache")}
            self.workers.append(subprocess.Popen(command, cwd=self.folder, env=environment))
        self.cluster.wait_for_workers(count, timeout=120)

    def kill_the_busiest(self):
        busiest = max(self.cluster.scheduler.workers.values(), key=lambda worker: len(worker.processing))
        (process,) = (worker for worker in self.workers if worker.pid == busiest.pid)
        self.workers.remove(process)
        process.kill()
        process.wait()


@contextmanager
def new_site(folder):
    with distributed.LocalCluster(n_workers=0, protocol="tcp", scheduler_port=0, **LOOPBACK) as cluster:
        site = Site(cluster, folder)
        try:
            yield site
        finally:
            for worker in site.workers:
                worker.kill()
                worker.wait()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with new_site(tmp_path_factory.mktemp("workers")) as site:
        yield site


@pytest.fixture(autouse=True)
def small_work_is_sent(monkeypatch):
    for name, value in {"FEWEST_CLUSTER_QUERIES": 1, "FEWEST_CLUSTER_MULTIPLICATIONS": 1, "MOST_TASK_ROWS": 99}.items():
        monkeypatch.setattr(index, name, value)
    monkeypatch.setattr("pictolex.encoders.encode.CLUSTER_BATCH", 2)


@contextmanager
def after_the_first_result(step, mishap):
    happened = []

    def show(items, label, _):
        for item in items:
            if label.startswith(step) and not happened:
                happened.append(mishap())
            yield item

    token = display.set(show)
    try:
        yield
    finally:
        display.reset(token)
    assert happened


def test_encoding_outlives_a_worker_and_only_we_write_the_cache(site, rng, tiny_model, monkeypatch, caplog):
    site.staff(2)
    draw_folders(rng, zip(source_names(30), target_names(30), strict=True))
    write("source/odd/1.png", "not a picture")
    Path("model").symlink_to(tiny_model)
    local = pictolex.encode("source", encoder="model")
    shutil.rmtree("cache")
    caplog.clear()
    monkeypatch.setattr(Dinov2, "prepare", None)  # in this process only
    with after_the_first_result("Encoding", site.kill_the_busiest):
        spread = pictolex.encode("source", encoder="model", cluster=site.address)
    assert "1.png: not a picture" in caplog.text and not (site.folder / "cache").exists()
    assert not list((site.folder / "home").iterdir())  # such as a device id for telemetry
    shutil.rmtree("source/odd")
    for pictures in (spread, pictolex.encode("source", encoder="model")):
        assert pictures.words.words == local.words.words
        np.testing.assert_array_equal(pictures.features, local.features)


def test_a_search_outlives_a_worker(site, rng, monkeypatch):
    site.staff(2)
    source, target, pairs = rotated_spaces(rng, 2500, noise=0.8)
    options = {"vectors": (source, target), "seed": pairs[:300], "method": "text", "retrieval": "csls"}
    local = dict(pictolex.induce(**options))
    monkeypatch.setattr(kernels, "scan", None)  # in this process only
    with after_the_first_result("Searching", site.kill_the_busiest):
        assert dict(pictolex.induce(**options, cluster=site.address)) == local


def test_a_worker_with_another_model_is_refused(site, rng, tiny_model, monkeypatch, cli):
    site.staff(1)
    draw_folders(rng, [("perro", "dog")])
    monkeypatch.setattr("pictolex.encoders.dinov2.RECIPE", "ours")
    code, _, error = cli("encode source --cluster", site.address, "--encoder", tiny_model)
    assert code == 2 and "the same model" in error


def test_it_is_the_workers_that_need_the_gpu(site, cli):
    site.staff(1)
    code, _, error = cli("encode . --device cuda:99 --cluster", site.address)
    assert code == 2 and "on a worker: --device cuda:99" in error


@pytest.mark.parametrize(("lost", "message"), [("workers", "has had no workers"), ("scheduler", "broken off")])
def test_losing_the_whole_cluster_is_an_error_and_no_hang(lost, message, rng, monkeypatch):
    monkeypatch.setattr(dask_cluster, "NEW_WORKER_WAIT", 0.1)
    monkeypatch.setattr(dask_cluster, "CONNECT_WAIT", 2)
    rows = units(rng, 3000, 8)
    with new_site(Path.cwd()) as own:
        own.staff(1)

        def mishap():
            time.sleep(1)  # so that results are finished, but not yet fetched
            (own.kill_the_busiest if lost == "workers" else own.cluster.close)()

        with (
            pytest.raises(pictolex.InputError, match=message),
            use_machines(cluster=own.address),
            after_the_first_result("Searching", mishap),
        ):
            index.Index(rows).top(rows, 1)


def test_no_workers(monkeypatch, cli):
    monkeypatch.setattr(dask_cluster, "FIRST_WORKER_WAIT", 0.2)
    with new_site(Path.cwd()) as empty:
        code, _, error = cli("encode . --cluster", empty.address)
    assert code == 2 and f"dask worker {empty.address}" in error


@pytest.mark.parametrize("listens", [False, True])
def test_no_scheduler(listens, monkeypatch, cli):
    monkeypatch.setattr(dask_cluster, "CONNECT_WAIT", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        code, _, error = cli("encode . --cluster", f"127.0.0.1:{silent.getsockname()[1]}")
    assert code == 2 and "no Dask scheduler answers" in error


def test_no_address(cli):
    code, _, error = cli("encode . --cluster", " ")
    assert code == 2 and "has no address" in error


@pytest.mark.parametrize(("option", "extra"), [("--cluster=", "cluster"), ("--device cuda", "torch")])
def test_a_missing_extra(option, extra, monkeypatch, cli):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    code, _, error = cli(f"encode . {option}")
    assert code == 2 and f'pip install ".[{extra}]"' in error
