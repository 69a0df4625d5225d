"""The classes of the displayed plane's cells, kept up to date in the background while they are watched."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from cellsel_app.window import problems
from cellsel_app.window.document.background import Abandoned
from cellsel_app.window.document.state import DocumentState
from cellsel_core.cells import Cells
from cellsel_core.classification.classes import CellClass
from cellsel_core.classification.classifier import Assignment, Classifier
from cellsel_core.classification.confusion import Confusion, confusion_of
from cellsel_core.classification.features import CellFeatures, KnownFeatures, describe_cells
from cellsel_core.corrections.corrected import CorrectedCells
from cellsel_core.errors import CellSelError
from cellsel_core.project.actions import classes
from cellsel_core.project.actions.models import finder_of
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import MarkLayer, Place, StoredExample
from cellsel_core.project.storage.tables import Change, Section

_COMPARED_PLANES = 24


class ClassifiedPlane(NamedTuple):
    """`features` and `assignment` are in the order of `cells`, which are those of `shown`."""

    shown: CorrectedCells
    cells: Cells
    features: CellFeatures
    classifier: Classifier
    assignment: Assignment


class Classifying(QObject):
    """`plane` is None until the cells are final. After a click it lags until `is_current` again."""

    changed = Signal()

    def __init__(self, document: DocumentState) -> None:
        super().__init__(document)
        self._document = document
        self.plane: ClassifiedPlane | None = None
        self.confusion: Confusion | None = None
        self.problem = ""
        self.is_current = self._is_watched = False
        self._chosen = self._revision = 0
        self._known: dict[tuple[str, ...], KnownFeatures] = {}
        """The features of this plane's cells, by the channels that they were described in."""
        document.plane_changed.connect(self._forget)
        document.place_changed.connect(self._forget)
        document.cells_changed.connect(self._update)
        document.edited.connect(self._follow_edit)
        self._asked: object = None
        self._describing: int | None = None
        self._seeking: int | None = None
        document.cells_changed.connect(self._describe_examples)

    @property
    def is_describing(self) -> bool:
        """Whether examples are still being described, so that the classifier is about to change."""
        return self._describing is not None

    @property
    def classes(self) -> dict[int, CellClass]:
        return dict(classes.classes_of(self._document.project, self._document.object_type))

    @property
    def chosen(self) -> int | None:
        """The id of the class that a click gives."""
        return self._chosen if self._chosen in self.classes else next(iter(self.classes), None)

    def choose(self, number: int) -> None:
        self._chosen = number
        self.changed.emit()

    def watch(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._update()

    def give(self, ids: Collection[int], number: int | None) -> None:
        """Give a class to the cells with these ids, or with None take back the one that the user gave."""
        document, plane = self._document, self.plane
        if not self.classes:
            raise CellSelError("Name a class first.")
        document.check_unchanged()
        if self.problem or document.shown is None or not document.layer:
            raise CellSelError(self.problem or "The cells are not ready yet: try again in a moment.")
        plane = plane if plane and plane.shown is document.shown else None
        cells = plane.cells if plane else document.shown.cells()
        chosen = [at for at, cell in enumerate(cells) if cell.id in ids]
        regions = [cell.region for cell in cells]
        classes.give_class(
            document.project, document.layer, number, chosen, regions, plane and plane.features
        )

    def find_least_certain(self, show: Callable[[Place], object]) -> None:
        """Call `show` with the other plane with the least certain cells, among some taken at random."""
        document, kind = self._document, self._document.object_type
        start, doubts = document.place, dict[Place, float]()
        others = [place for place in document.project.places() if place != start]
        others = random.sample(others, min(len(others), _COMPARED_PLANES))

        def on_plane(reply: tuple[Place, list[float]]) -> None:
            doubts[reply[0]] = sum(1 - certainty for certainty in reply[1])

        def on_end(error: Exception | None = None) -> None:
            document.threads.busy_changed.emit("")
            best = max(doubts, key=doubts.__getitem__, default=None)
            if error:
                problems.report(error)
            elif not (best and doubts[best]):
                document.message_posted.emit("No other image has cells of uncertain class.")
            elif self._is_watched and document.place == start and best.image in document.project.images:
                show(best)

        document.workers.searcher.cancel(self._seeking)
        document.threads.busy_changed.emit("Looking through the other images…")
        self._seeking = document.workers.searcher.ask(
            "class_doubts", finder_of(document.project, kind), document.project.path, kind, others,
            lane="classes", replied=on_plane, failed=on_end, ended=on_end,
        )  # fmt: skip

    def stop(self) -> None:
        for ticket in self._describing, self._seeking:
            self._document.workers.searcher.cancel(ticket)

    def _describe_examples(self) -> None:
        """Have the worker describe examples that were imported, or clicked before the cells were ready."""
        document, project, kind = self._document, self._document.project, self._document.object_type
        if self.is_describing or project.read_only or document.is_closed or not document.live.is_final:
            return
        waiting, finder = classes.undescribed_examples(project, kind), finder_of(project, kind)
        # One that is on no cell waits until there is another model, or its plane's marks change.
        asked = kind, finder, waiting, [dict(project.marks(MarkLayer(kind, place))) for place in waiting]
        is_new, self._asked = asked != self._asked, asked
        if not (is_new and waiting and finder.is_sized):
            return

        def on_plane(reply: tuple[Place, list[StoredExample]]) -> None:
            section = Section(tables.CLASS_EXAMPLES, kind, reply[0])
            found = {(each.dot, each.class_id): each for each in reply[1]}
            now = ((at, each) for at, each in project.rows(section).items() if not each.features)
            document.keep({(section, at): found.get((each.dot, each.class_id), each) for at, each in now})

        def on_end(error: Exception | None = None) -> None:
            self._describing = None
            self._describe_examples()
            self.changed.emit()
            if error:
                problems.report(error)

        self._describing = document.workers.searcher.ask(
            "describe_examples", finder, project.path, kind, list(waiting),
            lane="classes", replied=on_plane, failed=on_end, ended=on_end,
        )  # fmt: skip

    def _forget(self) -> None:
        self.plane, self._known = None, {}
        self._update()

    def _follow_edit(self, change: Change) -> None:
        if change.touches(tables.IMAGES, *classes.CLASS_TABLES):
            self._describe_examples()
            self._update()

    def _update(self) -> None:
        document, shown, pixels = self._document, self._document.shown, self._document.plane
        self._revision += 1
        self.is_current, self.problem = False, ""
        if not (self._is_watched and self.classes and document.live.is_final):
            self.plane = None
        elif shown is not None and pixels and document.layer:
            revision, known = self._revision, self._known
            fit = classes.classifier_maker(document.project, document.object_type)
            given = classes.given_classes(document.project, document.layer)
            last = self.plane if self.plane and self.plane.shown is shown else None
            report = document.threads.reporter(is_wanted=lambda: revision == self._revision)

            def classify() -> ClassifiedPlane:
                if revision != self._revision or (classifier := fit()) is None:
                    raise Abandoned
                channels = classifier.channels or pixels.channel_names
                cells = last.cells if last else shown.cells()
                regions = [cell.region for cell in cells]
                if last and last.features.channels == channels:
                    features = last.features
                else:
                    cache = known.setdefault(channels, {})
                    features = describe_cells(pixels, regions, channels, known=cache, report=report)
                assignment = classifier.predict(features).overruled(classifier.labels_at(regions, given))
                return ClassifiedPlane(shown, cells, features, classifier, assignment)

            document.threads.run(
                classify,
                lambda plane: self._show(plane) if revision == self._revision else None,
                lambda error: self._fail(error) if revision == self._revision else None,
                "classes",
                clears_status=last is None,
            )
        self.changed.emit()

    def _show(self, plane: ClassifiedPlane) -> None:
        self.plane, self.is_current, revision = plane, True, self._revision
        self.changed.emit()

        def score() -> Confusion | None:
            if revision != self._revision:
                raise Abandoned
            return confusion_of(plane.classifier)

        def on_scored(confusion: Confusion | None) -> None:
            self.confusion = confusion
            self.changed.emit()

        self._document.threads.run(score, on_scored, lane="confusion")

    def _fail(self, error: Exception) -> None:
        self.plane, self.problem = None, self._document.names.describe_error(error)
        self.changed.emit()
        if not isinstance(error, CellSelError):
            problems.report(error)
