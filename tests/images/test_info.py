import json

import numpy as np
import tifffile


def test_info_shows_the_reading(cellsel, tmp_path):
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 2, "Labels": ["DAPI", "Ki67"] * 3}
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.zeros((3, 2, 8, 9), "u2"), imagej=True, resolution=(2, 2), metadata=metadata)
    facts = json.loads(cellsel("info", path, "--json", "--z", "each").out)
    expected = {"axes": "ZCYX", "shape": [3, 2, 8, 9], "dtype": "uint16", "pixel_size_um": 0.5, "planes": 3}
    assert facts.items() >= expected.items()
    status, out, _ = cellsel("info", path)
    assert status == 0
    for words in "3 x 2 x 8 x 9", "1 DAPI, 2 Ki67", "0.5 x 0.5 µm", "2 µm", "choose --z max":
        assert words in out


def test_info_asks_about_unnamed_axes_and_takes_the_answer(cellsel, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.zeros((2, 8, 9), "u1"))
    asked = cellsel("info", path).out
    assert "?YX" in asked
    assert "--axes CYX" in asked
    answer = "--axes", "CYX", "--pixel-size", 0.3, "--channel-names", "a,b"
    facts = json.loads(cellsel("info", path, "--json", *answer).out)
    assert (facts["channels"], facts["pixel_size_um"], facts["question"]) == (["a", "b"], 0.3, None)


def test_info_on_a_bad_file_is_one_line(cellsel, tmp_path):
    (tmp_path / "a.tif").touch()
    assert cellsel("info", tmp_path / "a.tif") == (1, "", f"{tmp_path / 'a.tif'} is an empty file.\n")
