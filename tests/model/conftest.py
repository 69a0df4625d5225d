import pytest

from cellsel_core import Example, Marks, Model, Plane, train
from scenes import grid_of_discs


@pytest.fixture(scope="session")
def trained():
    """Trained in full, with default settings, on 5 dots among 50 like cells."""
    image, _, centres = grid_of_discs()
    return train([Example(Plane.from_array(image), Marks(tuple(centres[3::11])))])


@pytest.fixture(params=["base", "trained"])
def model(request):
    return Model.base() if request.param == "base" else request.getfixturevalue("trained")
