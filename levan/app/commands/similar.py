"""`levan similar`."""

from typing import Annotated

import typer

from levan.app.commands.relearn import Run


def command(
    run: Run,
    phrase: Annotated[str, typer.Argument(help="One of its phrases.")],
    count: Annotated[int, typer.Option(min=1, max=20, help="How many to list.")] = 10,
) -> None:
    """List the phrases of a run that look like one of them, with a similarity from 0 to 1."""
    from levan.webly.similar import similar_phrases

    for other, likeness in similar_phrases(run, phrase)[:count]:
        print(f"{likeness:.2f}\t{other}")
