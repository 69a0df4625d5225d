"""Whole scenes: which cells are seen under which microscope."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cellsel_core.arrays import Array, FloatArray, IntArray
from cellsel_core.maps.simulator import camera, contrast
from cellsel_core.maps.simulator.chance import Chance
from cellsel_core.maps.simulator.layout import POPULATIONS, lay_out

_LOOKS: dict[str, tuple[Callable[[contrast.Specimen], FloatArray], float, dict[str, float]]] = {
    "fluorescence": (contrast.fluorescence, 17, {"nuclei": 7, "yeast": 1, "rods": 1, "spread": 2}),
    "heaps": (contrast.glowing_heaps, 6, {"heaps": 3, "nuclei": 1}),
    "membrane": (contrast.membrane, 13, {"sheet": 7, "spread": 2, "yeast": 1, "rods": 0.5}),
    "phase": (contrast.phase, 19, {"spread": 4, "yeast": 3, "rods": 3, "sheet": 1.5}),
    "relief": (contrast.relief, 8, {"spread": 5, "yeast": 2, "rods": 1, "sheet": 1}),
    "bright field": (contrast.bright_field, 10, {"yeast": 5, "spread": 3, "rods": 1.5, "sheet": 1}),
    "thin": (contrast.thin_spread, 12, {"spread": 8, "sheet": 1}),
    "tissue": (contrast.stained_tissue, 14, {"nuclei": 1}),
    "anything": (contrast.anything, 4, dict.fromkeys(("nuclei", "yeast", "rods", "spread"), 1)),
}
"""Each look's renderer, its share of the scenes, and the shares of its populations."""


@dataclass(frozen=True, eq=False)
class Scene:
    """`image` is (channel, row, column), grey or RGB, in arbitrary units."""

    image: Array
    labels: IntArray


def random_scene(rng: np.random.Generator, side: int, diameter: float) -> Scene:
    """Any specimen under any microscope, with cells of about `diameter`. Some scenes hold few or none."""
    chance = Chance(rng, side)
    look = chance.pick({name: share for name, (_, share, _) in _LOOKS.items()})
    render, _, populations = _LOOKS[look]
    population = POPULATIONS[chance.pick(populations)](chance)
    if chance.happens(0.1):
        population = replace(population, cover=chance.sometimes(0.5, 0, 0.04), growth=1.0)
    specimen = contrast.Specimen(chance, lay_out(chance, population, diameter), diameter)
    image = render(specimen)
    if look == "tissue":
        # In grey and inverted, tissue stands in for nuclei on an autofluorescent background.
        image = image if chance.happens(0.8) else image.mean(axis=0, keepdims=True) * chance.sign()
    else:
        image = image * chance.sign({"membrane": 0.5, "anything": 0.5}.get(look, 0.88))
        image = camera.coloured(chance, image, specimen.inside) if chance.happens(0.25) else image[None]
    image, labels = camera.soiled(chance, image, specimen.unit), specimen.layout.labels
    if chance.happens(0.04):
        image, visible = camera.shadowed(chance, image, specimen.unit)
        labels = labels * (visible > 0.3)
    return Scene(camera.photographed(chance, image, specimen.unit), labels)
