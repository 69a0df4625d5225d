"""The `cellsel` command."""

import atexit
import gc
import glob
import io
import multiprocessing
import sys
from pathlib import Path
from typing import Annotated

import typer

from cellsel_app.cli import convert, evaluate, fiji, info, measure, self_test, track, train, window
from cellsel_app.cli.option_groups import with_option_groups
from cellsel_app.cli.run.command import run
from cellsel_app.cli.terminal import note
from cellsel_core import __version__
from cellsel_core.allocator import collect_garbage_seldom, reuse_freed_memory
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
    run,
    track.track,
    measure.measure,
    convert.convert,
    evaluate.evaluate,
    info.info,
    self_test.self_test,
):
    app.command()(with_option_groups(command))
app.add_typer(fiji.commands, name="fiji")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"CellSel {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    if context.invoked_subcommand in ("train", "run", "track"):
        reuse_freed_memory()
        collect_garbage_seldom()
        # Python's last collections go through all of PyTorch's objects, to free what the exit frees anyway.
        atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. An error meant for users is one line on the error stream, and status 1."""
    multiprocessing.freeze_support()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output cannot hold every file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    words = _typed_words() if arguments is None else arguments
    try:
        app(["open", *words] if not words or _names_a_file(words[0]) else words, prog_name="cellsel")
    except CellSelError as error:
        note(error)
        sys.exit(1)
    except OSError as error:
        # Even asking whether a path exists fails if its name is too long, or its folder is closed to us.
        if error.filename is None:
            raise
        note(f"{error.filename} cannot be used: {error.strerror}.")
        sys.exit(1)


def _typed_words() -> list[str]:
    """On Windows the shell expands no wildcards."""
    if sys.platform != "win32":
        return sys.argv[1:]
    return [match for word in sys.argv[1:] for match in _matches(word)]


def _matches(word: str) -> list[str]:
    is_pattern = "*" in word or "?" in word
    return (is_pattern and sorted(glob.glob(word.replace("[", "[[]")))) or [word]  # noqa: PTH207


def _names_a_file(word: str) -> bool:
    """A command wins over a folder of the same name, and a mistyped one gets the usual hint."""
    if word.startswith("-") or word in getattr(typer.main.get_command(app), "commands", ()):
        return False
    return Path(word).exists() or bool(Path(word).suffix) or Path(word).name != word
