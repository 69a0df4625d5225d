"""Checks of the readers, the ROIs and the bridge's libraries."""

import struct
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
import tifffile

from cellsel_app.self_test.sample_data import SampleData, require
from cellsel_core.arrays import Array
from cellsel_core.cells import Cells
from cellsel_core.fiji.macros import macro
from cellsel_core.files import read_cells, write_geojson, write_rois
from cellsel_core.files.labels.zarr_labels import write_zarr_labels
from cellsel_core.images.formats import czi
from cellsel_core.images.reading import read_plane

_STEPS = np.kron(np.arange(0, 240, 40, dtype=np.uint8).reshape(2, 3), np.ones((16, 16), np.uint8))
"""Flat blocks, which even JPEG keeps."""
_TIFF_COMPRESSIONS = "none", "lzw", "zlib", "zstd", "packbits", "jpeg", "jpeg2000", "jpegxr"


def read_each_format(sample: SampleData) -> str:
    writers: dict[str, Callable[[Path], object]] = {
        **{f"{kind}.tif": _tiff_writer(kind) for kind in _TIFF_COMPRESSIONS},
        **dict.fromkeys(("steps.png", "steps.jpg", "steps.bmp"), _write_picture),
        **({"steps.czi": _write_czi} if czi.HAS_LIBRARY else {}),
        "steps.lif": _write_lif,
    }
    (folder := sample.folder / "formats").mkdir()
    for name, write in writers.items():
        write(folder / name)
        _require_steps(folder / name)
    # Only Nikon's own software writes ND2.
    for module in "nd2._readers._modern.modern_reader", "nd2._readers._legacy.legacy_reader", "openpyxl":
        import_module(module)
    zeiss = " and CZI" if czi.HAS_LIBRARY else " (CZI needs Python 3.11 to 3.13)"
    return f"read TIFF, PNG, JPEG, BMP, LIF{zeiss}; loaded the readers of ND2 and Excel"


def round_trip_rois(sample: SampleData) -> str:
    cells = sample.truths[0]
    for name, write in ("RoiSet.zip", write_rois), ("cells.geojson", write_geojson):
        write(path := sample.folder / name, cells)
        back = read_cells(path, read_plane(sample.images[0]))
        require(np.array_equal(back.labels(), cells.labels()), f"{path} did not give back its cells.")
    return f"{len(back)} cells came back pixel for pixel"


def round_trip_zarr(sample: SampleData) -> str:
    """Our own label image, in OME-Zarr 0.4, and a 0.5 image, whose shards need other codecs."""
    import zarr

    labels, image = sample.folder / "labels.zarr", sample.folder / "image.zarr"
    write_zarr_labels(labels, Cells.from_labels(np.array(_STEPS)))
    levels = {"axes": [{"name": axis, "type": "space"} for axis in "yx"], "datasets": [{"path": "0"}]}
    group = zarr.create_group(image, attributes={"ome": {"version": "0.5", "multiscales": [levels]}})
    group.create_array("0", data=_STEPS, chunks=(16, 16), shards=(32, 48))
    for path in labels, image:
        _require_steps(path)
    return "wrote and read OME-Zarr 0.4 and 0.5"


def load_bridge(sample: SampleData) -> str:
    """Importing pyimagej starts no Java, and downloads nothing."""
    version = import_module("imagej").__version__
    require(macro("serve"), "The macro that runs in Fiji is empty.")
    return f"loaded pyimagej {version}; `cellsel fiji check` tries your own Fiji"


def _require_steps(path: Path) -> None:
    pixels: Array = read_plane(path).pixels()[0]
    is_right = pixels.shape == _STEPS.shape and np.abs(pixels - _STEPS.astype(int)).max() <= 1
    require(is_right, f"{path.name} was read with other values than it was written with.")


def _tiff_writer(compression: str) -> Callable[[Path], object]:
    return lambda path: tifffile.imwrite(path, _STEPS, compression=compression)


def _write_picture(path: Path) -> None:
    from PIL import Image

    Image.fromarray(_STEPS).save(path)


def _write_czi(path: Path) -> None:
    from pylibCZIrw.czi import create_czi

    with create_czi(str(path)) as file:
        file.write(_STEPS[..., None])


def _write_lif(path: Path) -> None:
    """The least that the format allows: a block of XML, and a block of pixels."""
    height, width = _STEPS.shape
    dimensions = "".join(
        f'<DimensionDescription DimID="{axis}" NumberOfElements="{size}" Origin="0" Length="{size - 1}e-6" '
        f'Unit="m" BytesInc="{stride}" BitInc="0"/>'
        for axis, size, stride in ((1, width, 1), (2, height, width))
    )
    header = (
        '<LMSDataContainerHeader Version="2"><Element Name="trial"><Children><Element Name="steps">'
        '<Data><Image><ImageDescription><Channels><ChannelDescription DataType="0" ChannelTag="0" '
        'Resolution="8" Min="0" Max="255" NameOfMeasuredQuantity="" Unit="" LUTName="Gray" '
        'IsLUTInverted="0" BytesInc="0" BitInc="0"/>'
        f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{_STEPS.size}" MemoryBlockID="pixels"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    ).encode("utf-16-le")
    name = "pixels".encode("utf-16-le")
    path.write_bytes(
        struct.pack("<IIBI", 0x70, len(header) + 5, 0x2A, len(header) // 2)
        + header
        + struct.pack("<IIBQBI", 0x70, len(name) + 14, 0x2A, _STEPS.size, 0x2A, len(name) // 2)
        + name
        + _STEPS.tobytes()
    )
