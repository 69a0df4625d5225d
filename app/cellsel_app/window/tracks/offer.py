"""The strip that offers to take newly added images as a movie, if they look like one."""

from __future__ import annotations

from PySide6.QtWidgets import QFrame

from cellsel_app.window.document import images
from cellsel_app.window.document.document import Document
from cellsel_app.window.widgets import button, label, row
from cellsel_core.phrases import plural
from cellsel_core.project.numbered_frames import NumberedFrames, numbered_frames
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.tables import Change


class MovieOffer(QFrame):
    """It asks only once about each image, so a project that is opened again asks nothing."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._document, self._seen = document, set(document.project.images)
        self._offered: NumberedFrames | None = None
        self.text = label(wrap=True)
        layout = row(button("Take as a movie", self._accept), button("No", self.hide), spacing=8)
        layout.insertWidget(0, self.text, 1)
        layout.setContentsMargins(12, 7, 10, 7)
        self.setLayout(layout)
        self.setMinimumWidth(1)
        self.hide()
        document.edited.connect(self._follow_edit)

    def _follow_edit(self, change: Change) -> None:
        project = self._document.project
        if not change.touches(tables.IMAGES):
            return
        if self._offered and not {*self._offered.files} <= {*map(project.path_of, project.images)}:
            self.hide()
        if added := project.images.keys() - self._seen:
            self._seen |= added
            entries = [project.images[image] for image in sorted(added)]
            self._document.threads.run(
                lambda: numbered_frames({project.resolved(each): each for each in entries}), self._offer
            )

    def _offer(self, found: NumberedFrames | None) -> None:
        if found:
            self._offered = found
            self.text.setText(
                f"{len(found.files):,} images look like the frames of {plural(found.movie_count, 'movie')}, "
                "in which cells can be tracked."
            )
            self.show()

    def _accept(self) -> None:
        assert self._offered
        self.hide()
        images.regroup(self._document, self._offered.pattern, self._offered.files)
