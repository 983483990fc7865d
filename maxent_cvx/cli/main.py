"""The entry point. A command's module is imported only when it is called, which keeps start-up short."""

from __future__ import annotations

import io
import os
import pkgutil
import sys
from typing import cast

import click

from maxent_cvx.arguments import chosen
from maxent_cvx.cli.reports import Report, failure
from maxent_cvx.errors import InputError

COMMANDS = [
    "query",
    "bounds",
    "check",
    "convert",
    "entails",
    "learn",
    "bench",
]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = chosen("command", cmd_name, COMMANDS)
        return cast(click.Command, pkgutil.resolve_name(f"maxent_cvx.cli.{name}:{name}"))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="maxent-cvx")
def commands() -> None:
    """Maximum-entropy reasoning with uncertain rules."""


def main(arguments: list[str] | None = None) -> int:
    """Run a command, print its report, and return the exit code."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal's encoding lacks
    try:
        outcome = commands.main(arguments, "maxent-cvx", standalone_mode=False)
    except click.ClickException as error:
        outcome = failure(InputError(error.format_message()))
    except InputError as error:
        outcome = failure(error)
    except click.Abort:
        outcome = Report("interrupted", {"message": "stopped by the user"})
    try:
        return outcome.show("--json" in arguments) if isinstance(outcome, Report) else outcome
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit would try to flush again
        if isinstance(error, BrokenPipeError):
            return 141  # as a shell reports a command whose reader has left
        return failure(InputError(f"cannot write the output: {error.strerror}")).show(as_json=False)
