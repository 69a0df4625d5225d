"""The user's corrections of a movie's tracks."""

from __future__ import annotations

from cellsel_core.batch.jobs import Tracking
from cellsel_core.project.project import Project
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import ImageEntry, Place
from cellsel_core.project.storage.tables import Section
from cellsel_core.tracking.pins import LinkPin

_LABELS = {"link": "link cells", "unlink": "unlink cells", "daughters": "set daughters", "end": "end a track"}


def at_frame(place: Place, frame: int) -> Place:
    """Another frame of the same movie. Frame 0 stands for the movie itself."""
    return Place(place.image, place.position._replace(t=frame))


def frame_count(project: Project, place: Place) -> int:
    """How many frames the movie of this plane has; 1 for a still image."""
    entry = project.images[place.image]
    return entry.series[place.position.series].frames if _can_be_tracked(entry) else 1


def has_movies(project: Project) -> bool:
    entries = filter(_can_be_tracked, project.images.values())
    return any(each.frames > 1 for entry in entries for each in entry.series)


def _can_be_tracked(entry: ImageEntry) -> bool:
    return bool(entry.series) and entry.reading.t is None


def tracking_of(project: Project) -> Tracking | None:
    """None unless the user has asked for tracks."""
    return project.rows(tables.TRACKING.whole).get(0)


def set_tracking(project: Project, label: str, tracking: Tracking | None) -> None:
    project.edit(label, {(tables.TRACKING.whole, 0): tracking})


def link_pins(project: Project, object_type: int, movie: Place) -> tuple[LinkPin, ...]:
    """The corrections of a movie, the oldest first."""
    return tuple(pin for _, pin in sorted(_numbered(project, object_type, movie).items()))


def add_link_pin(project: Project, object_type: int, movie: Place, pin: LinkPin, label: str = "") -> None:
    """Save a correction as one undo step."""
    section = Section(tables.TRACK_CORRECTIONS, object_type, at_frame(movie, pin.cell.frame))
    number = max(_numbered(project, object_type, movie), default=0) + 1
    project.edit(label or _LABELS[pin.kind], {(section, number): pin})


def remove_link_pins(project: Project, object_type: int, movie: Place) -> None:
    project.edit("forget corrections", project.emptied(_sections(project, object_type, movie)))


def _sections(project: Project, object_type: int, movie: Place) -> list[Section[LinkPin]]:
    return [
        each
        for each in project.sections(tables.TRACK_CORRECTIONS)
        if each.object_type == object_type and each.place and at_frame(each.place, 0) == at_frame(movie, 0)
    ]


def _numbered(project: Project, object_type: int, movie: Place) -> dict[int, LinkPin]:
    sections = _sections(project, object_type, movie)
    return {number: pin for section in sections for number, pin in project.rows(section).items()}
