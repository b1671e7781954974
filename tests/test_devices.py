"""Choosing a device, and leaving no tensor on another one."""

import copy

import numpy as np
import open_clip
import pytest
import torch
from helpers import picture, refused
from torch._subclasses.fake_tensor import FakeTensorMode
from towers import CPU, IMAGE_TOWERS, TEXT_TOWERS, TEXTS

from cupl_plugin import devices
from cupl_plugin.encode import image, text
from cupl_plugin.encode.fast import trie
from cupl_plugin.encode.fast.probe import unit
from cupl_plugin.encode.identity import precision
from cupl_plugin.settings import ClipSpec
from prompt_bank import CuplError

TOKENIZER = open_clip.SimpleTokenizer()
TRANSFORM = open_clip.image_transform(32, is_train=False)
PRESENT = [("cuda", torch.cuda.is_available()), ("mps", torch.backends.mps.is_available())]


@pytest.fixture
def machine(monkeypatch):
    def has(cuda=0, mps=0):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.mps, "device_count", lambda: mps)

    return has


@pytest.mark.parametrize(
    ("present", "name", "local_rank", "expected"),
    [
        ({}, None, None, "cpu"),
        ({"mps": 1}, None, None, "mps"),
        ({"cuda": 2}, None, None, "cuda:0"),
        ({"cuda": 2}, "cpu", None, "cpu"),
        ({"cuda": 2}, "cuda:1", 0, "cuda:1"),
        ({"cuda": 2}, "cuda", 1, "cuda:1"),
        ({"cuda": 2}, None, 2, "cuda:0"),
    ],
)
def test_the_named_or_best_device_is_chosen(machine, present, name, local_rank, expected):
    machine(**present)
    assert str(devices.chosen(name, local_rank)) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cuda:1", "no device cuda:1 here; torch finds cpu, cuda:0"),
        ("mps", "no device mps here"),
        ("tpu", "'tpu' is not cpu, cuda, cuda:N or mps"),
        ("cuda:-1", "is not cpu, cuda"),
    ],
)
def test_a_device_that_is_not_there_is_refused_by_name(machine, tiny, animals, name, message):
    machine(cuda=1)
    assert message in refused(f"eval --dataset {animals} --output out --device {name}", tiny)


def test_precision_follows_the_device(machine):
    machine(cuda=1, mps=1)
    found = [precision(ClipSpec(device=name)) for name in ("cpu", "mps", "cuda")]
    assert found == ["fp32", "fp32", "fp16"]
    assert precision(ClipSpec(device="cuda", amp=False)) == "fp32"


def test_a_device_that_cannot_compute_fails_the_probe_and_says_so():
    with pytest.raises(CuplError, match="the device meta fails the probe .*--device cpu"):
        devices.check(torch.device("meta"))


@pytest.fixture
def unprobed(monkeypatch):
    """Fake tensors have a device but no values, so the probe cannot judge them."""
    for module in (image, text):
        monkeypatch.setattr(module, "confirmed", lambda candidates, *_: candidates[0]())


def faked(model, mode, device):
    tensors = (*model.parameters(), *model.buffers())
    with mode:
        moved = {id(t): torch.empty(t.shape, dtype=t.dtype, device=device) for t in tensors}
    return copy.deepcopy(model, moved)


@pytest.mark.parametrize("name", ["OpenAI", "ResNet", "SigLIP", "EVA02", "ConvNeXt"])
def test_no_tensor_of_an_image_tower_is_left_on_the_cpu(unprobed, name):
    mode, device = FakeTensorMode(allow_non_fake_inputs=True), torch.device("cuda", 1)
    model = faked(IMAGE_TOWERS[name](), mode, device)
    with mode, torch.inference_mode():
        encoder = image.ImageEncoder(model, TRANSFORM, device, None)
        vectors = encoder.path(encoder.pixels.normalised(torch.zeros(3, 32, 32, 3).byte()))
        assert (vectors.device, vectors.shape) == (device, (3, 32))
        with pytest.raises(RuntimeError, match="device"):  # A stray tensor would be noticed.
            vectors + torch.ones(3, 32)


@pytest.mark.parametrize("name", ["OpenAI", "SigLIP", "MobileCLIP"])
def test_no_tensor_of_a_text_tower_is_left_on_the_cpu(unprobed, name):
    mode, device = FakeTensorMode(allow_non_fake_inputs=True), torch.device("cuda", 1)
    model, tokens = faked(TEXT_TOWERS[name](), mode, device), TOKENIZER(["a cat", "a dog sits"])
    nodes = trie.build(tokens.numpy(), np.array([4, 5]))
    with mode, torch.inference_mode():
        if name == "OpenAI":
            vectors = text.SharedPrefixes(model, None, None)._encode(nodes)
        else:
            vectors = text.TextEncoder(model, lambda _: tokens, device, None).encode(tokens)
    assert (vectors.device, vectors.shape) == (device, (2, 32))


@pytest.mark.parametrize("half", [None, torch.float16])
@pytest.mark.parametrize("name", ["OpenAI", "SigLIP", "CoCa"])
@pytest.mark.parametrize(
    "kind",
    [pytest.param(k, marks=pytest.mark.skipif(not has, reason=f"needs {k}")) for k, has in PRESENT],
)
@torch.no_grad()
def test_a_real_gpu_agrees_with_the_cpu(kind, name, half, caplog):
    device, pictures = devices.chosen(kind), [picture(n) for n in range(9)]
    devices.check(device)
    model = TEXT_TOWERS[name]()
    expected = unit(model.encode_text(TOKENIZER(TEXTS)))
    ours = text.TextEncoder(model.to(device), TOKENIZER, device, half).encode(TOKENIZER(TEXTS))
    assert torch.allclose(ours.to(CPU), expected, atol=5e-3)
    model = IMAGE_TOWERS[name]()
    expected = unit(model.encode_image(torch.stack([TRANSFORM(p) for p in pictures])))
    encoder = image.ImageEncoder(model.to(device), TRANSFORM, device, half)
    ours = torch.cat([batch.data for batch in encoder.encode([p.copy for p in pictures], 4, 2)])
    assert torch.allclose(ours, expected, atol=5e-3)
    assert "probe" not in caplog.text
