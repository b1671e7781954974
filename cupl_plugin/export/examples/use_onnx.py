"""python use_onnx.py IMAGE...   Needs onnxruntime, numpy and Pillow."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

about = json.loads(Path(__file__).with_name("model.json").read_bytes())
session = onnxruntime.InferenceSession(Path(__file__).with_name("model.onnx"))


def pixels_of(path: str) -> np.ndarray:
    """Upright, on white, and resized as the model was trained: (height, width, 3) bytes."""
    image, how = ImageOps.exif_transpose(Image.open(path)).convert("RGBA"), about["pixels"]
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    width, height = size = how["width"], how["height"]
    if how["resize_mode"] == "shortest":
        size = tuple(int(width * side / min(image.size)) for side in image.size)
    image = image.resize(size, Image.Resampling[how["interpolation"].upper()])
    left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
    return np.asarray(image)[top : top + height, left : left + width]


for path in sys.argv[1:]:
    (probabilities,), (unknown,) = session.run(None, {"pixels": pixels_of(path)[None]})
    best = probabilities.max()
    status = "unknown" if unknown else "sure" if best >= about["min_probability"] else "doubtful"
    print(path, about["classes"][probabilities.argmax()], f"{best:.4f}", status, sep="\t")
