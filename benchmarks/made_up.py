"""Photos, sentences and models for timing. Accuracies on them mean nothing."""

import io
import json
import tarfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

CUPL_PROMPTS = Path(find_spec("clip_benchmark").origin).with_name("datasets") / "cupl_prompts.json"
# To the rest of the program, this is how a GPU looks.
ALMOST_FREE = {
    "embed_dim": 8,
    "vision_cfg": {"image_size": 224, "patch_size": 32, "width": 8, "head_width": 8, "layers": 1},
    "text_cfg": {"width": 8, "heads": 1, "layers": 1},
}
_SHAPES = [(500, 375), (500, 375), (500, 333), (375, 500)]  # ImageNet's commonest.


def photo(seed):
    """A JPEG of ImageNet's usual size and weight, about 110 kB."""
    random, (width, height) = np.random.default_rng(seed), _SHAPES[seed % len(_SHAPES)]
    blocks = Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8))
    pixels = np.asarray(blocks.resize((width, height))) + random.normal(0, 14, (height, width, 1))
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "jpeg", quality=95)
    return file.getvalue()


def prompts(count):
    """At most `count` of clip_benchmark's ImageNet prompts; if few, 40 of an LLM's a class."""
    known = json.loads(CUPL_PROMPTS.read_text())["imagenet1k"]
    if count >= sum(map(len, known.values())):
        return known
    classes = list(known)[: max(count // 40, 5)]
    written = {name: [text for text in known[name] if text[0].isupper()] for name in classes}
    return {name: texts[: count // len(classes)] for name, texts in written.items()}


def write_webdataset(root, classes, count, shards):
    (root / "test").mkdir(parents=True)
    (root / "test" / "nshards.txt").write_text(str(shards))
    (root / "classnames.txt").write_text("\n".join(classes))
    (root / "zeroshot_classification_templates.txt").write_text("a photo of a {c}.")
    photos = [photo(seed) for seed in range(min(count, 200))]
    for shard in range(shards):
        with tarfile.open(root / "test" / f"{shard}.tar", "w") as archive:
            for n in range(shard, count, shards):
                # Bytes after the picture's end keep a cache from knowing it again.
                fields = {"jpg": photos[n % 200] + b"%d" % n, "cls": b"%d" % (n % len(classes))}
                for field, data in fields.items():
                    member = tarfile.TarInfo(f"s{n:08}.{field}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))


def write_model(folder, name):
    """An open_clip architecture with random weights, and CLIP's tokenizer: nothing downloads."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    config = ALMOST_FREE if name == "almost-free" else open_clip.get_model_config(name)
    if config["text_cfg"].pop("hf_tokenizer_name", None):
        config["text_cfg"] |= {"vocab_size": 49408, "tokenizer_kwargs": {}}
    folder.mkdir(parents=True)
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    torch.manual_seed(0)
    model = open_clip.create_model(f"local-dir:{folder}")
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
