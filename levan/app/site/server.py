"""The page's addresses."""

import io
import threading
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request, send_file
from PIL import Image
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from levan.app.site.access import REPORT_POLICY, protect
from levan.app.site.review import corrections_version, results_version, review_of
from levan.app.site.runs import Runs
from levan.app.site.trial import Trials
from levan.dpm.files.storage import bundled_files
from levan.errors import LevanError
from levan.images.loading import load_image
from levan.webly.run.folder import REPORT

MAX_UPLOAD_BYTES = 20_000_000
SMALL_SIDE, LARGE_SIDE = 360, 1200  # of a photo in a grid, and in the editor
Json = dict[str, Any]


def create_app(runs: Runs, token: str) -> Flask:
    """The web application over `runs`, for those who have `token`."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    protect(app, token)
    for kind in HTTPException, LevanError, OSError:
        app.register_error_handler(kind, _explain)
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    correcting = threading.Lock()  # a correction reads its file and writes it back
    _add_runs(app, runs)
    _add_review(app, runs, correcting)
    _add_trials(app, runs, correcting)
    return app


def _add_runs(app: Flask, runs: Runs) -> None:
    @app.get("/runs")
    def list_runs() -> Json:
        listed = [
            {"name": name, "concept": run.concept, "state": run.state, "is_relearning": run.relearn}
            for name, run in runs.all().items()
        ]
        defaults = {"features": runs.options.features, "images": str(runs.options.images or "")}
        return {"runs": listed, "detectors": list(_detectors(runs)), "max_upload_bytes": MAX_UPLOAD_BYTES} | defaults

    @app.post("/runs")
    def add_run() -> Json:
        field = request.form.get
        features = field("features", runs.options.features)
        folders = (field(name, "").strip() for name in ("images", "background"))
        return {"name": runs.add(field("concept", ""), field("pos", "noun"), features, *folders)}

    @app.get("/runs/<name>")
    def show_run(name: str) -> Json:
        folder = _folder(runs, name)
        return {
            "log": runs.log(name),
            "has_report": (folder / REPORT).is_file(),
            "has_model": bool(runs.model(name)),
            "results": results_version(folder),
            "corrections": corrections_version(folder),
        }

    @app.post("/runs/<name>/stop")
    def stop_run(name: str) -> Json:
        runs.stop(_folder(runs, name).name)
        return {}

    @app.post("/runs/<name>/learn")
    def learn_again(name: str) -> Json:
        runs.learn_again(_folder(runs, name).name)
        return {}

    @app.delete("/runs/<name>")
    def delete_run(name: str) -> Json:
        return {"left": runs.delete(_folder(runs, name).name)}

    @app.get("/runs/<name>/model")
    def download_model(name: str) -> Response:
        model = runs.model(_folder(runs, name).name) or abort(404, "this run has no model yet")
        return send_file(model, "application/octet-stream", as_attachment=True)

    @app.get("/runs/<name>/report")
    def show_report(name: str) -> Response:
        if not (path := _folder(runs, name) / REPORT).is_file():
            abort(404, "this run has no report yet")
        response = send_file(path)
        response.headers["Content-Security-Policy"] = REPORT_POLICY
        return response


def _add_review(app: Flask, runs: Runs, correcting: threading.Lock) -> None:
    @app.get("/runs/<name>/results")
    def show_results(name: str) -> Json:
        return review_of(_folder(runs, name)).summary()

    @app.get("/runs/<name>/groups/<key>")
    def list_items(name: str, key: str) -> Json:
        return {"items": review_of(_folder(runs, name)).items(key)}

    @app.get("/runs/<name>/groups/<key>/cover")
    def show_cover(name: str, key: str) -> Response:
        return _jpeg(review_of(_folder(runs, name)).cover(key))

    @app.get("/runs/<name>/photos/<photo>")
    def show_photo(name: str, photo: str) -> Response:
        path = review_of(_folder(runs, name)).photo(photo)
        return _jpeg(Image.fromarray(load_image(path, LARGE_SIDE if "large" in request.args else SMALL_SIDE)))

    @app.get("/runs/<name>/corrections")
    def list_corrections(name: str) -> Json:
        return review_of(_folder(runs, name)).corrections()

    @app.post("/runs/<name>/corrections")
    def correct(name: str) -> Json:
        review, order = review_of(_folder(runs, name)), request.get_json()
        with correcting:
            review.correct(order if isinstance(order, dict) else {})
            return review.corrections()


def _add_trials(app: Flask, runs: Runs, correcting: threading.Lock) -> None:
    trials = Trials()

    @app.post("/detect")
    def detect() -> Json:
        model = _detectors(runs).get(request.args.get("detector", "")) or abort(404, "there is no such detector")
        return trials.detect(model, request.get_data())

    @app.get("/trials/<trial>/picture")
    def show_picture(trial: str) -> Response:
        return _jpeg(trials.picture(trial, request.args.get("least", 0.0, float)))

    @app.post("/runs/<name>/false-alarms/<trial>/<int:row>")
    def mark_false_alarm(name: str, trial: str, row: int) -> Json:
        with correcting:
            trials.mark_false_alarm(trial, row, _folder(runs, name))
        return {}


def _folder(runs: Runs, name: str) -> Path:
    """Only a name that the listing gives is ever joined to a path."""
    return runs.folder / name if name in runs.all() else abort(404, "there is no such run")


def _detectors(runs: Runs) -> dict[str, Path]:
    learned = {f"learned/{name}": model for name in runs.all() if (model := runs.model(name))}
    bundled = {f"bundled/{name}": path for name, path in bundled_files().items()}
    return learned | bundled | {f"bundled deep/{name}": path for name, path in bundled_files("deep").items()}


def _jpeg(picture: Image.Image) -> Response:
    """The browser may keep it, since the page puts the results' version in a picture's address."""
    picture.save(encoded := io.BytesIO(), "JPEG", quality=88)
    return Response(encoded.getvalue(), mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


def _explain(error: Exception) -> Response | tuple[Json, int]:
    if isinstance(error, RequestEntityTooLarge):
        return {"error": f"an upload may have at most {MAX_UPLOAD_BYTES:,} bytes"}, 413
    if not isinstance(error, HTTPException):
        return {"error": str(error)}, 400
    if request.path == "/":  # a person reads this one
        return Response(error.description, error.code, mimetype="text/plain")
    return {"error": error.description}, error.code or 500
