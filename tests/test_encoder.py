"""Which weights a name means, and the encoder that serves them."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
from helpers import TINY_CONFIG, cupl, picture, refused, results
from safetensors.torch import save_file
from towers import CPU, tower

from cupl_plugin import cache
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.encode import open_clip_models, text
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.encode.fast.probe import unit
from cupl_plugin.encode.identity import identify, last_seen
from cupl_plugin.encode.ranks import ALONE, Ranks
from cupl_plugin.settings import ClipSpec

WEIGHTS = "open_clip_model.safetensors"


@pytest.fixture
def aged(monkeypatch):
    """Or else every file is too young for the cache to take its word."""
    monkeypatch.setattr(cache, "_CLOCK_TICK_NS", 0)


@pytest.fixture
def folder(tiny_dir):
    return Path(shutil.copytree(tiny_dir, "model"))


@pytest.fixture
def spec(folder):
    return ClipSpec(f"local-dir:{folder}")


@pytest.fixture
def loads(monkeypatch):
    """The checkpoints that have been loaded."""
    found, load = [], open_clip_models.load_model
    monkeypatch.setattr(open_clip_models, "load_model", lambda *a: found.append(a[2]) or load(*a))
    return found


@torch.no_grad()
def speaks_for(encoder, model):
    expected = unit(model.encode_text(open_clip.tokenize(["a cat"])))
    return np.allclose(encoder.sentences(["a cat"])[["a cat"]], expected, atol=1e-5)


@pytest.mark.parametrize("own_weights", [True, False])
@pytest.mark.parametrize("checkpoint", ["epoch_3.pt", "model/epoch_3.pt"])
def test_a_checkpoint_named_beside_a_model_folder_is_the_one_loaded(spec, checkpoint, own_weights):
    model, plain = tower(), Encoder(spec)
    assert not speaks_for(plain, model)
    torch.save({"epoch": 3, "state_dict": model.state_dict()}, checkpoint)
    if not own_weights:
        Path("model", WEIGHTS).unlink()
    encoder = Encoder(ClipSpec(spec.model, checkpoint))
    assert speaks_for(encoder, model)
    assert encoder.identity.weights != plain.identity.weights
    assert encoder.identity.public()["pretrained"] == "epoch_3.pt"


def test_the_recorded_command_names_the_checkpoint(spec, animals):
    torch.save(tower().state_dict(), "epoch_3.pt")
    cupl(f"eval --dataset {animals} --output out --model {spec.model} --pretrained epoch_3.pt")
    assert "epoch_3.pt" in results()["standard"]["command"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model local-dir:model --pretrained epoch_4.pt", "'epoch_4.pt' is no file"),
        ("--model local-dir:model --pretrained part.pt", "cannot load local-dir:model with 'part"),
        ("--model local-dir:nowhere", "is not a folder that holds open_clip_config.json"),
    ],
)
def test_weights_that_cannot_be_had_whole_are_refused(folder, animals, flags, message):
    torch.save(dict(list(tower().state_dict().items())[:-1]), "part.pt")
    assert message in refused(f"eval --dataset {animals} --output out {flags}")


def test_of_several_checkpoints_the_hash_is_of_the_one_loaded(spec, folder):
    alone = identify(spec).weights
    save_file(tower().state_dict(), folder / "earlier.safetensors")
    assert identify(spec).weights == alone
    assert not speaks_for(Encoder(spec), tower())


def test_a_model_with_one_form_resolves_whatever_its_tag_says_of_the_activation(monkeypatch):
    Path("weights.bin").write_text("as if downloaded")
    monkeypatch.setattr(open_clip, "download_pretrained", lambda *_, **__: "weights.bin")
    found = identify(ClipSpec("roberta-ViT-B-32", "laion2b_s12b_b32k"))
    assert (found.model, found.activation) == ("roberta-ViT-B-32", "QuickGELU")
    for pair in open_clip.list_pretrained():
        assert open_clip_models.resolve(*pair, None)["pretrained"] == pair[1]


def test_loading_gives_what_open_clip_gives_and_no_false_alarm(real_clip, shared_cache, caplog):
    theirs, their_transform, _ = real_clip
    model, transform = Encoder(ClipSpec()).fresh_model()
    ours = model.state_dict()
    assert all(torch.equal(value, ours[key]) for key, value in theirs.state_dict().items())
    assert torch.equal(model.attn_mask, theirs.attn_mask) and not model.training
    assert repr(transform) == repr(their_transform)
    assert "randomly" not in caplog.text


def test_a_tags_own_preprocessing_is_used(monkeypatch):
    monkeypatch.setattr(open_clip, "load_checkpoint", lambda *_, **__: None)
    _, transform = open_clip_models.load_model("ViT-B-16-SigLIP", "webli", "unread", None)
    assert transform.transforms[-1].mean == (0.5, 0.5, 0.5)
    assert transform.transforms[0].size == (224, 224)  # Squashed, not cropped.


def test_a_warm_encoder_loads_no_model(spec, animals, aged, loads):
    images = open_dataset(DatasetSpec(str(animals))).load_images()
    cold, warm = Encoder(spec), Encoder(spec)
    assert np.array_equal(cold.images(images)[1], warm.images(images)[1])
    assert np.array_equal(cold.sentences(["a cat"]).table, warm.sentences(["a cat"]).table)
    assert warm.logit_scale == pytest.approx(1 / 0.07)
    assert len(loads) == 1


def test_sentences_keep_their_vectors_and_cuts_across_batches(spec, monkeypatch):
    monkeypatch.setattr(text, "SENTENCES_AT_ONCE", 3)
    texts, encoder = [*"abcdef", "g " * 80], Encoder(spec)
    encoder.sentences(["b"])
    table, (model, _) = encoder.sentences(texts), encoder.fresh_model()
    expected = unit(model.encode_text(open_clip.tokenize(texts))).detach()
    assert np.allclose(table[texts], expected, atol=1e-5)
    assert [table.count_cut([one]) for one in texts] == [0] * 6 + [1]


def test_weights_rewritten_in_place_with_their_size_and_time_kept_are_noticed(spec, folder, aged):
    model, path = tower(), folder / WEIGHTS
    assert not speaks_for(Encoder(spec), model)
    status = path.stat()
    save_file(model.state_dict(), "other.safetensors")
    path.write_bytes(Path("other.safetensors").read_bytes())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert speaks_for(Encoder(spec), model)


def test_an_edited_configuration_is_another_model(spec, folder, aged):
    before = identify(spec)
    config = {"model_cfg": TINY_CONFIG, "preprocess_cfg": {"resize_mode": "squash"}}
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    assert identify(spec).fingerprint != before.fingerprint


def test_an_image_replaced_in_place_is_encoded_again(spec, animals, aged):
    def vectors():
        return Encoder(spec).images(open_dataset(DatasetSpec(str(animals))).load_images())[1]

    before = vectors()
    picture(999).save(animals / "cat" / "0.png")
    assert (vectors() != before).any(1).tolist() == [True] + [False] * 14


def test_local_weights_are_found_again_from_elsewhere_while_they_are_unchanged(
    spec, folder, animals, monkeypatch
):
    weights, path = identify(spec).weights, folder.absolute() / WEIGHTS
    monkeypatch.chdir(animals)
    assert identify(last_seen(weights)).weights == weights
    assert last_seen("0" * 32) is None
    save_file(tower().state_dict(), path)
    assert last_seen(weights) is None


def test_an_encoder_works_alone_whatever_the_environment_says(spec, monkeypatch):
    for name, value in {"WORLD_SIZE": "4", "RANK": "3", "MASTER_ADDR": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    assert np.isfinite(Encoder(spec).sentences(list("abcde")).table).all()
    assert Ranks.from_environment() == Ranks(3, 4, 0, 1)
    monkeypatch.delenv("RANK")
    assert Ranks.from_environment() == ALONE


@pytest.mark.parametrize("total", [0, 2, 10])
def test_the_ranks_shares_cover_each_item_once(total):
    shares = [range(total)[Ranks(rank, 3).share(total)] for rank in range(3)]
    assert [item for share in shares for item in share] == list(range(total))


@pytest.mark.parametrize("vision", [{}, {"layers": (1, 1, 1, 1), "width": 8, "head_width": 8}])
@torch.no_grad()
def test_embed_serves_several_threads_from_one_load(spec, folder, vision, loads):
    model = tower(vision=vision).to(CPU)
    config = TINY_CONFIG | {"vision_cfg": TINY_CONFIG["vision_cfg"] | vision}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(model.state_dict(), folder / WEIGHTS)
    transform, encoder = open_clip.image_transform(32, is_train=False), Encoder(spec)
    expected = unit(model.encode_image(torch.stack([transform(picture(n)) for n in range(20)])))

    def embed(count):
        return encoder.embed([lambda: 1 / 0, *(partial(picture, n) for n in range(count))])

    with ThreadPoolExecutor(4) as pool:
        for count, (vectors, failures) in enumerate(pool.map(embed, range(21))):
            assert failures == [(0, "division by zero")] and np.isnan(vectors[0]).all()
            assert np.allclose(vectors[1:], expected[:count], atol=1e-5)
    assert len(loads) == 1
    assert encoder.embed([])[0].shape == (0, 32)
