"""How quickly the window answers gestures on cells in 3-D, in the `small` stack of stacks.py."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree
from stacks import BLOCK, write_stack

from window import Bench, say, scratch_home


def gestures(bench):
    """By name: what to do to a selected cell, given the middle of its section on the displayed slice."""
    from cellsel_app.window.canvas.tool import Keys
    from cellsel_app.window.review.actions import ReviewActions
    from cellsel_core.geometry import Box, Region

    document, canvas, review = bench.document, bench.space.canvas, bench.space.findChild(ReviewActions)

    def merge(_):
        """The closest two, since only cells that touch can be merged."""
        distances, pairs = KDTree(document.section.centres).query(document.section.centres, 2)
        document.select(document.section.ids[at] for at in pairs[distances[:, 1].argmin()])
        review.merge()

    def redraw(point):
        document.editor().redraw(*document.selected_cells(), Region.from_box(Box.at(*point).grown(6)))

    def split_from_the_side(point):
        line = np.array([(document.z + 0.5, point[1] + across) for across in (-15, 15)])
        document.editor().split_in_view(line, 1, round(point[0]))

    return {
        "A dot's whole cell": lambda point: canvas.tool.click(point, Keys.NoModifier),
        "Removing a cell": lambda _: review.remove(),
        "Merging two": merge,
        "Splitting one": lambda point: document.editor().split(np.add(point, [(0, -15), (0, 15)])),
        "Splitting one from the side": split_from_the_side,
        "Redrawing a slice": redraw,
        "Ending a cell": lambda _: review.end(above=True),
        "An alternative": lambda _: review.next_alternative(),
        "The next slice": lambda _: document.go_to_slice(document.z + 1),
        "Moving the side views": lambda point: bench.space.sides._cut_at(point),
    }


def main(scratch):
    from cellsel_core.maps.simulator.stacks import sample_stack

    (folder := scratch / "stack").mkdir()
    write_stack(folder / "a.tif", "small", sample_stack(0, BLOCK, fade=1))
    bench = Bench()
    bench.open(folder, "opening", lambda: bench.document.plane)
    document, sides = bench.document, bench.space.sides

    def is_idle():
        return bench.is_settled() and not document.threads.pending and not bench.workers.searcher.is_busy

    def answered(act):
        seconds = bench.timed("", act, is_idle)
        return seconds + bench.timed("", lambda: (sides.xz.repaint(), sides.yz.repaint()))

    bench.wait(is_idle)
    print("| What | Measured | Limit |\n|---|---|---|")
    in_3d = partial(bench.press, "Cells in 3-D")
    say("All cells", bench.timed("", in_3d, lambda: document.volume and sides.stack and is_idle()))
    undos = []
    for number, (name, act) in enumerate(gestures(bench).items()):
        answered(partial(document.go_to_slice, 10 + 4 * number))
        wide = sorted(document.section.cells(), key=lambda cell: -cell.region.area)[:5]
        times = []
        for cell in wide:
            before = document.project.next_undo
            answered(partial(document.select, [cell.id]))
            times.append(answered(partial(act, cell.region.centre)))
            if document.project.next_undo is not before:
                undos.append(answered(document.undo))
        say(name, max(times), "100 ms")
    say("An undo", max(undos), "100 ms")
    bench.close()


if __name__ == "__main__":
    with scratch_home() as home:
        main(home)
