import functools
import io
import json
import shutil
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from helpers import (
    ANIMALS,
    cupl,
    picture,
    predictions,
    refused,
    results,
    run_stock,
    save_bank,
    save_folder,
)
from PIL import Image

from cupl_plugin import stock
from cupl_plugin.datasets import DatasetSpec, catalogue, open_dataset, unlabelled_images
from cupl_plugin.datasets.pictures import Photo, png
from cupl_plugin.datasets.sources import webdataset as shards


def opened(name, **spec):
    return open_dataset(DatasetSpec(str(name), **spec))


@pytest.fixture
def webdataset(animals):
    shards.write_webdataset(opened(animals), Path("wds"))
    return "eval --dataset wds/animals --dataset_root wds --output out"


def test_the_embedded_sample():
    for split, each in (("test", 100), ("train", 50)):
        assert (
            np.bincount(opened("sample", split=split).load_images().labels).tolist() == [each] * 10
        )


def test_a_webdataset_without_templates_and_with_fewer_shards_than_workers(webdataset, tiny):
    Path("wds/zeroshot_classification_templates.txt").unlink()
    Path("wds/classnames.txt").write_bytes(b"\xef\xbb\xbfcat\r\ndog\r\nred fox\r\n\r\n")
    cupl(f"{webdataset} --num_workers 2 --batch_size 4", tiny)
    cupl("eval --dataset animals --output folder", tiny)
    assert predictions("standard") == predictions("standard", "folder")
    assert results()["standard"]["sentences"] == 3 * 80


@pytest.mark.parametrize("size", [0, 700, 4096, 5000])
def test_a_cut_shard_fails_by_name_or_is_skipped(webdataset, tiny, size):
    Path("wds/test/1.tar").write_bytes(Path("wds/test/0.tar").read_bytes()[:size])
    Path("wds/test/nshards.txt").write_text("2")
    assert "test/1.tar" in refused(webdataset, tiny)
    cupl(f"{webdataset} --skip_unreadable", tiny)
    assert results()["standard"]["images"] == 15 and "1.tar" in results()["standard"]["skipped"][0]


def test_namesakes_in_other_places_keep_their_own_results(webdataset, tiny):
    shutil.copytree("wds", "other")
    for line in (webdataset, webdataset, webdataset.replace("root wds", "root other")):
        cupl(line, tiny)
    assert len(list(Path("out").glob("*.json"))) == 2


def test_a_webdataset_over_http(webdataset, tiny):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=".")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cupl(
            webdataset.replace("root wds", f"root http://127.0.0.1:{server.server_port}/wds"), tiny
        )
        server.shutdown()
    assert results()["standard"]["images"] == 15


def test_multi_label_matches_the_stock_cli(webdataset, tiny):
    random = np.random.default_rng(0)
    with tarfile.open("wds/test/0.tar", "w") as archive:
        for n in range(20):
            flags = io.BytesIO()
            np.save(flags, random.integers(2, size=3).astype(np.float32))
            for field, data in (("png", png(picture(n))), ("npy", flags.getvalue())):
                member = tarfile.TarInfo(f"s{n}.{field}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    Path("wds/dataset_type.txt").write_text("multilabel")
    cupl(f"{webdataset} --bank {save_bank(ANIMALS)}", tiny)
    command = cupl("export bank.json --dataset wds/animals --dataset_root wds --output stock", tiny)
    assert run_stock(f"{command} --quiet") == pytest.approx(results()["bank"]["metrics"])
    assert results()["bank"]["difference"]["low"] < results()["bank"]["difference"]["high"]
    cupl("report out --output report.html")


def test_a_torchvision_dataset_and_a_change_to_it(tiny):
    base = save_folder(Path("root/dtd/dtd/images"), ["banded", "dotted"], each=3).parent
    (base / "labels").mkdir()
    listed = [f"{name}/{n}.png" for name in ("banded", "dotted") for n in range(3)]
    for lines in (listed, listed[1:]):
        (base / "labels/test1.txt").write_text("\n".join(lines))
        cupl("eval --dataset dtd --dataset_root root --output out", tiny)
        assert (results()["standard"]["images"], results()["standard"]["sentences"]) == (
            len(lines),
            16,
        )
    (base / "images/dotted/1.png").write_text("no image")
    assert "dotted/1.png" in refused("eval --dataset dtd --dataset_root root --output out", tiny)


def test_an_imagenet_variant_in_another_language(tiny):
    save_folder(Path("sketch"), stock.imagenet_ids()[:3], each=2)
    dataset = opened("imagenet_sketch", root="sketch", language="it")
    assert (
        dataset.classes
        == stock.packaged_classes("imagenet1k", "it")
        != opened("imagenetv2").classes
    )
    assert dataset.templates == stock.packaged_templates("it")["imagenet1k"]
    Path("one.txt").write_text("una foto di {}")
    flags = "--dataset_root sketch --language it --templates one.txt --output out"
    cupl(f"eval --dataset imagenet_sketch {flags}", tiny)
    assert (results()["standard"]["language"], results()["standard"]["images"]) == ("it", 6)
    assert opened("sketch").classes == ["tench", "goldfish", "great white shark"]


@pytest.mark.parametrize(
    ("name", "folders", "classes", "templates"),
    [
        (
            "cub",
            ["001.Black_footed_Albatross", "002.Sooty"],
            ["Black footed Albatross", "Sooty"],
            1,
        ),
        ("places365", ["a/abbey", "b/bar/indoor"], ["abbey", "bar indoor"], 80),
        ("ucf101", ["ApplyLipstick", "YoYo"], ["Apply Lipstick", "Yo Yo"], 48),
        (
            "kinetics700",
            ["test/air drumming", "test/yoga", "train/yoga"],
            ["air drumming", "yoga"],
            28,
        ),
        ("birdsnap", ["Wren", "train"], ["Wren", "train"], 1),
    ],
)
def test_the_papers_folder_datasets(name, folders, classes, templates):
    dataset = opened(name, root=str(save_folder(Path("data"), folders, each=1)))
    assert (dataset.classes, len(dataset.templates)) == (classes, templates)


def test_each_dataset_has_the_papers_metric():
    names = ["wds/vtab/pets", "fgvc_aircraft", "vtab/caltech101", "wds/vtab-flowers"]
    assert {catalogue.entry(name).metric for name in names} == {"mean_per_class_recall"}
    assert catalogue.entry("Kinetics-700").metric == "mean_acc1_acc5"
    assert catalogue.entry("dtd").metric == "acc1"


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


def test_every_kind_of_photo_gives_the_pixels_that_a_viewer_shows():
    original = picture(0)
    grey, exif = original.convert("L"), Image.Exif()
    exif[0x0112] = 6
    original.rotate(90, expand=True).save("rotated.png", exif=exif)
    original.convert("CMYK").save("cmyk.tif")
    original.convert("RGBA").save("opaque.png")
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save("clear.png")
    grey.save("grey.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save("deep.png")
    expected = dict.fromkeys(["rotated.png", "cmyk.tif", "opaque.png"], original)
    expected |= dict.fromkeys(["grey.png", "deep.png"], grey.convert("RGB"))
    for name, image in (expected | {"clear.png": Image.new("RGB", (2, 2), "white")}).items():
        assert np.array_equal(Photo(name)(), image), name


def test_a_folder_as_people_have_them(animals, tiny):
    for stray in (".DS_Store", "notes.txt", "cat/Thumbs.db", "cat/._0.png", ".git/x.png"):
        (animals / stray).parent.mkdir(exist_ok=True)
        (animals / stray).write_text("stray")
    (animals / "owl").mkdir()
    (animals / "cat/1.png").rename(animals / "cat/1.PNG")
    (animals / "dog/loop").symlink_to("..")
    (animals / "dog/cut.png").write_bytes((animals / "dog/0.png").read_bytes()[:200])
    line = "eval --dataset animals --output out"
    assert "dog/cut.png" in refused(line, tiny)
    (result,) = json.loads(cupl(f"{line} --skip_unreadable --json", tiny))
    assert (result["images"], result["sentences"], len(result["skipped"])) == (15, 4 * 80, 1)
    assert result["metrics"]["mean_per_class_recall"] == pytest.approx(result["metrics"]["acc1"])


def test_a_limit_is_seeded_and_spread_over_the_classes():
    images = opened("sample").load_images()
    assert np.bincount(images.sample(30, 1).labels).tolist() == [3] * 10
    assert images.sample(30, 1).keys == images.sample(30, 1).keys != images.sample(30, 2).keys


def test_unlabelled_images_keep_no_trace_of_their_folders(animals):
    Path("heap").mkdir()
    for n, path in enumerate(sorted(animals.glob("*/*"), reverse=True)):
        Path(f"heap/{n}.png").write_bytes(path.read_bytes())
    sorted_, heap = (unlabelled_images(DatasetSpec(name)) for name in ("animals", "heap"))
    assert sorted_.keys == heap.keys and not sorted_.labels.any()


def test_a_dataset_that_can_only_be_iterated(tiny, monkeypatch):
    """The shape of clip_benchmark's TFDS datasets, without TensorFlow."""

    class Stream(torch.utils.data.IterableDataset):
        classes, templates = ["cat", "dog"], ["a {c}"]

        def __iter__(self):
            return ((picture(n), n % 2) for n in range(5))

    monkeypatch.setattr(stock, "build_dataset", lambda *_: Stream())
    cupl("eval --dataset vtab/pets --output out", tiny)
    assert (results()["standard"]["images"], results()["standard"]["metric"]) == (
        5,
        "mean_per_class_recall",
    )
