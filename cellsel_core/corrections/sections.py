"""Between a volume's regions and their sections in one plane of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from cellsel_core.corrections.user_marks import Mark, Role
from cellsel_core.geometry import Region, widest_slice
from cellsel_core.marks import inner_point


def in_slice(region: Region, z: int) -> Region:
    """A 2-D region as a part of a volume that is one slice thick. A 3-D region stays as it is."""
    return Region(z, *region.origin, region.mask[None]) if region.ndim == 2 else region


def slices_of(region: Region) -> list[int]:
    """The slices in which a 3-D region has voxels."""
    return [region.origin[0] + int(at) for at in np.flatnonzero(region.mask.any(axis=(1, 2)))]


def only_in(region: Region, slices: Iterable[int]) -> Region | None:
    """What a 3-D region has in these slices."""
    is_kept = np.isin(region.origin[0] + np.arange(len(region.mask)), list(slices))
    return Region.from_mask(region.mask & is_kept[:, None, None], *region.origin)


def mark_in_slice(mark: Mark, z: int) -> Mark:
    """A mark that was made on a picture of one slice, as a mark in the volume.

    An outlined section becomes a dot, since the rest of its cell is yet to be found.
    """
    region = mark.region and in_slice(mark.region, z)
    if mark.dot is not None:
        return Mark(Role.DOT, dot=(z, *mark.dot[-2:]), under=mark.under)
    if region and mark.role == Role.OUTLINE:
        return Mark(Role.DOT, dot=inner_point(region), under=mark.under, drawn=region)
    return Mark(mark.role, region)


def marks_seen_in(marks: Mapping[int, Mark], z: int) -> dict[int, Mark]:
    """The 2-D marks that a slice shows. A cell whose dot is in another slice is an outline here."""
    seen = {}
    for number, mark in marks.items():
        if mark.box[0] <= z < mark.box[3]:
            dot = mark.dot[1:] if mark.dot and not mark.drawn and mark.slice == z else None
            whole = mark.region or mark.drawn
            if (region := whole and whole.section(z)) or dot:
                role = Role.OUTLINE if mark.is_cell and not dot else mark.role
                seen[number] = Mark(role, region, dot, mark.under)
    return seen


def marks_to_learn(marks: Mapping[int, Mark]) -> dict[int, list[Mark]]:
    """By slice, the 2-D marks that training takes from a volume's: only what the user drew or pointed at.

    The other sections of marked cells count only in slices with a complete area, which would deny them.
    """
    own: dict[int, dict[int, Mark]] = {}
    for number, mark in marks.items():
        if mark.dot and not mark.drawn:
            own.setdefault(mark.slice, {})[number] = Mark(Role.DOT, dot=mark.dot[1:])
        elif (region := mark.drawn or mark.region) and mark.role != Role.EXCLUDED:
            flat = Mark(Role.OUTLINE) if mark.is_cell else Mark(mark.role)
            for z in slices_of(region) if mark.drawn else [widest_slice(region)]:
                own.setdefault(z, {})[number] = replace(flat, region=region.section(z))
    for z, on_slice in own.items():
        if any(mark.role == Role.COMPLETE for mark in on_slice.values()):
            cells = (mark for mark in on_slice.values() if mark.is_cell)
            points = [at for mark in cells if (at := mark.dot or (mark.region and inner_point(mark.region)))]
            for number, mark in marks_seen_in(marks, z).items():
                if mark.is_cell and mark.region and not any(mark.region.holds(*at) for at in points):
                    on_slice.setdefault(number, mark)
    return {z: list(own[z].values()) for z in sorted(own)}
