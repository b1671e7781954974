"""python use_vectors.py IMAGE...   Needs open_clip_torch."""

import json
import math
import sys
from pathlib import Path

import open_clip
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file

about = json.loads(Path(__file__).with_name("vectors.json").read_bytes())
tensors = load_file(Path(__file__).with_name("vectors.safetensors"))
model, transform = open_clip.create_model_from_pretrained(about["model"], about["pretrained"])
model.eval()

for path in sys.argv[1:]:
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    with torch.no_grad():
        vector = model.encode_image(transform(image)[None], normalize=True)[0]
    cosines, rule = tensors["vectors"] @ vector, about["unknown"]
    best, number = (about["scale"] * cosines).softmax(0).max(0)
    if "centres" in tensors:
        unknown = (tensors["centres"] @ vector).max() < rule["threshold"]
    else:
        other = (rule["scale"] * tensors["unrelated"] @ vector).logsumexp(0)
        unknown = other - (rule["scale"] * cosines).logsumexp(0) > math.log(rule["odds"])
    status = "unknown" if unknown else "sure" if best >= about["min_probability"] else "doubtful"
    print(path, about["classes"][number], f"{best:.4f}", status, sep="\t")
