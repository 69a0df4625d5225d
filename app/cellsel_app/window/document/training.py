"""Training in the background."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtCore import QObject, QTimer, Signal

from cellsel_app.window import problems
from cellsel_app.window.document.state import DocumentState
from cellsel_core.errors import CellSelError
from cellsel_core.progress import Progress
from cellsel_core.project.actions import models
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.tables import Change
from cellsel_core.project.workers.training_request import Preview, Trained, Unusable

MARKS_BETWEEN_TRAININGS = 3
_RETRAIN_DELAY_MS = 1500


class Training(QObject):
    """Starts, follows and cancels the trainer's task, and retrains automatically if that is on."""

    changed = Signal()
    refused = Signal(object)
    """Training did not start because of these `Unusable` images; the user must decide."""

    def __init__(self, document: DocumentState) -> None:
        super().__init__(document)
        self._document, self._worker = document, document.workers.trainer
        self.progress = Progress("", 0)
        self.losses: list[tuple[float, float]] = []
        self.problem = ""
        self._ticket: int | None = None
        self._object_type = document.object_type
        self._new_model: int | None = None
        self._edits, self._recipe = 0, ""
        self._retrain_timer = QTimer(self, singleShot=True, interval=_RETRAIN_DELAY_MS)
        self._retrain_timer.timeout.connect(problems.guarded(self._retrain_if_due))
        document.edited.connect(self._count_edit)

    @property
    def is_training(self) -> bool:
        return self._ticket is not None and self._new_model is None

    def start(self, without: Iterable[int] = ()) -> None:
        """Train on the current marks.

        Unreadable images are skipped only if they are in `without`, or the model in use skipped them too.
        """
        project, object_type = self._document.project, self._document.object_type
        project.check_writable()
        if self.is_training:
            return
        self._edits, self.problem = 0, ""
        if not project.marked_cells(object_type):
            if not project.is_out_of_date(object_type):
                raise CellSelError("No cell is marked yet: click a few in the Annotate panel first.")
            models.use_model(project, object_type, models.UNTRAINED)
            self._document.message_posted.emit(
                "No marks are left, so CellSel is back to its untrained suggestions."
            )
            return
        self._worker.cancel(self._ticket)
        self._object_type, self._new_model, self.progress, self.losses = (
            object_type,
            None,
            Progress("Starting", 0),
            [],
        )
        self._ticket = self._worker.ask(
            "train_model",
            project.path,
            object_type,
            {*without, *project.left_out_of(project.model_in_use(object_type))},
            replied=self._on_reply,
            failed=self._on_error,
            ended=self._on_ended,
        )
        self.changed.emit()

    def cancel(self) -> None:
        if self.is_training:
            self.stop()
            self._document.workers.warm_trainer()
            self._on_ended()

    def stop(self) -> None:
        self._retrain_timer.stop()
        if self.is_training:
            self._worker.kill()
        self._worker.cancel(self._ticket)

    def _on_reply(self, reply: Progress | Preview | Trained | Unusable) -> None:
        project = self._document.project
        match reply:
            case Progress():
                self.progress = reply
                if reply.loss is not None and self.is_training:
                    # A try at another cell size starts again, and so does its curve.
                    if self.losses and reply.fraction < self.losses[-1][0]:
                        self.losses = []
                    self.losses.append((reply.fraction, reply.loss))
            case Preview():
                self._document.live.previews[self._object_type] = reply.model.data
                self._document.live.refresh()
            case Trained():
                self._document.live.previews.clear()
                try:
                    self._new_model = models.add_trained(project, self._object_type, *reply)
                except CellSelError:
                    self._worker.cancel(self._ticket)
                    self._on_ended()
                    raise
                self.progress = Progress("", 0)
                self._retrain_timer.start()
            case Unusable():
                self._worker.cancel(self._ticket)
                self.problem = self._document.names.describe_error(next(iter(reply.problems.values())))
                self._on_ended()
                self.refused.emit(reply)
        self.changed.emit()

    def _on_error(self, error: Exception) -> None:
        if isinstance(error, CellSelError):
            self.problem = self._document.names.describe_error(error)
        self._on_ended()
        problems.report(error)

    def _on_ended(self) -> None:
        self._ticket = None
        self._document.live.previews.clear()
        self._document.live.refresh()
        self.changed.emit()

    def _count_edit(self, change: Change) -> None:
        project, object_type = self._document.project, self._document.object_type
        if self._document.patch.is_being_checked:
            # Otherwise these marks would start a training right after the check, and invalidate it.
            self._edits = 0
        elif project.object_types[object_type].retrains_itself and change.touches(tables.MARKS):
            recipe = project.training_digest(object_type)
            self._edits, self._recipe = self._edits + (recipe != self._recipe), recipe
            self._retrain_timer.start()

    def _retrain_if_due(self) -> None:
        project, object_type = self._document.project, self._document.object_type
        is_due = project.object_types[object_type].retrains_itself and self._edits >= MARKS_BETWEEN_TRAININGS
        if is_due and project.marked_cells(object_type) and not self._document.patch.is_being_checked:
            self.start()
