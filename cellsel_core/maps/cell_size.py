"""How large the cells are, from marks or from the image alone.

A small network looks at the image at every octave and votes for the size that it sees. It has learned to
abstain where cells are too large or too small for it, so nucleoli and colonies get few votes.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import FloatArray
from cellsel_core.geometry import Box, median_diameter
from cellsel_core.images.calibration import pixel_side_um
from cellsel_core.images.plane import Plane
from cellsel_core.images.shading import block_means
from cellsel_core.images.tiles import clusters
from cellsel_core.images.volume import VolumeSlice
from cellsel_core.images.working import WorkingPlane
from cellsel_core.maps.dots import CONTEXT, Hints, distinct, maps_with_dots, outline_dots
from cellsel_core.maps.maps import WORKING_DIAMETER
from cellsel_core.maps.networks.layers import Network, SizeNet, base_input
from cellsel_core.maps.networks.shipped import SPOT_NETWORK_UP_TO_PX, shipped
from cellsel_core.maps.networks.size_classes import SIZE_CLASSES, size_class
from cellsel_core.maps.networks.targets import dot_map
from cellsel_core.maps.spots import Census, census_of, marked_spots
from cellsel_core.marks import Example

_DIAMETERS = np.geomspace(5, 640, 7 * 24 + 1)
_ENOUGH_OUTLINES, _PLENTY_OF_OUTLINES = 3, 15
_DOTS_WORTH = 6
"""Any number of dots say as much about the size as this many outlines do."""
_SURE = 0.75
"""Less certain blocks have no vote, or an empty field's noise would pass for the smallest cells."""
_STRONG = 0.005
"""A vote's strength is from a quarter to all of the share of the planes that its cells cover."""
_OUTWEIGHED = 10
"""A vote is a stray where spots cover this many times its strength."""
_SPECK_AREA, _FEW_SPECKS = 12, 12
_PLAINLY_DIFFERENT = 1.6
"""The networks take cells of up to about this many times the expected width, either way, in their stride."""
_TOO_WIDE_TO_OUTLINE = 1.4
_MOST_PLANES = 6
_MOST_CROPS = 4


def scale_for(cell_size_px: float) -> float:
    """Enlarging more than twice would cost time and show nothing new."""
    return min(2.0, WORKING_DIAMETER / cell_size_px)


def size_from_images(planes: Iterable[Plane], pixel_um: float | None = None) -> float:
    """The typical cell's diameter in pixels. Each plane counts by how much of it looks like cells.

    With `pixel_um`, it is in pixels of that side, whatever those of each calibrated plane are.
    """
    planes = list(planes)
    size, strength = _vote(planes, pixel_um)
    # The thin slices of a stack are noisy enough to pass for the smallest cells.
    if strength >= _STRONG or any(isinstance(plane, VolumeSlice) for plane in planes):
        return size
    # The smallest cells look like dirt to the size network, but dirt is finer, or scarcer.
    censuses = [census_of(plane) for plane in planes]
    areas, pixels = _pooled(censuses)
    most = max((np.count_nonzero(census.areas >= _SPECK_AREA) for census in censuses), default=0)
    if most > _FEW_SPECKS and areas.sum() > _OUTWEIGHED * strength * pixels:
        return min(median_diameter(areas), SPOT_NETWORK_UP_TO_PX["cells"])
    return size


def own_size(working: WorkingPlane, expected_px: float) -> float | None:
    """The size of a plane's cells, if it plainly differs from the one that `working` was scaled for."""
    shares = np.mean([_sure_shares(working, box) for box in working.samples(256, 2)], axis=0)
    usual = size_class(expected_px * working.scale)
    is_near = np.abs(np.arange(SIZE_CLASSES) - usual) <= 3 * np.log2(_PLAINLY_DIFFERENT) - 0.5
    if shares[is_near].sum() > max(shares[~is_near].sum(), _STRONG):
        return None
    size, strength = _vote([working.plane])
    is_different = abs(np.log(size / expected_px)) > np.log(_PLAINLY_DIFFERENT)
    return size if is_different and strength > 2 * max(_STRONG, shares[is_near].max()) else None


def spot_size_from_images(planes: Iterable[Plane], within_px: float | None) -> float:
    """The typical diameter of what is to be counted in cells that are `within_px` across.

    That is the spots, even on a glow that fills the cells, unless clear objects are far smaller than the
    cells, as nuclei are in muscle fibres, or are smaller and hold hardly any spots.
    """
    planes, largest = list(planes), SPOT_NETWORK_UP_TO_PX["spots"]
    areas, pixels = _pooled([census_of(plane) for plane in planes])
    if within_px:
        size, strength = _vote(planes)
        covered = strength * pixels
        # Less than about one spot to an object, not counting the objects themselves.
        is_bare = np.count_nonzero(areas < size**2 / 5) * size**2 < 3 * covered
        # With nothing in these few planes, the others may yet hold spots.
        is_clear = strength > _STRONG / 5 and areas.sum() < _OUTWEIGHED * covered
        if is_clear and largest < size < within_px * (0.65 if is_bare else 0.25):
            return size
    return min(median_diameter(areas), largest) if len(areas) else largest


def size_from_marks(examples: Sequence[Example], failed_sizes: Sequence[float] = ()) -> float:
    """The typical marked cell's diameter in pixels, for planes of one magnification.

    Where it has to be guessed from dots, it is not near any of the `failed_sizes`.
    """
    outlines = [(outline, example.plane.box) for example in examples for outline in example.marks.outlines]
    uncut = [outline.area for outline, box in outlines if outline.box.clipped(box.grown(-1)) == outline.box]
    areas = uncut if len(uncut) >= _ENOUGH_OUTLINES else [outline.area for outline, _ in outlines]
    if all(isinstance(example.plane, VolumeSlice) for example in examples):
        # Most slices cut a cell off its middle, and some only graze it. So the larger half counts, even if
        # the image's edge cuts them: in a narrow stack, only the grazed ones fit.
        areas = sorted(outline.area for outline, _ in outlines)[len(outlines) // 2 :]
    dotted = sorted((e for e in examples if e.marks.dots), key=lambda e: -len(e.marks.dots))[:_MOST_PLANES]
    if len(areas) >= _PLENTY_OF_OUTLINES or not dotted:
        return median_diameter(np.array(areas))
    of_dots = _size_from_dots(dotted, failed_sizes)
    if not areas:
        return of_dots
    # A few outlines are exact, but may all be of buds or of giants. Dots are many, but their size is a guess.
    share = len(areas) / (len(areas) + min(sum(len(e.marks.dots) for e in dotted), _DOTS_WORTH))
    return float(median_diameter(np.array(areas)) ** share * of_dots ** (1 - share))


def size_ratio_at_dots(working: WorkingPlane, box: Box, dots: FloatArray) -> float:
    """How many times too wide the dotted cells of `box` are for the working scale; 1 unless plainly so.

    One scale serves all the marked images, which may hold cells of very different sizes.
    """
    if len(dots) < 2:
        return 1.0
    rows, columns = (np.maximum(dots, 0) // _sizer().stride).astype(int).T
    votes = _classes(working, box, dots)[:, rows, columns].sum(axis=1)
    mean_class = np.average(np.arange(SIZE_CLASSES), weights=votes + 1e-6)
    ratio = float(2 ** ((mean_class - size_class(WORKING_DIAMETER)) / 3))
    return ratio if ratio > _TOO_WIDE_TO_OUTLINE else 1.0


def _size_from_dots(dotted: Sequence[Example], failed_sizes: Sequence[float]) -> float:
    # The size network would vote for the cells that hold them.
    if not failed_sizes and len(spots := marked_spots(dotted)):
        return median_diameter(spots)
    votes = np.zeros(len(_DIAMETERS))
    for example in dotted:
        for scale, working in _pyramid(example.plane):
            for box, dots in _dotted_crops(working, example):
                rows, columns = (dots // _sizer().stride).astype(int).T
                votes += _votes(_classes(working, box, dots)[:, rows, columns].sum(axis=1), scale)
    for failed in failed_sizes:
        votes[np.abs(np.log(_DIAMETERS / failed)) < np.log(_PLAINLY_DIFFERENT)] = 0
    # The vote is good to a third of an octave; the dots' outlines at that size do better.
    scale = scale_for(_winner(votes))
    areas: list[float] = []
    for example in dotted:
        working = WorkingPlane(example.plane, scale)
        for box, dots in _dotted_crops(working, example):
            image = working.crop(box)
            maps = maps_with_dots(image, example.plane, dots)
            labels = outline_dots(maps, dots, Hints.of(image, example.plane)).labels
            areas += list(np.bincount(labels.ravel())[1 : len(dots) + 1] / scale**2)
    return median_diameter(np.array(areas))


@cache
def _sizer() -> Network:
    return SizeNet(SIZE_CLASSES).loaded(shipped("sizer"))


def _vote(planes: Sequence[Plane], pixel_um: float | None = None) -> tuple[float, float]:
    """The diameter that wins, and the strength of its vote."""
    votes = np.zeros(len(_DIAMETERS))
    for plane in planes:
        side_um = pixel_side_um(plane)
        diameters = _DIAMETERS * (pixel_um / side_um if pixel_um and side_um else 1)
        # From farther off, the uneven light of a whole field passes for one cell.
        for scale, working in _pyramid(plane, 2 * WORKING_DIAMETER):
            shares = [_sure_shares(working, box) for box in working.samples(256, 16)]
            votes += _votes(np.mean(shares, axis=0), scale, diameters)
    return _winner(votes), float(votes.max()) / max(len(planes), 1)


def _sure_shares(working: WorkingPlane, box: Box) -> FloatArray:
    """For each class, how much of `box` surely holds cells of that size."""
    classes = _classes(working, box, np.zeros((0, 2)))
    is_sure = classes[1:-1].sum(axis=0) > _SURE
    if (unused := working.unused(box)) is not None:
        is_used = block_means(unused[None].astype(np.float32), _sizer().stride)[0] < 0.5
        return np.asarray((classes**2 * (is_sure & is_used)).sum(axis=(1, 2)) / max(is_used.sum(), 1))
    return np.asarray((classes**2 * is_sure).mean(axis=(1, 2)))


def _pooled(censuses: Sequence[Census]) -> Census:
    areas = np.array([area for census in censuses for area in census.areas])
    return Census(areas, sum(census.pixels for census in censuses))


def _pyramid(plane: Plane, shortest_side: float = 24) -> Iterator[tuple[float, WorkingPlane]]:
    for scale in 0.5 ** np.arange(6):
        if scale == 1 or min(plane.shape) * scale >= shortest_side:
            yield scale, WorkingPlane(plane, scale)


def _dotted_crops(working: WorkingPlane, example: Example) -> Iterator[tuple[Box, FloatArray]]:
    """The few crops with the most dots, each with its dots in its own coordinates."""
    dots = distinct(working.to_working(np.array(example.marks.dots)))
    cores = clusters((Box.at(*dot) for dot in dots), 192)
    for core in sorted(cores, key=lambda core: -core.holding(dots).sum())[:_MOST_CROPS]:
        box = core.grown(CONTEXT).clipped(working.box)
        yield box, np.maximum(dots[box.holding(dots)] - box[:2], 0)


def _classes(working: WorkingPlane, box: Box, dots: FloatArray) -> FloatArray:
    """(class, row, column) for each block of `box`; what the classes lack of 1 is "no cell here"."""
    network = _sizer()
    inputs = base_input(working.crop(box), working.plane, dot_map(dots, box.shape))
    padding = (0, 0), *((0, -side % network.stride) for side in box.shape)
    return network.logits(np.pad(inputs, padding, mode="symmetric")).softmax(dim=0)[1:].cpu().numpy()


def _votes(classes: FloatArray, scale: float, diameters: FloatArray = _DIAMETERS) -> FloatArray:
    """One octave's vote for each diameter. It is trusted near the working diameter."""
    octaves = np.log2(diameters * scale / WORKING_DIAMETER)
    if scale == 1:
        # No finer octave speaks for the smallest cells. The open class is mostly texture, so it counts less.
        octaves = np.where(octaves < 0, np.minimum(octaves + 1.3, 0) * 2, octaves)
    shares = np.interp(size_class(diameters * scale), np.arange(SIZE_CLASSES), classes)
    return np.asarray(shares * np.clip(1 - np.abs(octaves), 0, 1))


def _winner(votes: FloatArray) -> float:
    if not votes.any():
        return WORKING_DIAMETER
    # A colony covers as much as its cells do, and from afar looks like one: the finer wins a close vote.
    prior = np.minimum(WORKING_DIAMETER / _DIAMETERS, 1) ** 0.4
    return float(_DIAMETERS[(prior * ndimage.gaussian_filter1d(votes, 5)).argmax()])
