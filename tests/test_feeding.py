"""Pixels and tokens equal the stock ones, however they reach the model."""

import threading
from functools import partial

import numpy as np
import open_clip
import pytest
import torch
from helpers import picture
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from towers import CPU, tower

from cupl_plugin.encode.fast.words import WordByWord
from cupl_plugin.encode.pixels import Pixels
from cupl_plugin.encode.text import TextEncoder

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
    (batch,) = pixels.batches([image.copy], 4, 2, overlap=False)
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


@pytest.mark.parametrize(("threads", "overlap"), [(0, False), (1, False), (3, False), (3, True)])
def test_batches_keep_their_order_and_name_each_failure_without_its_path(
    threads, overlap, tmp_path
):
    (tmp_path / "text.png").write_text("no image")
    openers = [partial(picture, n) for n in range(150)]
    openers[7] = partial(Image.open, tmp_path / "text.png")
    openers[10:15] = [partial(Image.open, tmp_path / "gone.png")] * 5  # A whole batch.
    pixels = Pixels(TRANSFORM, CPU)
    batches = list(pixels.batches(openers, 5, threads, overlap))
    good = [n for n in range(150) if n != 7 and not 10 <= n < 15]
    assert [row for batch in batches for row in batch.rows] == good
    floats = torch.cat([pixels.normalised(batch.data) for batch in batches if batch.rows])
    assert torch.equal(floats, torch.stack([TRANSFORM(picture(n)) for n in good]))
    assert [failure for batch in batches for failure in batch.failures] == [
        (7, "cannot identify image file"),
        *((n, "No such file or directory") for n in range(10, 15)),
    ]


@pytest.mark.parametrize("overlap", [False, True])
def test_decoding_runs_only_a_little_ahead_and_stops_with_its_caller(overlap):
    opened = []
    openers = [lambda: opened.append(1) or picture(0)] * 5000
    batches = Pixels(TRANSFORM, CPU).batches(openers, 8, 2, overlap)
    next(batches)
    batches.close()
    assert 8 <= len(opened) <= 100
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("cupl-decode")]


def test_with_overlap_the_next_batch_is_decoded_while_the_caller_works():
    reached = threading.Event()
    openers = [partial(picture, 0)] * 64 + [lambda: reached.set() or picture(1)]
    batches = Pixels(TRANSFORM, CPU).batches(openers, 64, 1, overlap=True)
    next(batches)
    assert reached.wait(60)
