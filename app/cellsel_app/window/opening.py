"""Opening and closing projects, and whatever is dropped on the window."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from cellsel_app.window import dialogs, problems
from cellsel_app.window.dataset.marks_import import import_marks
from cellsel_app.window.dataset.panel import OPENED_ENDINGS
from cellsel_app.window.document import images
from cellsel_app.window.document.background import Threads, WorkerProcesses
from cellsel_app.window.document.document import Document
from cellsel_app.window.preferences import note_recent
from cellsel_app.window.train.panel import MODEL_ENDING, import_model
from cellsel_app.window.workspace import Workspace
from cellsel_core.files.cellpose import cellpose_output
from cellsel_core.files.loading import MARKS_ENDINGS, ROI_ENDINGS
from cellsel_core.files.naming import full_path
from cellsel_core.files.qupath.geojson_reading import GEOJSON_ENDINGS
from cellsel_core.images.reading import IMAGE_ENDINGS, find_images
from cellsel_core.project.actions.plates import imaged_wells
from cellsel_core.project.project import Project
from cellsel_core.project.storage import backups
from cellsel_core.project.storage.naming import PROJECT_ENDING, documents_folder, is_project, project_for
from cellsel_core.project.storage.paths import real_path
from cellsel_core.project.storage.store import Damaged, NotSaved

OnOpened = Callable[[Document], object]
_REGION_ENDINGS = *ROI_ENDINGS, *GEOJSON_ENDINGS


class Opener:
    """`show` is called with a project's workspace once it is built, and with None when it is closed."""

    def __init__(
        self,
        window: QWidget,
        workers: WorkerProcesses,
        threads: Threads,
        show: Callable[[Workspace | None], None],
    ) -> None:
        self._window, self._workers, self._threads, self._show = window, workers, threads, show
        self.workspace: Workspace | None = None
        self._opening: Workspace | None = None
        self._pending_opens: dict[Path, list[OnOpened]] = {}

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
            self.close_document()

        def show(project: Project) -> None:
            calls = self._pending_opens.pop(path)
            self.close_document()
            self._opening = Workspace(self._window, Document(project, self._workers))
            self._build(self._opening, self._opening.build(self.save_copy), calls)

        def fail(error: Exception) -> None:
            del self._pending_opens[path]
            if not (isinstance(error, Damaged) and (backup := backups.newest_sound_backup(path))):
                raise error
            made = datetime.fromtimestamp(backup.stat().st_mtime)
            answer = {"Go back to the backup": partial(self._restore, path, backup)}
            dialogs.ask(self._window, f"{error}\n\nThere is a backup from {made:%d %B %Y, %H:%M}.", answer)

        # Making a file waits for the disk several times, and a list of images takes a while to read.
        self._pending_opens[path] = [then]
        self._threads.run(
            lambda: Project.create(path) if may_create and not path.exists() else Project(path), show, fail
        )

    def choose_images(self) -> None:
        if paths := dialogs.choose_files(self._window, "Open images", OPENED_ENDINGS):
            self.open_paths(paths)

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self._window, "Open a folder of images"):
            self.open_paths([folder])

    def choose_project(self) -> None:
        for path in dialogs.choose_files(self._window, "Open a project", [PROJECT_ENDING])[:1]:
            self.open_project(path)

    def save_copy(self) -> None:
        """Save a copy of the project, and continue in the copy."""
        if self.workspace:
            project = self.workspace.document.project
            folder = documents_folder().parent if project.read_only else project.path.parent
            if path := dialogs.choose_new_file(
                self._window, "Save a copy", folder / f"{project.path.stem} copy{PROJECT_ENDING}"
            ):
                self.workspace.document.save_view()
                project.save_copy(path)
                self.open_project(
                    path, lambda copy: copy.message_posted.emit(f"You are now working in {path.name}.")
                )

    def copy_would_help(self, error: BaseException) -> bool:
        return isinstance(error, NotSaved) and self.workspace is not None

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
                import_marks(self._window, document, marks, if_other_table=as_map)

        return images.add(document, others, then) if others else then()

    def _restore(self, path: Path, backup: Path) -> None:
        backups.restore(path, backup)
        self.open_project(path)

    def _build(self, workspace: Workspace, steps: Iterator[None], calls: Sequence[OnOpened]) -> None:
        if workspace is not self._opening:
            return
        for _ in steps:
            QTimer.singleShot(1, self._window, problems.guarded(lambda: self._build(workspace, steps, calls)))
            return
        self.workspace, self._opening = workspace, None
        self._show(workspace)
        note_recent(workspace.document.project.path)
        for then in calls:
            then(workspace.document)

    def close_document(self) -> None:
        if workspace := self.workspace or self._opening:
            self.workspace = self._opening = None
            self._show(None)
            workspace.hide()
            workspace.document.close()
            workspace.deleteLater()
