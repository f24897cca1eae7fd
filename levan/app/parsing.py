"""The rules that the options of every command follow."""

from collections import Counter
from math import isnan
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

LARGEST_NUMBER = 2**63 - 1


class _PlainFlags:
    """Shows no type beside a flag on the help page."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class Group(_PlainFlags, TyperGroup):
    """A group of commands."""


class Command(_PlainFlags, TyperCommand):
    """A command whose options add up if they are lists, and may otherwise be given only once."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for parameter, count in Counter(given).items():
            if count > 1 and not parameter.multiple:
                raise typer.BadParameter(f"it was given {count} times, and takes one value", ctx, parameter)
        rest = super().parse_args(ctx, args)
        for parameter in given:
            value = ctx.params.get(parameter.name)
            if isinstance(value, int) and abs(value) > LARGEST_NUMBER:
                raise typer.BadParameter("the number is too large", ctx, parameter)
            if isinstance(value, float) and isnan(value):
                raise typer.BadParameter("it is not a number", ctx, parameter)
        return rest


def apply_rules(app: typer.Typer) -> None:
    """Makes every command of `app` follow the rules, in its groups too."""
    app.info.cls = Group
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        if group.typer_instance:
            apply_rules(group.typer_instance)
