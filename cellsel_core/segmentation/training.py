"""From marks to a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np

from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.calibration import pixel_side_um
from cellsel_core.images.noise import featureless
from cellsel_core.images.plane import Plane
from cellsel_core.images.quality import Appearance
from cellsel_core.images.volume import VolumeSlice
from cellsel_core.images.working import WorkingPlane
from cellsel_core.maps.cell_size import size_from_marks
from cellsel_core.maps.marked_crops import MarkedCrop, edge_level_of, marked_boxes, marked_crop
from cellsel_core.maps.networks.finetuning import fine_tune
from cellsel_core.maps.networks.layers import UNet, adapted
from cellsel_core.marks import Example, Marks
from cellsel_core.progress import Progress, Reporter, part_of, renamed, silent
from cellsel_core.segmentation.channels import Channels, named_alike, nuclear_channel_among
from cellsel_core.segmentation.learning.temperature import fit_temperature
from cellsel_core.segmentation.methods.catalogue import method_named
from cellsel_core.segmentation.model import Model
from cellsel_core.segmentation.parameters import check_works_in_3d
from cellsel_core.segmentation.settings import CELL_SIZES_PX, Settings
from cellsel_core.segmentation.training_samples import (
    marked_samples,
    share_of_marks_found,
    unlabelled_samples,
)
from cellsel_core.segmentation.volume_marks import sliced

_MARKED_PIXELS = 2_500_000
"""Working pixels, about 3,000 crowded cells. Past this, training draws on a random share of the marks."""
_PREVIEWS = (0.1, 0.3, 0.6)
_MOST_SIZES = 3
_DEFAULTS = Settings()


def train(
    examples: Sequence[Example],
    settings: Settings = _DEFAULTS,
    *,
    unlabelled: Sequence[Plane] = (),
    report: Reporter = silent,
    preview: Callable[[Model], None] | None = None,
) -> Model:
    """Train a new model on marked cells. The same examples and settings give the same model.

    Parameters
    ----------
    examples : sequence of Example
        Planes with their marks. At least one cell must be marked. A `Volume` has 3-D marks, and each
        of its slices 2-D ones.
    settings : Settings, optional
    unlabelled : sequence of Plane, optional
        Planes without marks, for the semisupervised method.
    report : callable, optional
        Called with the `Progress`. It cancels by raising.
    preview : callable, optional
        Called with a few partly trained models.

    Returns
    -------
    Model
        If it does not find the marked cells, up to two other cell sizes are tried. If none helps, its
        `misses_its_marks` is true.

    Examples
    --------
    >>> from cellsel_core import Cells
    >>> from cellsel_core.maps.simulator.sample import sample_scene
    >>> scene = sample_scene(seed=0, side=256)
    >>> dots = [cell.region.centre for cell in Cells.from_labels(scene.labels).cells[:10]]
    >>> train([Example(Plane.from_array(scene.image[0]), Marks(dots))], Settings(steps=20)).marked_cells
    10
    """
    method = method_named(settings.method, settings.options)
    if unlabelled and not method.uses_unlabelled:
        raise CellSelError(
            f"The method {settings.method}, as set, does not learn from unlabelled images: "
            "leave them out, or choose semisupervised with its path loss."
        )
    report(Progress("Measuring the cells", 0))
    examples, unlabelled = named_alike(sliced(examples), unlabelled, settings.channels)
    for example in examples:
        if isinstance(example.plane, VolumeSlice):
            check_works_in_3d(settings, example.plane.volume.name)
    # The marked images have unmarked parts too.
    others = [*(example.plane for example in examples), *unlabelled] if method.uses_unlabelled else []
    tried: list[Model] = []
    for _ in range(_MOST_SIZES):
        sizes = [each.settings.cell_size_px or 0 for each in tried]
        model = starting_model(examples, settings, failed_sizes=sizes)
        if model.settings.cell_size_px in sizes:
            break
        crops = marked_crops_of(model, examples, part_of(report, 0.03, 0.1))
        if method.maps == "network":
            for model in tuned_models(model, crops, part_of(report, 0.1, 0.85)):  # noqa: B020
                if preview:
                    preview(model)
        else:
            model = replace(model, network={})
        tried.append(with_learner(model, settings, crops, others, part_of(report, 0.85, 1)))
        if not tried[-1].misses_its_marks:
            break
        report = renamed(report, "Trying another cell size")
    return max(tried, key=lambda each: each.marks_found or 0)


def starting_model(
    examples: Sequence[Example], settings: Settings, failed_sizes: Sequence[float] = ()
) -> Model:
    """The base model, fixed to the examples' channels and cell size. Bad examples are refused here.

    A size that has to be guessed from dots is none of the `failed_sizes`.
    """
    for example in examples:
        example.marks.check_inside(example.plane.shape, example.plane.name)
    marked = [example for example in examples if example.marks.cell_count]
    if not marked:
        where = examples[0].plane.name if len(examples) == 1 else "any image"
        raise CellSelError(f"No cell is marked in {where}: mark a few with dots or outlines first.")
    first = max(marked, key=lambda example: example.marks.cell_count).plane
    channels, base, side_um = Channels.of(first, settings.channels), Model.base(), pixel_side_um(first)
    nuclear = nuclear_channel_among(
        [e.plane for e in marked if e.plane.channel_names == first.channel_names], settings
    )
    seen = replace(channels.pick(first), nuclear_channel=nuclear)
    model = replace(
        base,
        settings=replace(settings, method="auto", options={}, channels=()),
        network=adapted(base.network, seen),
        nuclear_channel=nuclear,
        trained_on=channels,
        sought=None,
        pixel_size_um=side_um,
        marked_cells=sum(example.marks.cell_count for example in marked),
    )
    if settings.cell_size_px is not None:
        return model
    alike = [
        e
        for e in marked
        if np.isclose(pixel_side_um(e.plane) or side_um or 1, side_um or 1, rtol=0.05) or not side_um
    ]
    size = size_from_marks(
        [Example(model.channels_of(example.plane), example.marks) for example in alike], failed_sizes
    )
    return replace(model, settings=replace(model.settings, cell_size_px=float(np.clip(size, *CELL_SIZES_PX))))


def marked_crops_of(model: Model, examples: Sequence[Example], report: Reporter = silent) -> list[MarkedCrop]:
    """The marked parts of the examples at the working scale, dots having become outlines."""
    places = []
    for example in examples:
        working = model.working_plane(example.plane)
        places += [(working, example.marks, box) for box in marked_boxes(working, example.marks)]
    order = np.random.default_rng(model.settings.seed).permutation(len(places)).tolist()
    # A large empty area must not crowd out the few crops that hold the cells, nor they it.
    with_cells = [index for index in order if _holds_cells(*places[index])]
    empty = list(filterfalse(set(with_cells).__contains__, order))
    kept = []
    for indices, allowed in ((with_cells, _MARKED_PIXELS), (empty, _MARKED_PIXELS // 4)):
        pixels = np.cumsum([np.prod(places[index][2].shape) for index in indices])
        kept += indices[: np.searchsorted(pixels, allowed)]
    edge_level = edge_level_of([places[index] for index in kept])
    crops: list[MarkedCrop] = []
    for index in sorted(kept):
        report(Progress("Outlining the marks", len(crops) / len(kept)))
        working, marks, box = places[index]
        crops.append(marked_crop(working, marks, box, edge_level))
    if not any(w.truth.labels[~featureless(w.image, w.working.noise)].any() for w in crops):
        raise _nothing_marked(examples[0].plane, "")
    return crops


def tuned_models(model: Model, crops: Sequence[MarkedCrop], report: Reporter = silent) -> Iterator[Model]:
    """The model at a few points of its network's fine-tuning; the last one is fully tuned."""
    network, steps = UNet.of(model.network), model.settings.steps
    stops = {round(share * steps) for share in _PREVIEWS} | {steps}
    for step, loss in enumerate(fine_tune(network, crops, steps, model.settings.seed), start=1):
        report(Progress("Learning what the cells look like", step / steps, loss))
        if step in stops:
            yield replace(model, network=network.weights())


def with_learner(
    model: Model,
    settings: Settings,
    crops: Sequence[MarkedCrop],
    unlabelled: Sequence[Plane] = (),
    report: Reporter = silent,
) -> Model:
    """The model with the method of `settings`, whose scores are learned from the model's maps."""
    model = replace(
        model, settings=replace(model.settings, method=settings.method, options=dict(settings.options))
    )
    method, mapper = model.method, model.mapper_for(crops[0].working.plane)
    samples = marked_samples(method, mapper, crops, settings.seed, part_of(report, 0, 0.3))
    if not any(sample.known.any() for sample in samples):
        hint = "" if method.maps == "network" else ", and the options polarity and map_class"
        raise _nothing_marked(crops[0].working.plane, hint)
    planes = [model.working_plane(plane) for plane in unlabelled]
    others = unlabelled_samples(method, mapper, planes, part_of(report, 0.3, 0.5))
    learner = method.fit(samples, others, settings.seed, part_of(report, 0.5, 1))
    scores = [method.scores(learner, sample.features) for sample in samples]
    return replace(
        model,
        learner=learner,
        temperature=fit_temperature(
            samples, scores, method.select, method.usual_temperature, method.sharpness
        ),
        sharpness=method.sharpness,
        marks_found=share_of_marks_found(method, crops, samples, scores),
        training_appearances=tuple(map(Appearance.of, dict.fromkeys(crop.working for crop in crops))),
    )


def _nothing_marked(plane: Plane, hint: str) -> CellSelError:
    return CellSelError(
        f"Nothing stands out under the marks of {plane.name}: "
        f"check that they belong to this image and channel{hint}."
    )


def _holds_cells(working: WorkingPlane, marks: Marks, box: Box) -> bool:
    full = working.full_box(box)
    return any(full.holds(*dot) for dot in marks.dots) or any(
        full.holds(*cell.centre) for cell in marks.outlines
    )
