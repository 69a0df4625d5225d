"""The Train panel: progress, the choice of model, and importing and exporting models."""

from __future__ import annotations

from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QProgressBar

from cellsel_app.window import dialogs
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.document.document import Document
from cellsel_app.window.panel import Panel
from cellsel_app.window.theme import set_icon
from cellsel_app.window.train.advanced import Advanced
from cellsel_app.window.train.left_out import ask_about_unusable, listed
from cellsel_app.window.train.loss_curve import LossCurve
from cellsel_app.window.widgets import (
    Choice,
    action,
    button,
    card,
    checkbox,
    column,
    frame,
    heading,
    label,
    note,
    restyle,
    row,
)
from cellsel_core.phrases import plural
from cellsel_core.project.actions import checks, models
from cellsel_core.project.actions.classes import classifier_maker
from cellsel_core.project.storage.records import ModelEntry

MODEL_ENDING = ".cellsel"


class TrainPanel(Panel):
    title = "Train"
    tools = "dot", "not a cell"

    def __init__(self, document: Document, canvas: Canvas) -> None:
        super().__init__(document, canvas)
        training, project = document.training, document.project
        self.state, self.caution = note(), label(look="caution", wrap=True)
        self.train = button("Train", training.start, "primary", tip="Train (T)")
        self.stage, self.progress, self._curve = (
            label(),
            QProgressBar(textVisible=False, maximum=1000),
            LossCurve(),
        )
        self.cancel = button("Cancel", training.cancel, "link")
        self._running = frame(column(row(self.stage, None, self.cancel), self.progress, spacing=2))
        self._progress_card = card(self._running, self._curve)
        self.retrains = checkbox(
            "Retrain automatically as I mark",
            lambda on: project.change_object_type(
                "change retraining", document.object_type, retrains_itself=on
            ),
        )
        self.checked = note()
        self._accuracy_card = frame(
            column(
                heading("How good is it?"),
                card(
                    self.checked,
                    button("Check the count", lambda: self.step_wanted.emit("Check the count"), "link"),
                ),
                spacing=8,
            )
        )
        self.models = Choice(lambda number: models.use_model(project, document.object_type, number))
        self._export = button("Export…", self._export_model, "link")
        self.advanced, self._advanced_toggle = (
            Advanced(document),
            button("Advanced", self._toggle_advanced, "link", icon="right"),
        )
        self.advanced.hide()
        self._next = button("Next: review the cells", lambda: self.step_wanted.emit("Review"), "large")
        self.lay_out(
            label("Train", "title"),
            self.state,
            self.caution,
            self.train,
            self._progress_card,
            self.retrains,
            self._accuracy_card,
            heading("Model in use"),
            self.models,
            row(
                self._advanced_toggle,
                None,
                button("Import…", self._import_model, "link"),
                self._export,
                spacing=14,
            ),
            self.advanced,
            foot=self._next,
        )
        self.scroll_area.verticalScrollBar().rangeChanged.connect(self._reveal_advanced)
        self.train_action = action(canvas, "Train", self._train_from_anywhere, ["T"])
        training.changed.connect(self.refresh_soon)
        training.refused.connect(partial(ask_about_unusable, self, document))
        document.names.changed.connect(self.refresh_soon)

    def refresh(self) -> None:
        project, object_type, training = (
            self.document.project,
            self.document.object_type,
            self.document.training,
        )
        number = project.model_in_use(object_type)
        model, marked = project.models.get(number), project.marked_cells(object_type)
        is_old = project.is_out_of_date(object_type)
        if model and not training.is_training:
            self.state.setText(f"{model.name} learned from {plural(model.marked_cells, 'cell')}.")
        else:
            self.state.setText(
                f"Learning from {plural(marked, 'marked cell')} usually takes under a minute."
                if marked
                else "Mark a few cells first."
            )
        self.caution.setText(self._caution(is_old))
        self.caution.setVisible(bool(self.caution.text()))
        self.train.setText("Train again" if model else "Train")
        self.train.setVisible(not training.is_training)
        self.train.setEnabled(bool(marked or is_old))
        # Highlight the button for the next step.
        is_done = bool(model and not is_old and not training.is_training)
        for each, is_next in (self.train, not is_done), (self._next, is_done):
            restyle(each, "primary" if is_next else "large")
        self._running.setVisible(training.is_training)
        self._progress_card.setVisible(training.is_training or len(training.losses) > 1)
        self.stage.setText(f"{training.progress.stage}…")
        self.progress.setValue(round(1000 * training.progress.fraction))
        self._curve.show_losses(training.losses)
        self.retrains.setChecked(project.object_types[object_type].retrains_itself)
        self._accuracy_card.setVisible(
            not self.document.volume
            and (
                bool(model and not training.is_training)
                and object_type == checks.counted_object_type(project)
            )
        )
        self.checked.setText(self._check_in_words())
        earlier = [(_described(entry), at) for at, entry in models.models_of(project, object_type).items()]
        self.models.offer([*earlier, ("Untrained suggestions", models.UNTRAINED)], number)
        self._export.setVisible(model is not None)
        if not self.advanced.isHidden():
            self.advanced.refresh()

    def _caution(self, is_old: bool) -> str:
        training, live = self.document.training, self.document.live
        if training.is_training or training.problem:
            return training.problem
        if is_old:
            return "This model is out of date: marks or settings have changed since it was trained."
        project = self.document.project
        if left_out := project.left_out_of(project.model_in_use(self.document.object_type)):
            return (
                f"This model was trained without your marks on {listed(self.document, left_out)}. "
                "Once that is put right, train again to use them."
            )
        if live.model > 0 and live.is_fully_searched and not len(live.detections.cells):
            return (
                "It finds no cells in this image. If there are some, mark a few here, check the channel, "
                "or raise the sensitivity in Review."
            )
        return ""

    def _check_in_words(self) -> str:
        project, object_type = self.document.project, self.document.object_type
        if count := checks.checked_patches(project, object_type):
            return (
                f"Random patches checked: {count:,}. They will not count for a new model, which learns from "
                "your corrections in them."
            )
        if checks.has_retired_patches(project, object_type):
            return (
                "The patches that you checked do not count for this model, which may have learned from them."
            )
        return "Correct a few random patches, and CellSel estimates the true count, precision and recall."

    def _train_from_anywhere(self) -> None:
        self.document.training.start()
        self.step_wanted.emit(self.title)

    def _toggle_advanced(self) -> None:
        self.advanced.setHidden(not self.advanced.isHidden())
        set_icon(self._advanced_toggle, "right" if self.advanced.isHidden() else "down")
        self.refresh()

    def _reveal_advanced(self) -> None:
        if self.advanced.isVisible():
            self.scroll_area.ensureWidgetVisible(self.advanced, 0, 8)

    def _import_model(self) -> None:
        for path in dialogs.choose_files(
            self, "Import a model", [MODEL_ENDING], self.document.project.path.parent
        ):
            import_model(self.document, path)

    def _export_model(self) -> None:
        project, object_type = self.document.project, self.document.object_type
        finder, fit = models.finder_of(project, object_type), classifier_maker(project, object_type)
        if path := dialogs.choose_new_file(self, "Export the model", project.path.with_suffix(MODEL_ENDING)):
            self.document.threads.run(
                lambda: models.export_model(finder, path, fit()),
                lambda _: self.document.message_posted.emit(f"Saved {path.name}."),
            )


def import_model(document: Document, path: Path) -> None:
    object_type = document.object_type

    def done(file: models.ModelFile) -> None:
        models.add_imported(document.project, object_type, file, path.stem)
        document.message_posted.emit(f"{path.stem} is now the model in use.")

    document.threads.run(lambda: models.read_model_file(path), done)


def _described(model: ModelEntry) -> str:
    made = datetime.fromisoformat(model.created)
    return f"{model.name} · {plural(model.marked_cells, 'cell')} · {made.day} {made:%b %H:%M}"
