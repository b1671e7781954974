"""Every kind of picture gives the pixels that a viewer shows."""

import struct
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
from data_files import opened
from helpers import cupl, picture, results
from PIL import Image

from cupl_plugin.datasets.pictures import Photo, opener_of, png, portable
from prompt_bank import CuplError


def save_png(path, width, height, depth, colour_type, rows):
    """Pillow writes no 16-bit colour, and would take seconds over a huge picture."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows), 1))
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + head + data + chunk(b"IEND", b""))
    return path


def save_deep(values, suffix):
    height, width = values.shape[:2]
    if suffix == "png":
        kind = {(): 0, (3,): 2, (4,): 6}[values.shape[2:]]
        return save_png("deep.png", width, height, 16, kind, map(bytes, values.astype(">u2")))
    with av.open("deep.tif", "w", "image2") as file:
        form = "rgb48le" if values.ndim == 3 else "gray16le"
        shape = {"width": width, "height": height, "pix_fmt": form}
        stream = file.add_stream("tiff", options={"compression_algo": suffix}, **shape)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(values.astype("<u2"), form)))
    return "deep.tif"


def test_every_kind_of_photo_gives_the_pixels_that_a_viewer_shows():
    original = picture(0)
    grey, exif = original.convert("L"), Image.Exif()
    exif[0x0112] = 6
    original.rotate(90, expand=True).save("rotated.png", exif=exif)
    original.convert("CMYK").save("cmyk.tif")
    original.convert("RGBA").save("opaque.png")
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save("clear.png")
    grey.save("grey.png")
    original.save("plain.jpg")
    expected = dict.fromkeys(["rotated.png", "cmyk.tif", "opaque.png"], original)
    expected |= {"grey.png": grey.convert("RGB"), "plain.jpg": Image.open("plain.jpg")}
    for name, image in (expected | {"clear.png": Image.new("RGB", (2, 2), "white")}).items():
        assert np.array_equal(Photo(name)(), image), name


@pytest.mark.parametrize("suffix", ["png", "raw", "deflate"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_16_bit_files_show_the_picture_whatever_range_they_use(mode, suffix):
    values = np.asarray(picture(0).convert(mode)).astype(int)
    values[0, 0], values[0, 1] = 0, 255
    expected = np.asarray(Image.fromarray(values.astype(np.uint8)).convert("RGB")).astype(int)
    for scale, offset in [(257, 0), (16, 0), (4, 0), (1, 0), (8, 30_000)]:
        found = Photo(save_deep(values * scale + offset, suffix))()
        assert np.abs(found - expected).max() <= 1, (scale, offset)


def test_a_16_bit_file_that_uses_its_range_is_not_stretched():
    values = np.array([[[40, 90, 200, 255], [200, 40, 90, 255]]])
    for scale in (1, 257):
        assert np.array_equal(Photo(save_deep(values * scale, "png"))(), values[..., :3])


def test_float_and_flat_pictures():
    for values, expected in [
        ([0.0, 0.2, 1.0], [0, 51, 255]),
        ([-5.0, np.nan, 5.0], [0, 0, 255]),
        ([0.0, 0.0, 0.0], [0, 0, 0]),
    ]:
        Image.fromarray(np.array([values], np.float32)).save("float.tif")
        assert np.asarray(Photo("float.tif")())[0, :, 0].tolist() == expected


def test_a_heic_photo_is_turned_upright_once():
    found = Photo(str(Path(__file__).with_name("pictures") / "turned.heic"))()
    assert found.size == (64, 96)
    assert found.getpixel((32, 10)) == pytest.approx((200, 30, 30), abs=8)
    assert found.getpixel((32, 86)) == pytest.approx((30, 30, 200), abs=8)


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_loads_small_and_upright():
    huge, exif = Image.new("L", (16_384, 12_288)), Image.Exif()
    huge.paste(255, (0, 0, 8192, 12_288))
    exif[0x0112] = 6
    huge.save("huge.jpg", exif=exif)
    found = Photo("huge.jpg")()
    assert 1000 < found.width < found.height < 3000
    assert (found.getpixel((5, 5)), found.getpixel((5, found.height - 5))) == ((255,) * 3, (0,) * 3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [20_000, 60_000])
def test_a_picture_past_the_limit_is_refused_unread(side):
    with pytest.raises(OSError, match="256 megapixels"):
        Photo(save_png("bomb.png", side, side, 8, 0, []))()


def test_a_thin_strip_is_scored_without_being_enlarged_whole(animals, tiny, monkeypatch):
    Image.new("RGB", (1, 10_000), "red").save(animals / "cat/strip.png")
    sizes, resize = [], Image.Image.resize
    monkeypatch.setattr(
        Image.Image,
        "resize",
        lambda own, size, *a, **k: sizes.append(size) or resize(own, size, *a, **k),
    )
    cupl("eval --dataset animals --output out", tiny)
    assert results()["standard"]["images"] == 16 and max(map(max, sizes)) < 5000


def test_a_failure_does_not_tell_where_the_file_is():
    Path("text.png").write_text("no image")
    Path("text.mp4").write_text("no video")
    for name in ("text.png", "absent.png", "text.mp4", "absent.mp4"):
        for read in (lambda opener: opener(), portable):
            with pytest.raises(OSError, match=r"^[^/]+$"):
                read(opener_of(Path(name).resolve()))


def test_an_image_in_memory_is_read_like_a_file():
    original = picture(0)
    original.save("p.png")
    values = np.asarray(original)
    forms = [original, Image.open("p.png"), "p.png", Path("p.png"), png(original), values]
    for form in [*forms, values.astype(np.int64), values / 255]:
        assert np.array_equal(opener_of(form)(), original)
    with pytest.raises(CuplError, match=r"not \(3, 36, 40\)"):
        opener_of(values.transpose(2, 0, 1))


@pytest.mark.parametrize(("suffix", "codec"), [("avi", "mpeg4"), ("MP4", "libx264")])
def test_a_video_is_its_middle_frame(suffix, codec):
    for name in ("Run", "Swim"):
        Path("videos", name).mkdir(parents=True)
        with av.open(f"videos/{name}/clip.{suffix}", "w") as video:
            stream = video.add_stream(codec, rate=10, width=32, height=32)
            for grey in range(0, 220, 20):
                frame = av.VideoFrame.from_image(Image.new("RGB", (32, 32), (grey,) * 3))
                video.mux(stream.encode(frame))
            video.mux(stream.encode())
    images = opened("ucf101", root="videos").load_images()
    assert np.mean(images.openers[1]()) == pytest.approx(100, abs=5)
