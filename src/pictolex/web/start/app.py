"""The requests of the start and setup pages. Each run's review page is mounted under /runs/NAME/."""

import io
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, render_template, request

from pictolex.core.errors import InputError
from pictolex.formats.files import SYSTEM_FILE_NAMES
from pictolex.web.app import make_app
from pictolex.web.guard import Tokens, guard
from pictolex.web.jobs import Jobs
from pictolex.web.start import uploads
from pictolex.web.start.form import ENCODINGS, RUN_KINDS, Form, FormError
from pictolex.web.start.languages import describe_languages, list_languages
from pictolex.web.start.setup import is_saved
from pictolex.web.start.workspace import MAX_NAME_LENGTH, Workspace
from pictolex.web.views import Json

THUMBNAIL_PIXELS = 240
FILES_ROUTE = f"/setup/<name>/api/files/<any({', '.join(map(repr, uploads.FILE_FIELDS))}):field>"


def make_start_app(workspace: Workspace, author: str, tokens: Tokens) -> Flask:
    app = Flask("pictolex.web")  # the package of the templates and static files
    guard(app, tokens)

    def create_review_app(directory: Path, jobs: Jobs) -> Flask:
        return make_app(directory, author, tokens, jobs)

    @app.errorhandler(FormError)
    def explain_form_error(error: FormError) -> tuple[Json, int]:
        return {"error": str(error), "errors": error.messages}, 400

    @app.get("/")
    def get_start_page() -> str:
        return render_template("start.html", workspace=workspace, kinds=RUN_KINDS, max_name_length=MAX_NAME_LENGTH)

    @app.get("/api/runs")
    def list_runs() -> Json:
        return {"runs": workspace.describe_runs()}

    @app.post("/api/runs")
    def create_draft() -> Json:
        match request.get_json():
            case {"name": str(name), "kind": str(kind)}:
                return {"name": workspace.create_draft(name, kind)}
        raise InputError("The request lacks a name or a kind.")

    @app.route("/runs/<name>/", methods=["GET"])
    @app.route("/runs/<name>/<path:path>", methods=["GET", "POST", "PUT", "DELETE"])
    def forward_to_review_app(name: str, path: str = "") -> Any:
        # WSGI has the bytes of a path as Latin-1.
        paths = {"SCRIPT_NAME": f"/runs/{name}", "PATH_INFO": f"/{path}"}
        environ = request.environ | {key: value.encode().decode("latin-1") for key, value in paths.items()}
        return Response.from_app(workspace.get_review_app(name, create_review_app), environ)

    _add_setup_routes(app, workspace)
    _add_file_routes(app, workspace)
    return app


def _add_setup_routes(app: Flask, workspace: Workspace) -> None:
    @app.get("/setup/<name>/")
    def get_setup_page(name: str) -> str:
        setup = workspace.get_setup(name)
        context = {"kind": RUN_KINDS[setup.form.kind], "is_saved": is_saved(setup.directory), "encodings": ENCODINGS}
        context["has_uploads"] = any(map(setup.uploads.get_sizes, uploads.FILE_FIELDS))
        return render_template(
            "setup.html", name=name, form=setup.form, uploads=uploads, ignored_names=SYSTEM_FILE_NAMES, **context
        )

    @app.get("/setup/<name>/api/languages")
    def list_language_names(name: str) -> Json:
        return {"names": list(list_languages())}

    @app.get("/setup/<name>/api/state")
    def get_state(name: str) -> Json:
        return workspace.get_setup(name).describe_state()

    @app.post("/setup/<name>/api/form")
    def save_form(name: str) -> Json:
        workspace.get_setup(name).save_form(form := Form.from_json(request.get_json()))
        return {"languages": describe_languages(form.languages)}

    @app.get("/setup/<name>/api/job")
    def get_job(name: str) -> Json:
        return {"job": workspace.get_setup(name).describe_job()}

    @app.post("/setup/<name>/api/<any(preview, induce):verb>")
    def start_job(name: str, verb: str) -> Json:
        workspace.get_setup(name).start_job(verb)
        return get_job(name)

    @app.post("/setup/<name>/api/cancel")
    def cancel_job(name: str) -> Json:
        workspace.get_setup(name).cancel_job()
        return get_job(name)

    @app.post("/setup/<name>/api/delete")
    def delete_draft(name: str) -> Json:
        workspace.delete_draft(name)
        return {}


def _add_file_routes(app: Flask, workspace: Workspace) -> None:
    """The query parameter `file` is a path relative to the field's directory."""

    @app.put(FILES_ROUTE)
    def upload_file(name: str, field: str) -> Json:
        """The body is the file's content."""
        setup = workspace.get_setup(name)
        setup.discard_job()
        request.max_content_length = uploads.MAX_FILE_BYTES
        if (size := request.content_length) is None:
            abort(411, "An upload needs a Content-Length header.")
        uploads.check_file_size(request.args["file"], size)
        setup.uploads.add_file(field, request.args["file"], request.stream, size)
        return {}

    @app.delete(FILES_ROUTE)
    def remove_files(name: str, field: str) -> Json:
        """Without `file`, all the field's files are removed."""
        setup = workspace.get_setup(name)
        setup.discard_job()
        if "file" in request.args:
            setup.uploads.remove_file(field, request.args["file"])
        else:
            setup.uploads.remove_files(field)
        return {}

    @app.get("/setup/<name>/api/thumbnail")
    def get_thumbnail(name: str) -> Response:
        from pictolex.encoders.decode import UnreadablePictureError, decode
        from pictolex.formats.images import read_image

        path = workspace.get_setup(name).uploads.get_path("images", request.args["file"])
        try:
            image = decode(read_image(path), THUMBNAIL_PIXELS)
        except OSError, UnreadablePictureError:
            abort(404, "This file is missing, or is not an image.")
        image.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
        image.save(content := io.BytesIO(), "JPEG")
        return Response(content.getvalue(), mimetype="image/jpeg")
