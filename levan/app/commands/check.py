"""`levan check`."""

from typing import Annotated

import typer

from levan.errors import LevanError


def command(
    services: Annotated[
        list[str] | None,
        typer.Argument(
            help="Any of small, arcs, dependencies, commons, openverse and searxng. "
            "The default is all, with searxng only if LEVAN_SEARXNG_URL is set."
        ),
    ] = None,
) -> None:
    """Check that the live ngram and image services answer as levan expects. Takes a few megabytes."""
    from levan.web.checking import check, chosen_services

    failed = []
    for name in chosen_services(services or []):
        try:
            print(f"ok      {name}: {check(name)}", flush=True)
        except LevanError as error:
            print(f"FAILED  {name}: {error}", flush=True)
            failed.append(name)
    if failed:
        raise LevanError(f"these did not work: {', '.join(failed)}")
