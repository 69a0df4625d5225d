"""Small scenes and files for the tests of this folder."""

import csv

import numpy as np
import tifffile
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from cellsel_core.images.plane import Plane


def blank(shape=(40, 60), **options):
    return Plane.from_array(np.zeros(shape, np.uint8), **options)


def two_squares():
    labels = np.zeros((40, 60), np.uint16)
    labels[5:15, 5:15], labels[5:15, 15:25] = 1, 2
    return labels


def tangle(seed, shape=(48, 64)):
    """Blobs with holes, diagonal chains and stray pixels."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 12, (shape[0] // 8, shape[1] // 8)).repeat(8, axis=0).repeat(8, axis=1)
    return np.where(rng.random(shape) < 0.3, rng.integers(0, 16, shape), coarse).astype(np.uint16)


def save_tiff(path, pixels=None, *, axes="YX", scale=None, unit="um", **metadata):
    """As ImageJ saves it. `scale` is a pixel's (height, width)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if pixels is None:
        pixels = np.random.default_rng(0).integers(0, 4096, (40, 60), np.uint16)
    calibration = {"resolution": (1 / scale[1], 1 / scale[0])} if scale else {}
    metadata = {"axes": axes, **({"unit": unit} if scale else {}), **metadata}
    tifffile.imwrite(path, pixels, imagej=True, metadata=metadata, **calibration)
    return path


def save_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def box_roi(left, top, width, height, name="box", **fields):
    fields = {"roitype": ROI_TYPE.RECT, **fields}
    return ImagejRoi(name=name, left=left, top=top, right=left + width, bottom=top + height, **fields)


def path_roi(roitype, points, name="path", **fields):
    roi = ImagejRoi.frompoints(points, name=name)
    roi.roitype = roitype
    for field, value in fields.items():
        setattr(roi, field, value)
    return roi


def save_rois(path, *rois):
    path.parent.mkdir(parents=True, exist_ok=True)
    roiwrite(path, rois[0] if path.suffix == ".roi" else rois, mode="w")
    return path


def rows_of(path, **options):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **options))


def counter_xml(*types):
    """Each type is (name or None, [(x, y, stack index), ...])."""
    text = '<?xml version="1.0" encoding="UTF-8"?>\n<CellCounter_Marker_File><Image_Properties>'
    text += "<Image_Filename>R&D.tif</Image_Filename></Image_Properties><Marker_Data>"
    for number, (name, markers) in enumerate(types, start=1):
        text += f"<Marker_Type><Type>{number}</Type>" + (f"<Name>{name}</Name>" if name else "")
        for x, y, z in markers:
            text += f"<Marker><MarkerX>{x}</MarkerX><MarkerY>{y}</MarkerY><MarkerZ>{z}</MarkerZ></Marker>"
        text += "</Marker_Type>"
    return text + "</Marker_Data></CellCounter_Marker_File>"
