"""The page's addresses, and the checks that keep other web sites from using them."""

import re
import threading
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request, send_file
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from levan.app.site.runs import Runs
from levan.dpm.detection.detector import Detector, load
from levan.dpm.files.storage import BUNDLED, bundled_names
from levan.errors import LevanError
from levan.images.loading import load_image
from levan.report.pages import picture_address

MAX_UPLOAD_BYTES = 20_000_000
MAX_SIDE = 1000
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
# The report holds text from the web, so it gets no origin and can load nothing.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; frame-ancestors 'self'"
)


def create_app(runs: Runs) -> Flask:
    """The web application over `runs`."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    app.before_request(_refuse_other_sites)
    app.after_request(_add_policies)
    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(LevanError, _explain)
    detecting = threading.Lock()

    def folder_of(name: str) -> Path:
        """Only a name that the listing gives is ever joined to a path."""
        return runs.folder / name if name in runs.all() else abort(404, "there is no such run")

    def detectors() -> dict[str, Path]:
        learned = {f"learned/{name}": model for name in runs.all() if (model := runs.model(name))}
        return learned | {f"bundled/{name}": BUNDLED / f"{name}.levan" for name in bundled_names()}

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/runs")
    def list_runs() -> dict[str, Any]:
        listed = [
            {"name": name, "concept": run.concept, "pos": run.pos, "state": run.state}
            for name, run in runs.all().items()
        ]
        return {"runs": listed, "detectors": list(detectors()), "max_upload_bytes": MAX_UPLOAD_BYTES}

    @app.post("/runs")
    def add_run() -> dict[str, str]:
        return {"name": runs.add(request.form.get("concept", ""), request.form.get("pos", "noun"))}

    @app.get("/runs/<name>")
    def show_run(name: str) -> dict[str, Any]:
        has_report, model = (folder_of(name) / "report.html").is_file(), runs.model(name)
        variations = (
            Counter(component.phrase for component in _detector(model).components if not component.is_mirror)
            if model
            else {}
        )
        return {
            "log": runs.log(name),
            "report": has_report,
            "model": bool(model),
            "variations": list(variations.items()),
        }

    @app.post("/runs/<name>/stop")
    def stop_run(name: str) -> dict[str, str]:
        runs.stop(folder_of(name).name)
        return {"name": name}

    @app.get("/runs/<name>/model")
    def download_model(name: str) -> Response:
        model = runs.model(folder_of(name).name) or abort(404, "this run has no model yet")
        return send_file(model, "application/octet-stream", as_attachment=True)

    @app.get("/runs/<name>/report")
    def show_report(name: str) -> Response:
        if not (path := folder_of(name) / "report.html").is_file():
            abort(404, "this run has no report yet")
        response = send_file(path)
        response.headers["Content-Security-Policy"] = _REPORT_POLICY
        return response

    @app.post("/detect")
    def detect() -> dict[str, Any]:
        model = detectors().get(request.args.get("detector", "")) or abort(404, "there is no such detector")
        photo = request.get_data()
        with detecting:  # one photo at a time bounds the memory
            found = _detector(model).detect(load_image(photo, MAX_SIDE))
            picture = picture_address(found.plot(), quality=90)
        rows = zip(found.labels, found.phrases, found.scores.tolist(), found.boxes.tolist(), strict=True)
        return {
            "picture": picture,
            "found": [
                {"label": label, "phrase": phrase, "score": score, "box": box} for label, phrase, score, box in rows
            ],
        }

    return app


def _detector(path: Path) -> Detector:
    return _loaded(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _loaded(path: Path, version: int) -> Detector:
    return load(path)


def _refuse_other_sites() -> None:
    # Another site can point a name of its own at 127.0.0.1, but the Host header then gives it away.
    if not _LOCAL_HOST.fullmatch(host := request.headers.get("Host", "")):
        abort(403, "this page answers only at 127.0.0.1 and localhost")
    is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}" or (is_foreign and request.path != "/"):
        abort(403, "other sites may not use this page")


def _add_policies(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", _PAGE_POLICY)
    response.headers.update({"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"})
    return response


def _explain(error: Exception) -> tuple[dict[str, str | None], int]:
    if isinstance(error, RequestEntityTooLarge):
        return {"error": f"an upload may have at most {MAX_UPLOAD_BYTES:,} bytes"}, 413
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    return {"error": str(error)}, 400
