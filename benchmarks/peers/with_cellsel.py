"""CellSel under the same stopwatch as its peers: from a raw array to a label image."""

from worker import serve

from cellsel_core import Model


def segmenter(folder):
    model = Model.load(folder / "model.cellsel")
    return lambda image: model.segment(image.squeeze()).labels()


if __name__ == "__main__":
    serve("cellsel", None, segmenter)
