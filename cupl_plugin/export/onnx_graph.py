"""One graph from pixels to probabilities, traced from the classifier's own rule and judge."""

import copy
import logging
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cupl_plugin.classifier.model import Classifier
from prompt_bank import CuplError


class _OnTensors(nn.Module):
    """A rule or a judge, with its arrays as buffers."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.original = original
        for name, value in vars(original).items():
            if isinstance(value, np.ndarray):
                self.register_buffer(name, torch.from_numpy(value))

    def forward(self, images: Tensor) -> Any:
        twin = copy.copy(self.original)
        vars(twin).update(self.named_buffers())
        return twin(images)


class _Graph(nn.Module):
    def __init__(self, tower: nn.Module, recipe: dict[str, Any], classifier: Classifier) -> None:
        super().__init__()
        self.tower, self.scale = tower, classifier.scale
        self.mean, self.std = (nn.Buffer(torch.tensor(recipe[key])) for key in ("mean", "std"))
        self.rule, self.is_unknown = _OnTensors(classifier.rule), _OnTensors(classifier.is_unknown)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        floats = ((pixels.float() / 255 - self.mean) / self.std).permute(0, 3, 1, 2)
        pooled = self.tower(floats)
        vectors = functional.normalize(pooled[0] if isinstance(pooled, tuple) else pooled, dim=-1)
        return (self.scale * self.rule(vectors)).softmax(-1), self.is_unknown(vectors)


def traced(classifier: Classifier) -> tuple[Any, dict[str, Any]]:
    """torch's ONNX program, and how an image must be resized for it."""
    tower = classifier.encoder.fresh_model()[0].visual
    recipe, name = tower.preprocess_cfg, classifier.encoder.identity.public()["model"]
    height, width = (size, size) if isinstance(size := recipe["size"], int) else size
    if recipe["resize_mode"] != "squash" and (recipe["resize_mode"], height) != ("shortest", width):
        raise CuplError(f"{name} pads its images, which the ONNX export does not support")
    example = torch.zeros((2, height, width, 3), dtype=torch.uint8)
    for talkative in ("torch.onnx", "onnxscript"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Graph(tower, recipe, classifier).eval(),
                (example,),
                input_names=["pixels"],
                output_names=["probabilities", "unknown"],
                dynamic_shapes=({0: "images"},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        raise CuplError(f"torch cannot convert {name} to ONNX: {cause}") from None
    resizing = {key: recipe[key] for key in ("resize_mode", "interpolation")}
    return program, {"height": height, "width": width} | resizing
