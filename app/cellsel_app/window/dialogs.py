"""Questions to the user."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QInputDialog, QMessageBox, QWidget

from cellsel_app.window.problems import guarded
from cellsel_app.window.widgets import Call, Part, button, column, literal, row


def ask(
    parent: QWidget, text: str, answers: Mapping[str, Call], *, decline: str = "Cancel", details: str = ""
) -> None:
    """Show a message with a button for each answer. Returns at once, so that background work continues."""
    box = QMessageBox(parent.window())
    box.setWindowTitle("CellSel")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    box.setDetailedText(details)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for words, call in answers.items():
        box.addButton(literal(words), QMessageBox.ButtonRole.AcceptRole).clicked.connect(guarded(call))
    box.setEscapeButton(declining := box.addButton(decline, QMessageBox.ButtonRole.RejectRole))
    if not answers:
        box.setDefaultButton(declining)
    box.open()


def ask_text(parent: QWidget, question: str, text: str, answered: Callable[[str], object]) -> None:
    box = QInputDialog(parent.window())
    box.setWindowTitle("CellSel")
    box.setLabelText(question)
    box.setTextValue(text)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.accepted.connect(guarded(lambda: answered(box.textValue())))
    box.open()


class Form(QDialog):
    """A dialog with Cancel and one main button, `start`, after which `call` is made."""

    def __init__(self, parent: QWidget, title: str, verb: str, call: Call, *, is_kept: bool = False) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, not is_kept)
        self.start = button(verb, self.accept, "primary")
        self.accepted.connect(guarded(call))

    def lay_out(self, *parts: Part, buttons: Iterable[Part] = (), spacing: int = 12) -> None:
        foot = row(*buttons, None, button("Cancel", self.reject), self.start)
        self.setLayout(layout := column(*parts, foot, spacing=spacing))
        layout.setContentsMargins(20, 16, 20, 16)
        self.start.setDefault(True)


def choose_files(
    parent: QWidget, title: str, endings: Iterable[str], start: Path | None = None
) -> list[Path]:
    patterns = " ".join(f"*{case}" for ending in sorted(endings) for case in (ending, ending.upper()))
    names, _ = QFileDialog.getOpenFileNames(
        parent, title, str(start or ""), f"Files that CellSel reads ({patterns});;All files (*)",
        options=QFileDialog.Option.HideNameFilterDetails,
    )  # fmt: skip
    return [Path(name) for name in names]


def choose_folder(parent: QWidget, title: str, start: Path | None = None) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return Path(name) if name else None


def choose_new_file(parent: QWidget, title: str, suggested: Path) -> Path | None:
    """Ask for a path with the suffix of `suggested`. The dialog confirms before replacing a file."""
    box = QFileDialog(parent, title, str(suggested), f"*{suggested.suffix}")
    box.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    box.setDefaultSuffix(suggested.suffix[1:])
    return Path(box.selectedFiles()[0]) if box.exec() else None
