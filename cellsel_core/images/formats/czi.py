from cellsel_core.errors import CellSelError
from cellsel_core.images.formats.series import Series, Source


def open_czi(source: Source) -> list[Series]:
    raise CellSelError(f"{source.path} is in a format that is not read yet.")
