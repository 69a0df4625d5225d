"""The `cellsel` command."""

import sys

import typer

from cellsel_app.cli import convert, evaluate, fiji, info, measure, run, train
from cellsel_app.cli.terminal import note
from cellsel_core.errors import CellSelError

app = typer.Typer(
    help="Mark a few cells; CellSel finds and outlines all the others.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (train.train, run.run, measure.measure, convert.convert, evaluate.evaluate, info.info):
    app.command()(command)
app.add_typer(fiji.commands, name="fiji")


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. An error meant for users is one line on the error stream, and status 1."""
    try:
        app(arguments, prog_name="cellsel")
    except CellSelError as error:
        note(str(error))
        sys.exit(1)
