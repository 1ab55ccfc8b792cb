"""Who may talk to the server: the page itself, and no other site in the browser or account on the machine."""

import re
import secrets
from typing import Any

from flask import Flask, Response, abort, redirect, render_template, request
from werkzeug import Response as AnyResponse
from werkzeug.exceptions import HTTPException

from pictolex.core.errors import InputError

MAX_REQUEST_BYTES = 1 << 20  # a route that takes a file sets its own limit
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, so that an SSH tunnel works
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Tokens:
    """They travel in addresses. A cookie would also go to any other account's server on this host."""

    def __init__(self) -> None:
        self.lasting, self.single_use = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self.is_single_use_spent = False


def guard(app: Flask, tokens: Tokens) -> None:
    """Each server has tokens of its own, so a tab that was left open cannot write to another run on its port."""
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    @app.before_request
    def refuse_strangers() -> AnyResponse | None:
        host, header = request.headers.get("Host", ""), request.headers.get
        if not OWN_HOST.fullmatch(host.lower()):
            abort(403, "This page answers only as 127.0.0.1 or localhost.")
        from_elsewhere = header("Sec-Fetch-Site", "none") not in ("none", "same-origin") and request.path != "/"
        if from_elsewhere or header("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "This page does not answer other sites.")
        if request.path == "/" and not tokens.is_single_use_spent and _is_given(tokens.single_use):
            tokens.is_single_use_spent = True
            return redirect(f"/?token={tokens.lasting}")
        if request.endpoint != "static" and not _is_given(tokens.lasting):
            abort(403, "This address is out of date or incomplete. Open the whole one that pictolex review printed.")
        if request.method == "POST" and not request.is_json:  # which a form on another site cannot send
            abort(415, "Send JSON.")
        return None

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    @app.errorhandler(HTTPException)
    def explain_error(error: Exception) -> tuple[dict[str, Any] | str, int]:
        """The path of a page ends with a slash. Other paths answer in JSON."""
        message, code = (
            (error.description, error.code or 500) if isinstance(error, HTTPException) else (str(error), 400)
        )
        is_page = request.path.endswith("/")
        return render_template("refusal.html", message=message) if is_page else {"error": message}, code

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _is_given(token: str) -> bool:
    return secrets.compare_digest(request.args.get("token", "").encode(), token.encode())
