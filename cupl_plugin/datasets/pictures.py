"""From stored bytes to RGB pixels. The openers can be sent to worker processes."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".jp2", ".avif", ".heic", ".heif"),
)
VIDEO_SUFFIXES = (".avi", ".mp4", ".m4v", ".mkv", ".mov", ".webm", ".mpg", ".mpeg")


def as_seen(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: upright, in 8 bits, and on white where transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image, np.float32)  # convert() would clip these to white.
        white = (
            1 if image.mode == "F" and values.max() <= 1 else 255 if image.mode == "F" else 65535
        )
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


@dataclass(frozen=True, slots=True)
class Photo:
    """A file in a user's folder."""

    path: str

    def __call__(self) -> Image.Image:
        with Image.open(self.path) as image:
            return as_seen(image)


@dataclass(frozen=True, slots=True)
class Stored:
    """A file, or part of one, decoded exactly as clip_benchmark decodes it."""

    path: str
    offset: int = 0
    size: int = -1

    def __call__(self) -> Image.Image:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            return Image.open(io.BytesIO(file.read(self.size))).convert("RGB")


@dataclass(frozen=True, slots=True)
class MiddleFrame:
    path: str

    def __call__(self) -> Image.Image:
        import av

        with av.open(self.path) as video:
            # Counting packets is exact and decodes nothing; headers often miscount.
            packets = [p for p in video.demux(video=0) if p.size and not p.is_discard]
        with av.open(self.path) as video:
            for number, frame in enumerate(video.decode(video=0)):
                if number == len(packets) // 2:
                    image: Image.Image = frame.to_image().rotate(frame.rotation, expand=True)
                    return image
        raise OSError("the video ends before its middle frame")


def png(image: Image.Image) -> bytes:
    data = io.BytesIO()
    image.save(data, "png", compress_level=1)
    return data.getvalue()


def portable(opener: Callable[[], Image.Image]) -> tuple[str, bytes]:
    """A format and bytes that any decoder turns into the opener's pixels."""
    if isinstance(opener, Photo):
        with Image.open(opener.path) as image:
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if image.format == "JPEG" and upright:
                return "jpg", Path(opener.path).read_bytes()
    return "png", png(opener())


def opener_of(image: Any) -> Callable[[], Image.Image]:
    if isinstance(image, str | Path):
        return Photo(str(image))
    if isinstance(image, bytes):
        return lambda: as_seen(Image.open(io.BytesIO(image)))
    return lambda: as_seen(image if isinstance(image, Image.Image) else Image.fromarray(image))
