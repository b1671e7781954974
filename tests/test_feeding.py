"""Pixels and tokens equal the stock ones, however they reach the model."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import open_clip
import pytest
import torch
from helpers import picture
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from towers import CPU, TEXT_TOWERS, tower

from cupl_plugin.encode import text
from cupl_plugin.encode.fast.probe import unit
from cupl_plugin.encode.fast.words import WordByWord
from cupl_plugin.encode.image import ImageEncoder
from cupl_plugin.encode.pixels import Pixels
from cupl_plugin.encode.text import TextEncoder
from cupl_plugin.encode.workers import Workers, even_count, workers_for

TOKENIZER = open_clip.SimpleTokenizer()
BY_WORD = WordByWord(TOKENIZER)
TRANSFORM = open_clip.image_transform(32, is_train=False)
ODD_PIECES = [
    *("it's", "'S", "'", "A", " ", "  ", "\t", "\n", "\r\n", "\0", "\x1b[31m", "\x1f", "\x7f", "_"),
    *("&amp;", "&lt", "&#39;", "&", "<b>", "<end_of_text>", "<START_OF_TEXT>", "</w>", "12", "!?"),
    *("cafÃ©", "Ã ", "café", "“a”", "ﬁ", "\xa0", "İ", "ΟΔΟΣ", "猫", "🦊", "word " * 74, "x" * 300),
]
odd_texts = st.one_of(
    st.text(),
    st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=200),
    st.lists(st.sampled_from(ODD_PIECES), max_size=8).map("".join),
)


def noise(size, mode="RGB"):
    values = np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    return Image.fromarray(values).convert(mode)


def our_floats(transform, image):
    pixels = Pixels(transform, CPU)
    (batch,) = pixels.batches([image.copy], [range(1)], Workers(0))
    return pixels.normalised(batch.data)[0]


@settings(max_examples=200)
@given(st.lists(odd_texts, min_size=1, max_size=4))
@example(["a " * 74, "a " * 75, "a " * 76, ""])
def test_tokens_equal_the_stock_ones_on_odd_text(texts):
    assert torch.equal(BY_WORD(texts), TOKENIZER(texts))


@pytest.mark.parametrize(
    ("options", "by_word"),
    [({}, True), ({"clean": "canonicalize"}, False), ({"clean": "whitespace"}, False)],
)
def test_only_clips_usual_tokenizer_goes_by_the_word_and_it_is_left_as_it_was(options, by_word):
    tokenizer, texts = (
        open_clip.SimpleTokenizer(**options),
        ["A Dog_sled, &amp; co.", "A Dog_sled."],
    )
    expected = tokenizer(texts)
    encoder = TextEncoder(tower(), tokenizer, CPU, None)
    assert isinstance(encoder.to_tokens, WordByWord) == by_word
    assert torch.equal(encoder.tokenize(texts), expected)
    assert torch.equal(tokenizer(texts), expected)


@given(
    size=st.tuples(st.integers(3, 300), st.integers(3, 300)),
    mode=st.sampled_from(["RGB", "L", "P", "RGBA", "CMYK"]),
    side=st.sampled_from([32, 37, (24, 40)]),
    resize_mode=st.sampled_from(["shortest", "longest", "squash"]),
    interpolation=st.sampled_from(["bicubic", "bilinear"]),
)
@example((1, 100), "RGB", 32, "shortest", "bicubic")
@example((1, 1), "RGB", 32, "shortest", "bicubic")
@example((5000, 1), "RGB", 32, "squash", "bicubic")
def test_pixels_equal_the_stock_ones_at_odd_sizes(size, mode, side, resize_mode, interpolation):
    image = noise(size, mode if resize_mode != "longest" else "RGB")
    transform = open_clip.image_transform(
        side, is_train=False, resize_mode=resize_mode, interpolation=interpolation
    )
    assert torch.equal(our_floats(transform, image), transform(image))


@pytest.mark.parametrize("size", [(1, 10_000), (10_001, 1), (7, 3000)])
def test_a_thin_image_is_never_enlarged_whole_and_keeps_its_middle(size, monkeypatch):
    image, areas, resize = noise(size), [], Image.Image.resize
    expected = TRANSFORM(image)

    def measured(self, size, *more, **options):
        areas.append(size[0] * size[1])
        return resize(self, size, *more, **options)

    monkeypatch.setattr(Image.Image, "resize", measured)
    assert (our_floats(TRANSFORM, image) - expected).abs().mean() < 0.1
    assert max(areas) <= 101 * 32 * 32


@pytest.fixture
def cores():
    """Sets the number of cores that torch believes it has."""
    real = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(real)


def running_workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("cupl-worker")]


@pytest.mark.parametrize("threads", [None, 0, 1, 3])
@torch.no_grad()
def test_batches_keep_their_order_and_name_each_failure_without_its_path(threads, tmp_path, cores):
    cores(2)
    (tmp_path / "text.png").write_text("no image")
    openers, model = [partial(picture, n) for n in range(150)], tower()
    openers[7] = partial(Image.open, tmp_path / "text.png")
    openers[10:15] = [partial(Image.open, tmp_path / "gone.png")] * 5  # A whole batch.
    batches = list(ImageEncoder(model, TRANSFORM, CPU, None).encode(openers, 5, threads))
    good = [n for n in range(150) if n != 7 and not 10 <= n < 15]
    assert [row for batch in batches for row in batch.rows] == good
    expected = unit(model.encode_image(torch.stack([TRANSFORM(picture(n)) for n in good])))
    assert torch.allclose(torch.cat([b.data for b in batches if b.rows]), expected, atol=1e-5)
    assert [failure for batch in batches for failure in batch.failures] == [
        (7, "cannot identify image file"),
        *((n, "No such file or directory") for n in range(10, 15)),
    ]


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_pixels_equal_the_stock_ones_whichever_worker_decodes_them(threads):
    openers, pixels = [partial(picture, n) for n in range(150)], Pixels(TRANSFORM, CPU)
    with Workers(threads) as workers:
        batches = pixels.batches(openers, [range(n, n + 5) for n in range(0, 150, 5)], workers)
        floats = torch.cat([pixels.normalised(batch.data) for batch in batches])
    assert torch.equal(floats, torch.stack([TRANSFORM(picture(n)) for n in range(150)]))


@pytest.mark.parametrize("name", ["OpenAI", "SigLIP", "Hugging Face"])
@torch.no_grad()
def test_sentences_keep_their_rows_across_groups_and_workers(name, cores, monkeypatch):
    cores(3)
    monkeypatch.setattr(text, "SENTENCES_AT_ONCE", 100)
    monkeypatch.setattr(text, "_CPU_NODES", (64, 64))
    model = TEXT_TOWERS[name]()
    texts = [f"{n * 7 % 10} {'cat ' * (n % 9)}{n}" for n in range(229)] + ["long " * 80]
    rows, vectors, cut = zip(*TextEncoder(model, TOKENIZER, CPU, None).batches(texts), strict=True)
    order = np.concatenate(rows)
    assert len(rows) > 3 and sorted(order) == list(range(230))
    expected = unit(model.encode_text(TOKENIZER(texts)))
    assert torch.allclose(torch.cat(vectors), expected[order], atol=1e-5)
    assert order[torch.cat(cut).numpy()].tolist() == [229]


def test_work_runs_only_a_little_ahead_and_stops_with_its_caller(cores):
    cores(2)
    opened = []
    openers = [lambda: opened.append(1) or picture(0)] * 5000
    batches = ImageEncoder(tower(), TRANSFORM, CPU, None).encode(openers, 8, None)
    next(batches)
    assert running_workers()
    batches.close()
    assert 8 <= len(opened) <= 100
    assert not running_workers()


def test_the_next_batch_is_decoded_while_the_caller_works():
    reached = threading.Event()
    openers = [partial(picture, 0)] * 64 + [lambda: reached.set() or picture(1)]
    with Workers(1) as workers:
        next(Pixels(TRANSFORM, CPU).batches(openers, [range(64), range(64, 65)], workers))
        assert reached.wait(60)


def test_workers_share_the_cores_and_leave_other_threads_theirs(cores):
    cores(6)
    together = threading.Barrier(3, timeout=60)

    def own_cores(_):
        together.wait()
        return torch.get_num_threads()

    with Workers(3) as workers, ThreadPoolExecutor(1) as other:
        assert list(workers.map(own_cores, range(3), 3)) == [2, 2, 2]
        assert other.submit(torch.get_num_threads).result() == torch.get_num_threads() == 6


@pytest.mark.parametrize(
    ("count", "total", "workers", "pieces"),
    [(2, 0, 0, 0), (2, 33, 2, 4), (8, 33, 3, 3), (24, 300, 12, 24), (64, 999, 16, 64)],
)
def test_every_worker_gets_as_many_pieces(count, total, workers, pieces, cores):
    cores(count)
    assert even_count(total, 16) == pieces
    assert workers_for(pieces) == workers
