"""The `review` verb: serve a run's page, or the start page, on loopback."""

import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from flask import Flask
from platformdirs import user_documents_path
from werkzeug.serving import WSGIRequestHandler, make_server

from pictolex.core.errors import InputError, require_positive
from pictolex.core.options import shared_options
from pictolex.formats.files import PathLike
from pictolex.runs.history import resolve_author
from pictolex.runs.store import is_run
from pictolex.web.app import make_app
from pictolex.web.guard import Tokens
from pictolex.web.jobs import Jobs
from pictolex.web.start.app import make_start_app
from pictolex.web.start.workspace import Workspace

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 8741


class _QuietRequestHandler(WSGIRequestHandler):
    timeout = 60

    def log(self, type: str, message: str, *args: Any) -> None:
        """A line for each picture would bury everything else."""


class ReviewPage:
    """A page that is served from a thread of its own, at `url`, until it is closed.

    The address holds a secret token. Other accounts can read a program's arguments, so start a browser with
    `single_use_url`, which leads to `url` once.
    """

    def __init__(self, app: Flask, tokens: Tokens, port: int | None, stop_jobs: Callable[[], None]) -> None:
        self._stop_jobs = stop_jobs
        with _listen(port) as listener:  # the server takes a copy of it
            home = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
            self.url, self.single_use_url = (f"{home}?token={token}" for token in (tokens.lasting, tokens.single_use))
            self._server = make_server(
                LOOPBACK, 0, app, threaded=True, request_handler=_QuietRequestHandler, fd=listener.fileno()
            )
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)  # on Windows, Ctrl-C does not interrupt a longer wait

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()
        self._stop_jobs()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Review page at {self.url}>"


@shared_options()
def review(
    run: PathLike | None = None,
    *,
    author: str | None = None,
    port: int | None = None,
    threads: int | None = None,
    workspace: PathLike | None = None,
    encoder: str | None = None,
) -> ReviewPage:
    """Start serving the page, and return at once.

    Args:
        run: a folder from `induce` with `save`. Without it, the page lists the runs in `workspace` and starts new ones.
        author: whose decisions they are (default: the name of your account).
        port: 0 means any free one (default: 8741, or any free one if that is taken).
        workspace: the directory of the start page's runs (default: pictolex, in your Documents directory).
        encoder: the image model of the runs that the start page makes, as for `induce`.
    """
    require_positive(threads=threads)
    if port is not None and not 0 <= port <= 65535:
        raise InputError(f"`port` must be from 0 to 65535, not {port}.")
    tokens, author = Tokens(), resolve_author(author)
    if run is not None:
        if workspace is not None or encoder is not None:
            raise InputError("`workspace` and `encoder` apply only to the start page. Leave them out, or name no run.")
        jobs = Jobs(directory := Path(run).absolute(), threads)
        return ReviewPage(make_app(directory, author, tokens, jobs), tokens, port, jobs.stop)
    directory = Path(user_documents_path() / "pictolex" if workspace is None else workspace).absolute()
    if directory.is_file() or is_run(directory):
        raise InputError(f"`workspace` must be a directory that holds runs, but {directory} is a file or a run.")
    runs = Workspace(directory, threads, encoder)
    return ReviewPage(make_start_app(runs, author, tokens), tokens, port, runs.stop)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with `port`.") from None
