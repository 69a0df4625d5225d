"""The tasks of the worker that links a movie's cells for the window. Only that process imports this."""

from __future__ import annotations

from collections.abc import Sequence

from cellsel_core.batch.frame_candidates import CandidatesFile
from cellsel_core.project.linked_movie import LinkedMovie
from cellsel_core.project.workers.process import Send
from cellsel_core.tracking.families import typical_width_px
from cellsel_core.tracking.linking import Linker
from cellsel_core.tracking.pins import LinkPin

_MovieKey = tuple[CandidatesFile | None, ...]
_latest: dict[_MovieKey, tuple[Linker, tuple[int, ...], float]] = {}


def warm_up(send: Send) -> None:
    import cvxpy  # noqa: F401


def link(send: Send, files: _MovieKey, pins: Sequence[LinkPin]) -> None:
    """Sends `Progress`, and then a `LinkedMovie`. The last movie is solved only where its pins differ."""
    if files not in _latest:
        _latest.clear()
        frames = [file.frame() if file else None for file in files]
        seen = [frame for frame in frames if frame is not None]
        spacing = next(filter(None, files)).spacing()
        linker = Linker(frames, spacing=spacing, report=send)
        depth = spacing[0] / spacing[-1] if spacing and len(spacing) == 3 else 1
        sizes = [depth * size for frame in seen[:: 1 + len(seen) // 8] for size in frame.sizes.tolist()]
        _latest[files] = linker, seen[0].shape, typical_width_px(sizes, len(seen[0].shape))
    linker, shape, width_px = _latest[files]
    send(LinkedMovie.of(linker.relink(pins), shape, width_px, pins, linker.unplaced_pins))
