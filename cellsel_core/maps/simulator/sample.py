"""The built-in samples: stained nuclei, simulated so that the true answer is known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import Array, FloatArray, IntArray
from cellsel_core.maps.simulator.contrast import Specimen
from cellsel_core.maps.simulator.layout import Population, lay_out
from cellsel_core.maps.simulator.randomness import SceneRandom, blurred
from cellsel_core.maps.simulator.scenes import Scene

_NUCLEI = Population(
    size_spread=0.14, aspect=1.35, lobes=0.03, warp=0.02, cover=0.2, colonial=0.45, overlap=0.1
)


class MixedScene(NamedTuple):
    """Two kinds of cell. `image` is (channel, row, column), and `chosen` is 1 in the cells of one kind."""

    image: Array
    labels: IntArray
    chosen: Array


def sample_scene(seed: int, side: int = 512, diameter: float = 26, cover: float = 0.2) -> Scene:
    """A 12-bit field, with clumps, uneven light and some debris."""
    specimen = _specimen(seed, side, diameter, replace(_NUCLEI, cover=cover))
    return Scene(_photograph(specimen, _chromatin(specimen)), specimen.layout.labels)


def dying_scene(seed: int, share: float) -> MixedScene:
    """The chromatin of that share of the nuclei has broken into clumps. They are no brighter overall."""
    specimen = _specimen(seed, 384, 26, _NUCLEI)
    dying, clumps = specimen.some(share), specimen.chance.texture(0.8 * specimen.unit) > 0.5
    stain = _chromatin(specimen) * np.where(dying, 0.7 + clumps, 1)
    return MixedScene(_photograph(specimen, stain), specimen.layout.labels, dying)


def marker_scene(seed: int, share: float) -> MixedScene:
    """A second channel shows a marker in that share of the nuclei."""
    specimen = _specimen(seed, 224, 18, _NUCLEI)
    positive = specimen.some(share)
    channels = [_photograph(specimen, _chromatin(specimen) * dye) for dye in (1, 0.04 + positive)]
    return MixedScene(np.concatenate(channels), specimen.layout.labels, positive)


def tissue_scene(seed: int = 0, side: int = 1024) -> MixedScene:
    """A section with nests of tumour in stroma, as densities of haematoxylin and DAB.

    Ever more of the tumour's nuclei are brown from left to right, and few of the stroma's.
    """
    tumour = _specimen(seed, side, 21, replace(_NUCLEI, cover=0.33, aspect=1.2, overlap=0.02))
    stroma = _specimen(seed + 1, side, 13, replace(_NUCLEI, cover=0.05, aspect=3, colonial=0))
    chance, (rows, columns) = tumour.chance, np.indices((side, side)) / side
    tissue = np.hypot((rows - 0.5) / 0.8, columns - 0.5) < 0.45 + 0.012 * chance.texture(40)
    nests = tissue & (chance.texture(55) > -0.1)
    labels, densities = np.zeros((side, side), np.int32), np.zeros((2, side, side))
    densities[0] = tissue * (0.1 + 0.04 * nests + 0.02 * chance.fibres(2) * ~nests)
    for kind, place, share in (tumour, nests, 0.7 * columns**1.5), (stroma, tissue & ~nests, 0.04):
        own = kind.layout.labels
        is_inside = (own > 0) & ~np.isin(own, own[~place])
        labels[is_inside] = own[is_inside] + labels.max()
        share_of = np.zeros(own.max() + 1)
        share_of[own] = share
        brown = (chance.rng.random(len(share_of)) < share_of)[own] * 0.5 * kind.each(0.35)
        densities += is_inside * _chromatin(kind) ** 0.5 * np.stack([0.5 - 0.25 * (brown > 0), brown])
    noise = chance.rng.normal(0, 0.008, densities.shape)
    return MixedScene(blurred(densities, 0.7) + noise, labels, nests & (labels > 0))


def _specimen(seed: int, side: int, diameter: float, nuclei: Population) -> Specimen:
    chance = SceneRandom(np.random.default_rng(seed), side)
    return Specimen(chance, lay_out(chance, nuclei, diameter), diameter)


def _chromatin(specimen: Specimen) -> FloatArray:
    chance, unit = specimen.chance, specimen.unit
    stain = specimen.dome(0.25) * specimen.each(0.22) * np.exp(0.14 * chance.rough(0.7 * unit, 2 * unit))
    return np.asarray(stain * (1 - 0.45 * chance.specks(4 * specimen.room, 1.3 * unit)))


def _photograph(specimen: Specimen, stain: FloatArray) -> Array:
    chance, unit = specimen.chance, specimen.unit
    sharp = blurred(stain + 0.6 * chance.specks(0.05 * specimen.room, unit), 0.8 * unit)
    light = sharp + 0.25 * blurred(stain, 5 * unit)
    photons = 200 * (light + 0.12) * np.exp(0.1 * chance.texture(80 * unit))
    return np.asarray((100 + 5 * chance.rng.poisson(photons)).astype(np.uint16)[None])
