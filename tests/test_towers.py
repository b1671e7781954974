"""Each fast path against the model's own `encode_text` and `encode_image`."""

import numpy as np
import open_clip
import pytest
import torch
from clip_benchmark.metrics.zeroshot_classification import zero_shot_classifier as stock_classifier
from helpers import ANIMALS, TINY_CONFIG, bank_of, picture
from hypothesis import given
from hypothesis import strategies as st

import cupl_plugin
from cupl_plugin.encode.fast import trie
from cupl_plugin.encode.fast.blocks import unit, within_memory
from cupl_plugin.encode.image import ClassTokenOnly, ImageEncoder
from cupl_plugin.encode.text import SharedPrefixes, TextEncoder, Unpadded

CPU = torch.device("cpu")
TEXTS = ["a cat", "a cat", "a cat sits", "!!! wow ! !", "", "long " * 100, "x <end_of_text> y"]
TEXTS += [f"a photo of {size} {n} things." for size in ("big", "small") for n in range(30)]
VISION, TEXT = TINY_CONFIG["vision_cfg"], TINY_CONFIG["text_cfg"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def tower(kind=open_clip.CLIP, vision=None, **text):
    torch.manual_seed(0)
    return kind(32, VISION | (vision or {}), TEXT | text).eval()


def hugging_face():
    from transformers import BertConfig

    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertConfig(vocab_size=49408, hidden_size=32, pad_token_id=0, **sizes).save_pretrained("bert")
    options = {"hf_model_name": "bert", "hf_model_pretrained": False}
    return tower(open_clip.CustomTextCLIP, hf_pooler_type="mean_pooler", **options)


def coca():
    text = TEXT | {"embed_cls": True, "output_tokens": True}
    return open_clip.CoCa(32, TEXT, text, VISION | {"output_tokens": True}).eval()


def altered():
    """Looks causal and plain, but a hook changes what it computes."""
    model = tower()
    model.transformer.resblocks[0].mlp.register_forward_hook(lambda _, __, out: out * 3)
    return model


TOWERS = {
    "OpenAI and LAION": (tower, SharedPrefixes),
    "EVA": (lambda: tower(open_clip.CustomTextCLIP), SharedPrefixes),
    "end token by id": (
        lambda: tower(pool_type="eos", eos_id=49407, proj_bias=True),
        SharedPrefixes,
    ),
    "Hugging Face": (hugging_face, Unpadded),
    "SigLIP": (
        lambda: tower(open_clip.CustomTextCLIP, no_causal_mask=True, pool_type="last"),
        None,
    ),
    "CLIPA": (lambda: tower(no_causal_mask=True, pool_type="last"), None),
    "MobileCLIP": (lambda: tower(open_clip.CustomTextCLIP, no_causal_mask=True), None),
    "CoCa": (coca, None),
    "altered": (altered, None),
}


@pytest.mark.parametrize("name", TOWERS)
@torch.no_grad()
def test_each_kind_of_text_tower(name):
    build, fast_path = TOWERS[name]
    model, tokenizer = build(), open_clip.SimpleTokenizer()
    encoder, tokens = TextEncoder(model, tokenizer, CPU, half=None), tokenizer(TEXTS)
    assert isinstance(encoder.path, fast_path) if fast_path else encoder.path == encoder._plain
    assert torch.allclose(encoder.encode(tokens), unit(model.encode_text(tokens)), atol=1e-5)
    assert encoder.cut(TEXTS, tokens).nonzero().tolist() == [[5]]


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
    model, tokenizer = tower().train(), open_clip.SimpleTokenizer()

    def classifier(templates):
        return cupl_plugin.zero_shot_classifier(model, tokenizer, ["dog", "cat"], templates, "cpu")

    assert torch.allclose(classifier(bank_of(ANIMALS)), classifier(ANIMALS))
    assert model.training
    with pytest.raises(ValueError, match="'dog', 'cat'"):
        classifier({"dog": []})


def image_vectors(encoder, images, **options):
    openers = [image.copy for image in images]
    batches = encoder.encode(openers, **{"batch_size": 2, "workers": 0} | options)
    return torch.cat([batch.data for batch in batches])


@torch.no_grad()
def test_images_get_the_stock_pixels_and_vectors_with_real_weights(real_clip):
    model, transform, _ = real_clip
    assert not model.training
    images = [picture(0, (300, 240)), picture(1, (31, 50)), picture(2, (224, 224))]
    stock_pixels = torch.stack([transform(image) for image in images])
    encoder = ImageEncoder(model, transform, CPU, half=None)
    assert isinstance(encoder.path, ClassTokenOnly)
    pixels = torch.from_numpy(np.stack([encoder.resize(image) for image in images]))
    assert torch.equal(encoder.normalised(pixels), stock_pixels)
    expected = unit(model.encode_image(stock_pixels))
    assert torch.allclose(image_vectors(encoder, images, workers=1), expected, atol=1e-5)


@pytest.mark.parametrize(
    "vision", [{}, {"pool_type": "avg"}, {"layers": (1, 1, 1, 1), "width": 8, "head_width": 8}]
)
@torch.no_grad()
def test_other_image_towers(vision):
    model, transform = tower(vision=vision), open_clip.image_transform(32, is_train=False)
    images = [picture(n) for n in range(3)]
    expected = unit(model.encode_image(torch.stack([transform(image) for image in images])))
    ours = image_vectors(ImageEncoder(model, transform, CPU, half=None), images)
    assert torch.allclose(ours, expected, atol=1e-5)


def test_running_out_of_memory_lowers_the_batch_size():
    def fits_three(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return batch * 2

    doubled, size = within_memory(fits_three, torch.arange(10), 64)
    assert (doubled.tolist(), size) == (list(range(0, 20, 2)), 2)


@needs_cuda
@pytest.mark.parametrize("half", [None, torch.float16])
@torch.no_grad()
def test_cuda_agrees_with_the_cpu(half):
    model, tokenizer, gpu = tower(), open_clip.SimpleTokenizer(), torch.device("cuda")
    transform, images = open_clip.image_transform(32, is_train=False), list(map(picture, range(9)))
    texts = unit(model.encode_text(tokenizer(TEXTS)))
    pictures = unit(model.encode_image(torch.stack([transform(image) for image in images])))
    text, image = (
        TextEncoder(model.to(gpu), tokenizer, gpu, half),
        ImageEncoder(model, transform, gpu, half),
    )
    assert isinstance(text.path, SharedPrefixes) and isinstance(image.path, ClassTokenOnly)
    assert torch.allclose(text.encode(tokenizer(TEXTS)).cpu(), texts, atol=5e-3)
    assert torch.allclose(image_vectors(image, images, workers=2), pictures, atol=5e-3)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@torch.no_grad()
def test_the_half_precision_path_runs_and_stays_close(half):
    """float16 is the GPU's mix of dtypes, on a CPU."""
    model, tokenizer = tower(), open_clip.SimpleTokenizer()
    transform, images = open_clip.image_transform(32, is_train=False), list(map(picture, range(3)))
    text, image = (
        TextEncoder(model, tokenizer, CPU, half),
        ImageEncoder(model, transform, CPU, half),
    )
    assert isinstance(text.path, SharedPrefixes) and isinstance(image.path, ClassTokenOnly)
    exact = image_vectors(ImageEncoder(model, transform, CPU, None), images)
    assert torch.allclose(image_vectors(image, images), exact, atol=2e-2)
    tokens = tokenizer(TEXTS)
    assert torch.allclose(text.encode(tokens), unit(model.encode_text(tokens)), atol=2e-2)
