"""Cellpose 3 from scratch, on cells of 30 px, with its default network and its own augmentation."""

import numpy as np
import torch
from cellpose import models, train
from worker import Marks, normalised, serve

DIAMETER, PATCH, BATCH, STEPS = 30, 96, 4, 250


def two_channels(image):
    """Cellpose takes a cell and a nuclear channel: red and green of a colour picture, or grey and nothing."""
    return np.moveaxis(np.dstack([image, np.zeros_like(image)])[..., :2], -1, 0)


def fit(folder):
    torch.manual_seed(0)
    images, truths = zip(*Marks(folder, DIAMETER).crops(), strict=True)
    model = models.CellposeModel(gpu=False, pretrained_model=False, model_type=None, diam_mean=DIAMETER)
    train.train_seg(
        model.net,
        [two_channels(image) for image in images],
        [np.searchsorted(np.union1d(labels[labels > 0], 0), labels) for labels in truths],
        normalize=False,
        bsize=PATCH,
        batch_size=BATCH,
        nimg_per_epoch=BATCH,
        n_epochs=STEPS,
        min_train_masks=1,
        save_path=folder,
        model_name="cellpose",
    )


def segmenter(folder):
    # Given a path that does not exist, Cellpose would download its default model.
    weights = (folder / "models" / "cellpose").resolve(strict=True)
    model = models.CellposeModel(gpu=False, pretrained_model=str(weights))
    size = Marks(folder, DIAMETER).cell_size
    return lambda image: model.eval(
        two_channels(normalised(image)), channel_axis=0, normalize=False, diameter=size
    )[0]


if __name__ == "__main__":
    serve("cellpose", fit, segmenter)
