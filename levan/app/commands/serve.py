"""`levan serve`."""

import logging
import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from levan.errors import LevanError


def command(
    learn_options: Annotated[
        list[str] | None,
        typer.Argument(help="Options of `levan learn` for every run, after two dashes: -- --search openverse"),
    ] = None,
    runs: Annotated[Path, typer.Option(help="The folder that keeps the runs.")] = Path("runs"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")] = 8000,
) -> None:
    """Serve a page on this machine to learn concepts, correct them, and try detectors on your photos."""
    if not (find_spec("flask") and find_spec("waitress")):
        raise LevanError("the web page is an extra; install it with: pip install 'levan[serve]'")
    from waitress.server import create_server

    from levan.app.site.options import LearnOptions
    from levan.app.site.runs import Runs
    from levan.app.site.server import MAX_UPLOAD_BYTES, create_app

    queue, token = Runs(runs, LearnOptions(learn_options or ())), secrets.token_hex(24)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page of pictures always queues
    try:
        # Waitress stores a whole request before the application sees it, so it needs a limit of its own.
        server: Any = create_server(
            create_app(queue, token), host="127.0.0.1", port=port, max_request_body_size=2 * MAX_UPLOAD_BYTES
        )
    except OSError as error:
        raise LevanError(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from error
    with queue:
        address = f"http://127.0.0.1:{server.effective_port}/?token={token}"
        print(f"Open {address} (Ctrl-C stops; unfinished runs resume)", flush=True)
        server.run()
