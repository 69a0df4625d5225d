"""Writing results so that they replace CellSel's earlier exports, but never a user's own files."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cellsel_core.atomic import flush, replace_together, replacing, scratch_beside, write_errors
from cellsel_core.errors import CellSelError, Remedy
from cellsel_core.portability import hide

RECEIPTS = ".cellsel-exports"
PICTURE_SIGNATURE = "Drawn by CellSel"
"""In the header of an overlay or a plot, so that a copy of one is never taken for an image to count."""


class NotOurFile(CellSelError):
    """Writing would destroy a file that CellSel did not write, or that was changed since."""


@dataclass(frozen=True)
class Exporter:
    """Writes files atomically, and refuses to replace one that CellSel did not write or that was edited.

    Each written file gets a receipt: a small file with the hash of its content. With one receipt a file,
    processes need no lock, and the cost does not grow with the folder.

    Parameters
    ----------
    root : Path, optional
        The folder whose hidden subfolder holds the receipts; by default, each file's own folder.
    overwrite : bool, optional
        Replace any file. For a user who has agreed to lose whatever is there.

    Examples
    --------
    >>> with Exporter().writing(Path("out/notes.txt")) as scratch:
    ...     scratch.write_text("42 cells")
    """

    root: Path | None = None
    overwrite: bool = False

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a scratch path, which replaces `path` in one step if the block succeeds."""
        with replacing(path) as scratch:
            yield scratch
            self._write_receipt(scratch, path)

    @contextmanager
    def together(self) -> Iterator["Exporter"]:
        """Yield an exporter whose writes and removals all take effect at the block's end, if it succeeds.

        No new file ever lies beside an old one, and the first to be written is there only with all the rest.
        """
        with ExitStack() as scratches:
            deferred = _DeferredExporter(self.root, self.overwrite, scratches)
            yield deferred
            for path, scratch in deferred.written.items():
                with write_errors(path):
                    self._write_receipt(scratch, path)
            stale = [path for path in deferred.removed if path not in deferred.written and self.is_ours(path)]
            replace_together({**deferred.written, **dict.fromkeys(stale)})
        # On a Mac, an old name in another letter case is the new file, and has the same receipt.
        for path in (path for path in stale if not path.exists()):
            with suppress(OSError):
                self._receipt(path).unlink()

    def is_ours(self, path: Path) -> bool:
        """Whether `path` exists and is, byte for byte, as we wrote it."""
        try:
            hashes = self._recorded_hashes(path)
            return bool(hashes) and _digest(path) in hashes
        except OSError:
            return False

    def check(self, path: Path) -> None:
        """Refuse now, before any long work, a file that `writing` would have to leave alone."""
        if path.exists() and not self.overwrite and not self.is_ours(path):
            raise self._refusal(path)

    def remove(self, path: Path) -> None:
        """Delete a result that is out of date, unless it is not ours."""
        if self.is_ours(path):
            with suppress(OSError):
                path.unlink()
                self._receipt(path).unlink()

    def remove_folder(self, folder: Path) -> None:
        """As `remove`, for each file in a folder. An edited Zarr store stays whole: a part would not open."""
        is_store = any((folder / name).exists() for name in (".zgroup", "zarr.json"))
        if not is_store or all(map(self.is_ours, files_of_store(folder))):
            for path in sorted(folder.glob("*")):
                if path.is_dir() and not path.is_symlink():
                    self.remove_folder(path)
                else:
                    self.remove(path)

    def _write_receipt(self, scratch: Path, path: Path) -> None:
        """Check the old file and record the new. Done last, since a user may edit during a long export."""
        new, old = _digest(scratch), _digest(path) if path.exists() else ""
        is_ours = bool(old) and old in self._recorded_hashes(path)
        if old not in ("", new) and not self.overwrite and not is_ours:
            raise self._refusal(path)
        # The receipt goes first and covers both, so that a crash leaves a file that we still know.
        receipt = self._receipt(path)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        hide((self.root or path.parent) / RECEIPTS)
        receipt.write_bytes(f"{new}\n{old * is_ours}".encode())

    def _receipt(self, path: Path) -> Path:
        root = self.root or path.parent
        return root / RECEIPTS / f"{path.relative_to(root)}.sha"

    def _recorded_hashes(self, path: Path) -> list[str]:
        try:
            return self._receipt(path).read_text(encoding="ascii", errors="replace").split()
        except FileNotFoundError:
            return []

    def _refusal(self, path: Path) -> NotOurFile:
        cause = (
            "has been changed since CellSel wrote it"
            if self._recorded_hashes(path)
            else "was not written by CellSel"
        )
        return NotOurFile(f"{path} {cause}, so it was left as it is", Remedy.OVERWRITE_FILE)


@dataclass(frozen=True)
class _DeferredExporter(Exporter):
    """Collects writes and removals for `Exporter.together`, and changes no file itself."""

    scratches: ExitStack = field(default_factory=ExitStack)
    written: dict[Path, Path] = field(default_factory=dict)
    removed: list[Path] = field(default_factory=list)

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        scratch = self.scratches.enter_context(scratch_beside(path))
        with write_errors(path):
            yield scratch
            flush(scratch)
        self.written[path] = scratch

    def remove(self, path: Path) -> None:
        self.removed.append(path)


DEFAULT_EXPORTER = Exporter()


def files_of_store(folder: Path) -> list[Path]:
    """Those of a Zarr folder. napari paints straight into the chunks, so any may hold a user's work."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if RECEIPTS not in file.parts and file.name != ".DS_Store"]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
