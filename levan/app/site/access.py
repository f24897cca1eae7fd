"""Who may use the page: whoever has the token in its address, from the page itself and not from another site."""

import re
from secrets import compare_digest

from flask import Flask, Response, abort, request

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
# A report holds text from the web, so it gets no origin and can load nothing.
REPORT_POLICY = (
    "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; frame-ancestors 'none'"
)


def protect(app: Flask, token: str) -> None:
    """Every request must carry `token`: as ?token=, as "Authorization: token ...", or in the cookie that those set."""

    def is_token(text: str | None) -> bool:
        return compare_digest((text or "").encode(errors="replace"), token.encode())

    @app.before_request
    def check() -> None:
        _refuse_other_sites()
        header = request.headers.get("Authorization", "").removeprefix("token ")
        if not any(map(is_token, [request.args.get("token"), header, request.cookies.get(_cookie_name())])):
            abort(403, "Open the whole address that levan serve printed, with its token.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        if response.status_code < 400 and is_token(request.args.get("token")):
            response.set_cookie(_cookie_name(), token, httponly=True, samesite="Strict")
        response.headers.setdefault("Content-Security-Policy", _PAGE_POLICY)
        response.headers.update({"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"})
        return response


def _cookie_name() -> str:
    """A host's cookies go to all of its ports, and two servers must not replace each other's."""
    return f"levan-{request.host.partition(':')[2]}"


def _refuse_other_sites() -> None:
    # Another site can point a name of its own at 127.0.0.1, but the Host header then gives it away.
    if not _LOCAL_HOST.fullmatch(host := request.headers.get("Host", "")):
        abort(403, "this page answers only at 127.0.0.1 and localhost")
    is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}" or (is_foreign and request.path != "/"):
        abort(403, "other sites may not use this page")
