"""What the project's images are called in the window, and the order in which they are listed."""

from PySide6.QtCore import QObject, Signal

from cellsel_app.window import problems
from cellsel_core.project.actions.dataset import files_of, listed_names
from cellsel_core.project.project import Project


class Names(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, project: Project, *, is_blind: bool) -> None:
        super().__init__(parent)
        self._project, self.is_blind = project, is_blind
        self.renew()

    def of(self, image: int) -> str:
        """Return the name to display, which in a blind review is never the file's."""
        return self._names[image]

    def renew(self) -> None:
        self._names = listed_names(self._project, is_blind=self.is_blind)
        self.order = list(self._names)
        self.listed = self.order
        """Those that the list shows once it is searched, filtered and sorted."""

    def set_blind(self, is_blind: bool) -> None:
        self.is_blind = is_blind
        self.renew()
        self.changed.emit()

    def describe_error(self, error: BaseException) -> str:
        """Return an error's message, with paths replaced by the images' displayed names."""
        text = problems.in_plain_words(error)
        files: set[str] = set()
        for image, entry in self._project.images.items():
            # Outside a blind review, it matters which file of a field is meant.
            others = entry.reading.files.paths if self.is_blind and entry.reading.files else ()
            names = (path.rpartition("/")[2] for path in (entry.path, *others) if path)
            if named := [name for name in names if name in text]:
                files.update(named)
                for path in files_of(self._project, entry) if others else [self._project.resolved(entry)]:
                    text = text.replace(str(path), self._names[image])
        for name in sorted(files, key=len, reverse=True) if self.is_blind else ():
            text = text.replace(name, "a file")
        return text
