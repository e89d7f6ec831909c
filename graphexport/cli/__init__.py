"""The command line. Each command is the `command` of the module with its name."""

import sys
from importlib import import_module
from typing import Any

import click

from graphexport.cli.common import reporting

# The summaries are here so that --help loads no command.
COMMANDS = {
    "convert": "Convert items from one format to another.",
    "compare": "Compare sizes and times with JSON and other formats.",
    "inspect": "Show what a .gx file holds, and how.",
    "cat": "Print the items of a .gx file as JSON Lines.",
    "verify": "Check every byte and item of a .gx file.",
    "recover": "Save the intact items of a damaged .gx file.",
    "diff": "Show what changed between two runs or two files.",
    "compact": "Drop superseded versions and compress again.",
    "graph": "Draw the object graph of a file.",
}


class LazyGroup(click.Group):
    """Loads a command when it is called, and reports its failures."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        with reporting():
            return super().invoke(ctx)


@click.group("graphexport", LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="graphexport", message="%(package)s %(version)s")
def main() -> None:
    """Keep, convert and examine Python object graphs and scraped items.

    The exit status is 0 for success, 1 for a fault in the data and 2 for a wrong call.
    """
    _let_the_stack_grow()


def _let_the_stack_grow() -> None:
    """CPython frees directly nested deques by recursion, and a file may hold a million of them."""
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
        if soft != resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_STACK, (hard, hard))
