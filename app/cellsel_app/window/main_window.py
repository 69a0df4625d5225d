"""The window: it opens and closes projects, takes drops, and tells the user what went wrong."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QMainWindow, QMessageBox

from cellsel_app.window import dialogs, problems
from cellsel_app.window.dataset.marks_import import import_marks
from cellsel_app.window.document import images
from cellsel_app.window.document.background import Threads, WorkerProcesses
from cellsel_app.window.document.document import Document
from cellsel_app.window.file_commands import FileCommands
from cellsel_app.window.menus import Menus
from cellsel_app.window.preferences import note_recent, preferences
from cellsel_app.window.theme import glyph
from cellsel_app.window.train.panel import MODEL_ENDING, import_model
from cellsel_app.window.welcome import Welcome
from cellsel_app.window.widgets import label
from cellsel_app.window.workspace import Workspace
from cellsel_core.errors import CellSelError
from cellsel_core.files.cellpose import cellpose_output
from cellsel_core.files.loading import MARKS_ENDINGS, ROI_ENDINGS
from cellsel_core.files.naming import full_path
from cellsel_core.files.qupath.geojson_reading import GEOJSON_ENDINGS
from cellsel_core.images.reading import IMAGE_ENDINGS, find_images
from cellsel_core.project.actions.plates import imaged_wells
from cellsel_core.project.project import Project
from cellsel_core.project.sample import SAMPLES
from cellsel_core.project.storage import backups
from cellsel_core.project.storage.naming import PROJECT_ENDING, documents_folder, is_project, project_for
from cellsel_core.project.storage.paths import real_path
from cellsel_core.project.storage.store import Damaged, NotSaved

OnOpened = Callable[[Document], object]
_REGION_ENDINGS = *ROI_ENDINGS, *GEOJSON_ENDINGS
_LONGEST_TOAST = 130
"""In characters. A longer message gets a dialog, which stays until it is dismissed."""


class MainWindow(QMainWindow):
    def __init__(self, workers: WorkerProcesses) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setWindowIcon(QIcon(glyph("cellsel", side=256)))
        self.workers, self._threads = workers, Threads()
        self.workspace: Workspace | None = None
        self._opening: Workspace | None = None
        self._pending_opens: dict[Path, list[OnOpened]] = {}
        self.toast = label(wrap=True)
        self.toast.setParent(self)
        self.toast.setObjectName("toast")
        self.toast.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.toast.hide()
        self._toast_timer = QTimer(self, singleShot=True)
        self._toast_timer.timeout.connect(self.toast.hide)
        self._commands = FileCommands(
            choose_folder=self.choose_folder,
            choose_images=self.choose_images,
            choose_project=self.choose_project,
            open_sample=self.open_sample,
            open_manual=lambda: self.menus.open_manual(),
            save=lambda: self.tell("Every change is saved as you make it."),
            save_copy=self.save_copy,
            close_project=self.close_project,
        )
        self.menus = Menus(self, self._commands)
        problems.listeners.append(self.show_error)
        self.close_project()
        self.resize(self.screen().availableSize().boundedTo(QSize(1440, 900)))
        if isinstance(geometry := preferences().value("geometry"), QByteArray):
            self.restoreGeometry(geometry)

    # Opening

    def open_paths(self, paths: Sequence[Path], then: Callable[[], object] = lambda: None) -> None:
        """Open a project, or images and folders. Those join the project beside them, or get a new one."""
        if projects := [path for path in paths if is_project(path)]:
            return self.open_project(projects[0])

        def add(document: Document) -> None:
            if not document.project.read_only:
                images.add(document, paths, then)

        def start(_: object) -> None:
            self.open_project(project_for(paths), add, may_create=True)

        # No project is made for a folder that holds no images.
        return self._threads.run(lambda: find_images(paths), start)

    def open_project(
        self,
        path: Path,
        then: OnOpened = lambda document: None,
        *,
        may_create: bool = False,
    ) -> None:
        """Open a project in the background, and call `then` once it is displayed."""
        if (
            self.workspace
            and path.exists()
            and real_path(self.workspace.document.project.path) == real_path(path)
        ):
            then(self.workspace.document)
            return
        if (path := full_path(path)) in self._pending_opens:
            self._pending_opens[path].append(then)
            return
        if self._opening:
            self._close_document()

        def show(project: Project) -> None:
            calls = self._pending_opens.pop(path)
            self._close_document()
            self._opening = Workspace(self, Document(project, self.workers))
            self._build(self._opening, self._opening.build(self.save_copy), calls)

        def fail(error: Exception) -> None:
            del self._pending_opens[path]
            if not (isinstance(error, Damaged) and (backup := backups.newest_sound_backup(path))):
                raise error
            made = datetime.fromtimestamp(backup.stat().st_mtime)
            answer = {"Go back to the backup": partial(self._restore, path, backup)}
            dialogs.ask(self, f"{error}\n\nThere is a backup from {made:%d %B %Y, %H:%M}.", answer)

        # Making a file waits for the disk several times, and a list of images takes a while to read.
        self._pending_opens[path] = [then]
        self._threads.run(
            lambda: Project.create(path) if may_create and not path.exists() else Project(path), show, fail
        )

    def open_sample(self, name: str) -> None:
        self._threads.run(SAMPLES[name].write, lambda path: self.open_paths([path]))

    def choose_images(self) -> None:
        if paths := dialogs.choose_files(self, "Open images", IMAGE_ENDINGS):
            self.open_paths(paths)

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, "Open a folder of images"):
            self.open_paths([folder])

    def choose_project(self) -> None:
        for path in dialogs.choose_files(self, "Open a project", [PROJECT_ENDING])[:1]:
            self.open_project(path)

    def save_copy(self) -> None:
        """Save a copy of the project, and continue in the copy."""
        if self.workspace:
            project = self.workspace.document.project
            folder = documents_folder().parent if project.read_only else project.path.parent
            if path := dialogs.choose_new_file(
                self, "Save a copy", folder / f"{project.path.stem} copy{PROJECT_ENDING}"
            ):
                self.workspace.document.save_view()
                project.save_copy(path)
                self.open_project(path, lambda _: self.tell(f"You are now working in {path.name}."))

    def close_project(self) -> None:
        self._close_document()
        self.setCentralWidget(Welcome(self._commands, self.open_project))
        self.menus.show_for(None)
        self.setWindowTitle("CellSel")

    def take_drop(self, paths: Sequence[Path]) -> None:
        """Open or import dropped files: projects, images, marks, models and plate maps."""
        marks = [
            path
            for path in paths
            if path.suffix.lower() in set(MARKS_ENDINGS) - IMAGE_ENDINGS and path.is_file()
        ]
        models = [path for path in paths if path.suffix.lower() == MODEL_ENDING]
        others = [path for path in paths if path not in marks + models]
        if any(map(is_project, paths)) or (self.workspace is None and not others):
            return self.open_paths(paths)
        if self.workspace is None:
            return self.open_paths(others, lambda: self.take_drop(marks + models) if marks + models else None)
        workspace, document = self.workspace, self.workspace.document
        if all(map(cellpose_output, others)):
            marks, others = marks + others, []
        for path in models:
            import_model(document, path)

        def then() -> None:
            if (
                len(marks) == 1
                and workspace.results.regions.isVisible()
                and marks[0].suffix.lower() in _REGION_ENDINGS
            ):
                workspace.results.regions.import_here(marks[0])
            elif marks:
                may_be_map = len(marks) == 1 and imaged_wells(document.project)
                as_map = partial(workspace.import_plate_map, marks[0]) if may_be_map else None
                import_marks(self, document, marks, if_other_table=as_map)

        return images.add(document, others, then) if others else then()

    # Messages

    def tell(self, text: str) -> None:
        """Show a message over the bottom of the canvas for a few seconds."""
        over = self.workspace.canvas if self.workspace else self
        self.toast.setText(text)
        width = min(self.toast.fontMetrics().horizontalAdvance(text) + 36, max(280, over.width() - 40))
        self.toast.resize(width, self.toast.heightForWidth(width))
        self.toast.move(
            over.mapTo(self, QPoint((over.width() - width) // 2, over.height() - self.toast.height() - 56))
        )
        self.toast.raise_()
        self.toast.show()
        self._toast_timer.start(2500 + 45 * len(text))

    def show_error(self, error: BaseException) -> None:
        text = (
            self.workspace.document.names.describe_error(error)
            if self.workspace
            else problems.in_plain_words(error)
        )
        is_asking = any(box.isVisible() for box in self.findChildren(QMessageBox))
        if not isinstance(error, CellSelError):
            where = f"The details are in {problems.log_path()}" if problems.log(error) else ""
            if not is_asking:
                sorry = f"Something unexpected went wrong. Your work is saved, and you can go on.\n\n{where}"
                dialogs.ask(self, sorry, {}, decline="OK", details="".join(traceback.format_exception(error)))
        elif isinstance(error, NotSaved) and self.workspace and not is_asking:
            dialogs.ask(self, text, {"Save a copy elsewhere…": self.save_copy}, decline="Not now")
        elif (len(text) > _LONGEST_TOAST or not self.workspace) and not is_asking:
            dialogs.ask(self, text, {}, decline="OK")
        else:
            self.tell(text)

    # Events

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        # Never a move, after which the file manager would delete the originals.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        problems.guarded(lambda: self.take_drop(paths))()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._threads.is_closed:
            preferences().setValue("geometry", self.saveGeometry())
            self._threads.close()
            self._close_document()
            problems.listeners.remove(self.show_error)

    def _restore(self, path: Path, backup: Path) -> None:
        backups.restore(path, backup)
        self.open_project(path)

    def _build(self, workspace: Workspace, steps: Iterator[None], calls: Sequence[OnOpened]) -> None:
        if workspace is not self._opening:
            return
        for _ in steps:
            QTimer.singleShot(1, self, problems.guarded(lambda: self._build(workspace, steps, calls)))
            return
        self.workspace, self._opening = workspace, None
        workspace.document.message_posted.connect(self.tell)
        self.setCentralWidget(workspace)
        workspace.show()
        workspace.canvas.setFocus()
        self.menus.show_for(workspace)
        self.setWindowTitle(f"{workspace.document.project.path.stem} – CellSel")
        note_recent(workspace.document.project.path)
        for then in calls:
            then(workspace.document)

    def _close_document(self) -> None:
        if workspace := self.workspace or self._opening:
            self.workspace = self._opening = None
            self.menus.show_for(None)
            workspace.hide()
            workspace.document.close()
            workspace.deleteLater()
