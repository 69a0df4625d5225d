"""The `cellsel` command."""

import multiprocessing
import sys
from pathlib import Path

import typer

from cellsel_app.cli import convert, evaluate, fiji, info, measure, run, self_test, train, window
from cellsel_app.cli.terminal import note
from cellsel_core.errors import CellSelError

app = typer.Typer(
    help="Mark a few cells; CellSel finds and outlines all the others.\n\n"
    "With no command, or with a project or images in place of one, it opens the window.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("open")(window.open_window)
for command in (
    window.demo,
    train.train,
    run.run,
    measure.measure,
    convert.convert,
    evaluate.evaluate,
    info.info,
    self_test.self_test,
):
    app.command()(command)
app.add_typer(fiji.commands, name="fiji")


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. An error meant for users is one line on the error stream, and status 1."""
    multiprocessing.freeze_support()
    words = sys.argv[1:] if arguments is None else arguments
    if not words or _names_a_file(words[0]):
        words = ["open", *words]
    try:
        app(words, prog_name="cellsel")
    except CellSelError as error:
        note(str(error))
        sys.exit(1)


def _names_a_file(word: str) -> bool:
    """A command wins over a folder of the same name, and a mistyped one gets the usual hint."""
    if word.startswith("-") or word in getattr(typer.main.get_command(app), "commands", ()):
        return False
    return Path(word).exists() or bool(Path(word).suffix) or Path(word).name != word
