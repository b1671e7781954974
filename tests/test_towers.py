"""Each fast path against the model's own `encode_text` and `encode_image`."""

import copy

import numpy as np
import open_clip
import pytest
import torch
from clip_benchmark.metrics.zeroshot_classification import zero_shot_classifier as stock_classifier
from helpers import ANIMALS, bank_of, picture
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from towers import CAUSAL, CLASS_TOKEN, CPU, IMAGE_TOWERS, TEXT_TOWERS, TEXTS, tower, trained

import cupl_plugin
from cupl_plugin import kernels
from cupl_plugin.encode.fast import trie
from cupl_plugin.encode.fast.probe import confirmed, unit, within_memory
from cupl_plugin.encode.fast.tuned import Tuned
from cupl_plugin.encode.image import ClassTokenOnly, ImageEncoder
from cupl_plugin.encode.text import SharedPrefixes, TextEncoder
from prompt_bank import CuplError

TOKENIZER = open_clip.SimpleTokenizer()
TRANSFORM = open_clip.image_transform(32, is_train=False)
PICTURES = [picture(n) for n in range(5)]
PIXELS = torch.stack([TRANSFORM(image) for image in PICTURES])
needs_onednn = pytest.mark.skipif(not kernels._onednn_takes(PIXELS), reason="needs oneDNN")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(params=["AVX2", "AVX512"])
def processor(request, monkeypatch):
    """Each takes other kernels, and both kinds run on either."""
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: request.param)


def image_vectors(encoder, images=PICTURES):
    return torch.cat([batch.data for batch in encoder.encode([i.copy for i in images], 3, 2)])


def close(ours, theirs, tolerance=1e-5):
    return torch.allclose(ours, unit(theirs), rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", TEXT_TOWERS)
def test_each_kind_of_text_tower_takes_a_fast_path_to_its_own_answer(name, processor):
    model, tokens = TEXT_TOWERS[name](), TOKENIZER(TEXTS)
    expected, before = model.encode_text(tokens), copy.deepcopy(model.state_dict())
    encoder = TextEncoder(model, TOKENIZER, CPU, half=None)
    if name in CAUSAL:
        assert isinstance(encoder.path, SharedPrefixes)
    else:
        assert len(encoder.path.tower.steps) >= 6 * (1 if name.startswith("Hugging") else 2)
        assert (encoder.path.padding is not None) == name.startswith("Hugging Face")
    assert close(encoder.encode(tokens), expected)
    assert encoder.cut(TEXTS, tokens).nonzero().tolist() == [[5]]
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    assert torch.equal(model.encode_text(tokens), expected)


@pytest.mark.parametrize("name", IMAGE_TOWERS)
def test_each_kind_of_image_tower_takes_a_fast_path_to_its_own_answer(name, processor):
    model = IMAGE_TOWERS[name]()
    expected = model.encode_image(PIXELS)
    assert not close(unit(expected), expected.roll(1, 0), 1e-4), "the images must matter"
    encoder = ImageEncoder(model, TRANSFORM, CPU, half=None)
    if name in CLASS_TOKEN:
        assert isinstance(encoder.path, ClassTokenOnly)
    else:
        assert len(encoder.path.steps) >= 8
    assert close(image_vectors(encoder), expected)


def test_a_resnets_norms_are_folded_and_its_activations_fused():
    model = IMAGE_TOWERS["ResNet"]()
    path, first = ImageEncoder(model, TRANSFORM, CPU, None).path, model.visual.layer1[0]
    absorbed = [path.steps[path.own.place(c.weight)].absorbed for c in (first.conv1, first.conv3)]
    assert absorbed == [["batch_norm", "relu"], ["batch_norm"]]  # A sum precedes the last relu.


@pytest.mark.parametrize("name", ["SigLIP", "CLIPA"])
def test_tokens_that_pooling_throws_away_skip_the_last_products(name, monkeypatch):
    monkeypatch.setattr(kernels, "has_onednn", lambda *_: False)  # torch cannot count those.
    model, tokens = TEXT_TOWERS[name](), TOKENIZER(TEXTS[:4])

    def work(path):
        with FlopCounterMode(display=False) as counter:
            path(tokens)
        return counter.get_flop_counts()["Global"][torch.ops.aten.addmm]

    # Of two blocks' 24 shares, the last one's 9 that follow attention.
    assert work(Tuned(model.encode_text, model, tokens, None)) < 0.65 * work(model.encode_text)


class Branching(nn.Module):
    """Everything here looks as if it could be fused or skipped, and none of it can."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3, padding="same"), nn.BatchNorm2d(4)
        self.twice, self.once, self.last = (nn.Linear(4, 4) for _ in range(3))

    def forward(self, x):
        x = self.conv(x)
        x = (self.norm(x) + x).flatten(2).transpose(1, 2)
        x = self.once(self.twice(self.twice(x).relu()))
        x = self.last(x.relu() + x)
        return x[:, 0] + x.mean(1)


def test_a_result_that_is_used_twice_is_computed_whole(processor):
    model = trained(Branching())
    assert close(unit(Tuned(model, model, PIXELS[:1], None)(PIXELS)), model(PIXELS))


@needs_onednn
@pytest.mark.parametrize(("capability", "packed"), [("AVX2", False), ("AVX512", True)])
def test_onednn_multiplies_only_where_it_is_the_faster(monkeypatch, capability, packed):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    assert kernels.Linear(torch.ones(4, 4), None).packed == packed


@needs_onednn
@pytest.mark.parametrize(
    "operator",
    ["_reorder_linear_weight", "_linear_pointwise"]
    + ["_reorder_convolution_weight", "_convolution_pointwise"],
)
@pytest.mark.parametrize("name", ["OpenAI", "ResNet"])
def test_a_missing_private_operator_means_the_plain_kernel(monkeypatch, operator, name, caplog):
    def missing(*arguments):
        raise AttributeError(f"no operator {operator}")

    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.ops.mkldnn, operator, missing)
    model = IMAGE_TOWERS[name]()
    assert close(
        image_vectors(ImageEncoder(model, TRANSFORM, CPU, None)), model.encode_image(PIXELS)
    )
    assert not caplog.records


def test_a_kernel_that_miscomputes_fails_the_probe_and_says_so(monkeypatch, caplog):
    right = kernels.Linear.forward
    monkeypatch.setattr(kernels.Linear, "forward", lambda self, x: right(self, x) * 1.01)
    model, tokens = tower(), TOKENIZER(TEXTS)
    assert close(
        image_vectors(ImageEncoder(model, TRANSFORM, CPU, None)), model.encode_image(PIXELS)
    )
    assert close(TextEncoder(model, TOKENIZER, CPU, None).encode(tokens), model.encode_text(tokens))
    assert caplog.text.count("fails its probe on cpu (it gives another answer)") == 2


def test_a_path_that_raises_gives_way_to_the_next():
    assert (
        confirmed([lambda: torch.det, lambda: torch.clone], torch.abs, torch.ones(2, 3), True)
        is torch.clone
    )


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=50), min_size=1, max_size=20))
def test_each_node_of_the_trie_sees_exactly_its_prefix(sequences):
    sequences = sorted([*sequence, 9] for sequence in sequences)
    rows = np.array([sequence + [0] * (51 - len(sequence)) for sequence in sequences])
    nodes = trie.build(rows, np.array([len(sequence) for sequence in sequences]))

    def prefix(node):
        block, place = divmod(node, trie.BLOCK)
        return tuple(nodes.tokens[nodes.keys[block][nodes.visible[block, place]]])

    assert [list(prefix(end)) for end in nodes.ends] == sequences
    distinct = {tuple(s[: n + 1]) for s in sequences for n in range(len(s))}
    assert sorted(map(prefix, range(len(distinct)))) == sorted(distinct)


@pytest.mark.parametrize("templates", [["a photo of a {c}.", "a {c}!"], ANIMALS])
def test_the_drop_in_equals_the_stock_function_with_real_weights(real_clip, templates):
    model, _, tokenizer = real_clip
    arguments = (model, tokenizer, ["cat", "red fox", "cat"], templates, "cpu")
    ours = cupl_plugin.zero_shot_classifier(*arguments)
    assert ours.dtype == torch.float32 and not ours.is_inference()
    assert torch.allclose(ours, stock_classifier(*arguments, amp=False), atol=1e-6)
    assert isinstance(TextEncoder(model, tokenizer, CPU, None).path, SharedPrefixes)


def test_the_drop_in_takes_a_bank_refuses_gaps_and_restores_the_mode():
    model = tower().train()

    def classifier(templates):
        return cupl_plugin.zero_shot_classifier(model, TOKENIZER, ["dog", "cat"], templates, "cpu")

    assert torch.allclose(classifier(bank_of(ANIMALS)), classifier(ANIMALS))
    assert model.training
    with pytest.raises(ValueError, match="'dog', 'cat'"):
        classifier({"dog": []})


def test_images_get_the_stock_vectors_with_real_weights(real_clip):
    model, transform, _ = real_clip
    images = [picture(0, (300, 240)), picture(1, (31, 50)), picture(2, (224, 224))]
    encoder = ImageEncoder(model, transform, CPU, half=None)
    assert isinstance(encoder.path, ClassTokenOnly)
    expected = model.encode_image(torch.stack([transform(image) for image in images]))
    assert close(image_vectors(encoder, images), expected)


def test_running_out_of_memory_lowers_the_batch_size_and_then_says_so():
    def fitting(most):
        def double(batch):
            if len(batch) > most:
                raise torch.OutOfMemoryError
            return batch * 2

        return double

    doubled, size = within_memory(fitting(3), torch.arange(10), 64)
    assert (doubled.tolist(), size) == (list(range(0, 20, 2)), 2)
    with pytest.raises(CuplError, match="does not fit the device"):
        within_memory(fitting(0), torch.arange(10), 64)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("texts", "images"), [("OpenAI", "OpenAI"), ("SigLIP", "ResNet"), ("Hugging Face", "EVA02")]
)
def test_half_precision_keeps_the_fast_paths_and_stays_close(half, texts, images, caplog):
    """float16 is the GPU's mix of dtypes, on a CPU."""
    model, tokens = TEXT_TOWERS[texts](), TOKENIZER(TEXTS[:8])
    assert close(
        TextEncoder(model, TOKENIZER, CPU, half).encode(tokens), model.encode_text(tokens), 2e-2
    )
    model = IMAGE_TOWERS[images]()
    assert close(
        image_vectors(ImageEncoder(model, TRANSFORM, CPU, half)), model.encode_image(PIXELS), 2e-2
    )
    assert "probe" not in caplog.text


@pytest.mark.parametrize(
    ("side", "grid", "linear"),
    [(1, {}, True), (1, {"stride": 2}, False), (1, {"padding": 1}, False), (3, {}, False)],
)
def test_only_a_convolution_of_single_pixels_becomes_a_linear_layer(side, grid, linear, processor):
    weight, bias, x = torch.randn(6, 4, side, side), torch.randn(6), torch.randn(3, 4, 5, 7)
    grid = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1} | grid
    kernel = kernels.convolution(weight, bias, "relu", x[:1], **grid)
    assert isinstance(kernel, kernels.Convolution) != linear
    assert torch.allclose(kernel(x), torch.conv2d(x, weight, bias, **grid).relu(), atol=1e-5)
