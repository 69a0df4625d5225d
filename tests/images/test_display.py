from itertools import combinations

import numpy as np
import pytest
from PIL import ImageColor
from skimage.color import deltaE_ciede2000, rgb2lab

from cellsel_core.images import display

# Machado, Oliveira and Fernandes (2009), for linear RGB.
EYES = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}


@pytest.mark.parametrize("eye", EYES)
def test_solid_outlines_differ_to_colour_blind_eyes(eye):
    def seen(colour):
        return rgb2lab(np.clip(EYES[eye] @ (np.array(ImageColor.getrgb(colour)) / 255) ** 2.2, 0, 1) ** 0.45)

    colours = display.MODEL_CELL, display.USER_CELL, display.REGION, display.SECOND_OUTLINE
    assert min(deltaE_ciede2000(*pair) for pair in combinations(map(seen, colours), 2)) > 14
