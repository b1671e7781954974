"""From stored bytes to RGB pixels. An opener reads only when called, from any thread."""

import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from cupl_plugin.datasets import bit_depth
from prompt_bank import CuplError

Opener = Callable[[], Image.Image]
DECODER = "as seen 2"  # Part of the cache key: change it whenever the pixels change.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".jp2", ".avif", ".heic", ".heif", ".hif"),
)
VIDEO_SUFFIXES = (".avi", ".mp4", ".m4v", ".mkv", ".mov", ".webm", ".mpg", ".mpeg")
MEDIA_SUFFIXES = IMAGE_SUFFIXES + VIDEO_SUFFIXES
MAX_PIXELS = 256_000_000
_LARGE_PIXELS, _REDUCED_PIXELS = 70_000_000, 4_000_000
_ONE_AT_A_TIME = threading.Lock()


@cache
def _prepare_pillow() -> None:
    import pi_heif

    pi_heif.register_heif_opener()
    if Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def as_seen(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: upright, in 8 bits, and on white where transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        image = bit_depth.picture_of(np.asarray(image))  # convert() would clip these to white.
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _loaded(image: Image.Image) -> Image.Image:
    """Its pixels; fewer of them, if it is huge."""
    pixels = image.width * image.height
    if pixels > MAX_PIXELS:
        raise OSError(f"it has more than the limit of {MAX_PIXELS // 10**6} megapixels")
    if pixels <= _LARGE_PIXELS:
        image.load()
        return image
    width, height = (max(1, int(side * (_REDUCED_PIXELS / pixels) ** 0.5)) for side in image.size)
    with _ONE_AT_A_TIME:  # Each may take a gigabyte.
        image.draft(None, (width, height))
        can_average = image.mode in ("RGB", "L", "CMYK")
        how = Image.Resampling.BOX if can_average else Image.Resampling.NEAREST
        small = image.resize((width, height), how)
        small.getexif().update(image.getexif())
        image.close()
        return small


@contextmanager
def _without_paths() -> Iterator[None]:
    """A failure may be stored with a result, so it must not tell where the file is."""
    try:
        yield
    except UnidentifiedImageError:
        raise OSError("it is not an image of a known kind") from None
    except Image.DecompressionBombError:
        raise OSError(f"it has more than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:  # PyAV's are of many kinds.
        if getattr(error, "filename", None):
            raise OSError(getattr(error, "strerror", "it cannot be read")) from None
        raise


def decode(source: str | bytes) -> Image.Image:
    """A user's image file, or its content."""

    def opened() -> Any:
        return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)

    _prepare_pillow()
    with _without_paths(), opened() as file:
        if not bit_depth.has_deep_colour(file):
            return as_seen(_loaded(file))
        with opened() as again:
            bit_depth.read_low_bytes(again)
            high, low = (ImageOps.exif_transpose(_loaded(own)) for own in (file, again))
            return as_seen(bit_depth.joined(high, low))


@dataclass(frozen=True, slots=True)
class Photo:
    """A file in a user's folder."""

    path: str

    def __call__(self) -> Image.Image:
        return decode(self.path)


@dataclass(frozen=True, slots=True)
class Stored:
    """A file, or part of one, decoded exactly as clip_benchmark decodes it."""

    path: str
    offset: int = 0
    size: int = -1

    def __call__(self) -> Image.Image:
        with _without_paths(), open(self.path, "rb") as file:
            file.seek(self.offset)
            return Image.open(io.BytesIO(file.read(self.size))).convert("RGB")


@dataclass(frozen=True, slots=True)
class MiddleFrame:
    path: str

    def __call__(self) -> Image.Image:
        import av

        with _without_paths(), av.open(self.path) as video:
            # Counting packets is exact and decodes nothing; headers often miscount.
            count = sum(1 for p in video.demux(video=0) if p.size and not p.is_discard)
        with _without_paths(), av.open(self.path) as video:
            for number, frame in enumerate(video.decode(video=0)):
                if number == count // 2:
                    image: Image.Image = frame.to_image().rotate(frame.rotation, expand=True)
                    return image
        raise OSError("the video ends before its middle frame")


def file_opener(path: str) -> Photo | MiddleFrame:
    return MiddleFrame(path) if path.lower().endswith(VIDEO_SUFFIXES) else Photo(path)


def _callers(image: Image.Image) -> Image.Image:
    with _ONE_AT_A_TIME:  # It may be unread yet, and stand twice in a batch.
        image.load()
    return as_seen(image)


def opener_of(image: Any) -> Opener:
    """For a Pillow image, a path, a file's bytes, or an array of (height, width[, channels])."""
    if isinstance(image, Image.Image):
        return partial(_callers, image)
    if isinstance(image, str | os.PathLike):
        return file_opener(os.fspath(image))
    if isinstance(image, bytes | bytearray | memoryview):
        return partial(decode, bytes(image))
    if not hasattr(image, "__array__"):
        kind = type(image).__name__
        raise CuplError(f"an image is a Pillow image, a path, bytes or an array, not {kind}")
    values = np.asarray(image)
    if not values.size or values.ndim < 2 or values.shape[2:] not in ((), (1,), (3,), (4,)):
        raise CuplError(f"an image's shape is (height, width[, channels]), not {values.shape}")
    return lambda: as_seen(bit_depth.picture_of(values))


def png(image: Image.Image) -> bytes:
    data = io.BytesIO()
    image.save(data, "png", compress_level=1)
    return data.getvalue()


def portable(opener: Opener) -> tuple[str, bytes]:
    """A format and bytes that any decoder turns into the opener's pixels."""
    if isinstance(opener, Photo):
        _prepare_pillow()
        with _without_paths(), Image.open(opener.path) as image:
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if image.format == "JPEG" and upright and image.width * image.height <= _LARGE_PIXELS:
                return "jpg", Path(opener.path).read_bytes()
    return "png", png(opener())
