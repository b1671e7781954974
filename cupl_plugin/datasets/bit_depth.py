"""Pictures of more than eight bits, as a viewer with automatic range shows them."""

import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

_WHITES = (255, 1023, 4095, 16383, 65535)  # Cameras put 8 to 16 bits into a 16-bit file.
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")


def _eight_bits(values: NDArray[Any], stretch: bool = True) -> NDArray[np.uint8]:
    """Scaled by the depth that the values need; or from end to end, if they span under half."""
    if values.dtype == np.uint8:
        return values
    whites = _WHITES if values.dtype.kind in "iu" else (1, *_WHITES)
    values = values.astype(np.float32)
    finite = values[np.isfinite(values)] if whites[0] == 1 else values
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    # Resampling leaves floats a little past white.
    black, white = 0.0, next((float(own) for own in whites if high <= own + 0.1), high)
    if stretch and low < high and (low < -0.1 or 2 * (high - low) < white):
        black, white = low, high
    scaled = np.nan_to_num((values - black) * (255 / (white - black)))
    return np.asarray(scaled.round().clip(0, 255), np.uint8)


def picture_of(values: NDArray[Any]) -> Image.Image:
    if values.shape[2:] == (4,):
        colour, alpha = _eight_bits(values[..., :3]), _eight_bits(values[..., 3], stretch=False)
        return Image.fromarray(np.dstack([colour, alpha]))
    return Image.fromarray(_eight_bits(values[..., 0] if values.shape[2:] == (1,) else values))


def _raw_mode(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def has_deep_colour(file: ImageFile.ImageFile) -> bool:
    """Pillow keeps only the high byte of such a file's values."""
    return bool(file.tile) and all(_DEEP_COLOUR.fullmatch(_raw_mode(tile)) for tile in file.tile)


def read_low_bytes(file: ImageFile.ImageFile) -> None:
    """Read in the other byte order, a value's high byte is its low one."""
    other = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    for number, tile in enumerate(file.tile):
        mode = _raw_mode(tile)[:-1] + other[_raw_mode(tile)[-1]]
        args = (mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode
        file.tile[number] = tile._replace(args=args)


def joined(high: Image.Image, low: Image.Image) -> Image.Image:
    return picture_of(np.asarray(high).astype(np.uint16) << 8 | np.asarray(low))
