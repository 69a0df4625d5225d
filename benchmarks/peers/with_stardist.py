"""StarDist 2D from scratch, on cells of 20 px, with its default network, a grid of 2 and tuned thresholds."""

import numpy as np
from skimage.transform import rescale
from stardist.models import Config2D, StarDist2D
from worker import Marks, normalised, serve

DIAMETER, PATCH, STEPS = 20, 64, 500
RNG = np.random.default_rng(0)


def augmented(image, labels):
    turns, flip = RNG.integers(4), RNG.choice([-1, 1])
    image, labels = (np.rot90(array, turns)[::flip] for array in (image, labels))
    return image * RNG.uniform(0.6, 1.6) + RNG.uniform(-0.2, 0.2) + RNG.normal(0, 0.02, image.shape), labels


def scaled(image, labels, scale):
    nearest = rescale(labels, scale, order=0, preserve_range=True, anti_aliasing=False)
    return rescale(image, scale, channel_axis=-1), nearest.astype(np.int32)


def fit(folder):
    marks, images, truths = Marks(folder, DIAMETER), [], []
    for image, labels in marks.crops(margin=round(marks.cell_size)):
        image, labels = scaled(image, labels, marks.scale)
        padding = [(0, max(0, PATCH - side)) for side in labels.shape]
        images.append(np.pad(image, [*padding, (0, 0)], mode="reflect"))
        truths.append(np.pad(labels, padding, constant_values=-1))
    config = Config2D(
        grid=(2, 2),
        n_channel_in=images[0].shape[-1],
        train_patch_size=(PATCH, PATCH),
        train_learning_rate=1e-3,
        train_tensorboard=False,
    )
    model = StarDist2D(config, name="stardist", basedir=folder)
    model.train(
        images, truths, (images, truths), augmenter=augmented, epochs=5, steps_per_epoch=STEPS // 5, seed=0
    )
    inner = [scaled(*crop, marks.scale) for crop in marks.crops()]
    model.optimize_thresholds([image for image, _ in inner], [np.maximum(labels, 0) for _, labels in inner])


def segmenter(folder):
    model, scale = StarDist2D(None, name="stardist", basedir=folder), Marks(folder, DIAMETER).scale
    return lambda image: model.predict_instances(normalised(image), axes="YXC", scale=(scale, scale, 1))[0]


if __name__ == "__main__":
    serve("stardist", fit, segmenter)
