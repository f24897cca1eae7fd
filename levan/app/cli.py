"""The `levan` command: its subcommands, and how each reports progress and failure."""

import gc
import io
import logging
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from levan import __version__
from levan.app.messages import show_messages
from levan.app.parsing import apply_rules
from levan.errors import LevanError
from levan.runs.progress import show_progress

# Modules of levan.app.commands, in the order of the help page. Each has a function or a group `command`.
COMMANDS = (
    "demo",
    "detect",
    "train",
    "evaluate",
    "compare",
    "show",
    "benchmark",
    "learn",
    "correct",
    "relearn",
    "codebook",
    "similar",
    "vocabulary",
    "serve",
    "check",
)

logger = logging.getLogger("levan")


def _print_version(wanted: bool) -> None:
    if wanted:
        print("levan", __version__)
        raise typer.Exit


def _options(
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Log only warnings and errors.")] = False,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fast deformable part models, learned with or without boxes."""
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    if not gc.isenabled():  # see levan.__main__
        gc.freeze()
        gc.enable()


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """The Typer application with the named commands."""
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        command = import_module(f"levan.app.commands.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    apply_rules(app)
    return app


@show_messages()
def main(arguments: list[str] | None = None) -> None:
    """Runs a command and exits: with 0 if it worked, 1 if it failed, 2 on wrong usage and 130 on Ctrl-C."""
    first = (sys.argv[1:] if arguments is None else arguments)[:1]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every name can be written in every locale
    try:
        with warnings.catch_warnings(), show_progress():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # remarks on metadata and size, of no use to the user
            # Only the command that runs is loaded.
            build_app(tuple(name for name in COMMANDS if [name] == first) or COMMANDS)(arguments, "levan")
    except KeyboardInterrupt:
        sys.exit(130)
    except (LevanError, OSError, MemoryError) as error:
        logger.error("%s", "out of memory" if isinstance(error, MemoryError) else " ".join(str(error).splitlines()))
        sys.exit(1)
