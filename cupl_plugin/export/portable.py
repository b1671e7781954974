"""The two formats that need no dataset and no clip_benchmark: class vectors, and ONNX."""

import importlib.util
import shlex
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import cupl_plugin
from cupl_plugin import places
from cupl_plugin.classifier.model import Classifier
from cupl_plugin.export.folder import Folder
from prompt_bank import Bank, CuplError, files

_EXAMPLES = Path(__file__).with_name("examples")


def _description(classifier: Classifier, banks: Sequence[Bank]) -> dict[str, Any]:
    identity = classifier.encoder.identity
    return {
        "cupl": cupl_plugin.__version__,
        "classes": classifier.classes,
        "model": places.shareable_name(identity.model),
        "pretrained": places.shareable_name(identity.pretrained),
        "weights": identity.weights,
        "scale": classifier.scale,
        "min_probability": classifier.min_probability,
        "prompts": classifier.prompts.name,
        "banks": [
            {
                "name": bank.name,
                "digest": bank.digest,
                "labelled_images": seen.count if (seen := bank.provenance.labelled) else 0,
                "unlabelled_images": seen.count if (seen := bank.provenance.images) else 0,
            }
            for bank in banks
        ],
    }


def _with_example(folder: Folder, script: str) -> str:
    files.write(folder.path / script, (_EXAMPLES / script).read_bytes())
    return f"python {shlex.quote(str(folder.path / script))} IMAGE..."


def write_vectors(make: Callable[[], Classifier], banks: Sequence[Bank], folder: Folder) -> str:
    from safetensors.numpy import save

    names = tensors, about, script = "vectors.safetensors", "vectors.json", "use_vectors.py"
    folder.claim(names)
    classifier = make()
    unknown = vars(classifier.is_unknown)
    arrays = {k: v for k, v in unknown.items() if isinstance(v, np.ndarray) and k != "classes"}
    numbers = {key: value for key, value in unknown.items() if isinstance(value, float)}
    description = _description(classifier, banks) | {"unknown": numbers}
    with folder.writing(names):
        files.write(folder.path / tensors, save({"vectors": classifier.rule.vectors} | arrays))
        files.write_json(folder.path / about, description)
        return _with_example(folder, script)


def write_onnx(make: Callable[[], Classifier], banks: Sequence[Bank], folder: Folder) -> str:
    if not importlib.util.find_spec("onnxscript"):
        raise CuplError("--format onnx needs ONNX's tools: install cupl with its `onnx` extra")
    from cupl_plugin.export import onnx_graph

    names = graph, _, about, script = "model.onnx", "model.onnx.data", "model.json", "use_onnx.py"
    folder.claim(names)
    classifier = make()
    program, pixels = onnx_graph.traced(classifier)
    description = _description(classifier, banks) | {"pixels": pixels}
    with folder.writing(names), tempfile.TemporaryDirectory(dir=folder.path, prefix=".") as partial:
        # Past 2 GB, the weights go into a second file.
        program.save(Path(partial, graph), external_data=False)
        for path in sorted(Path(partial).iterdir(), reverse=True):
            path.replace(folder.path / path.name)
        files.write_json(folder.path / about, description)
        return _with_example(folder, script)
