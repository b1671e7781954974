import json
import os
import sys
from pathlib import Path

import pytest
from fake_service import FakeService
from helpers import TINY_CONFIG, save_folder
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("quick")
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["DVC_NO_ANALYTICS"] = "1"
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.org"}


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder and cache, and no way to an outside LLM service."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUPL_CACHE_DIR", str(tmp_path / ".cache"))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "CUPL_PRICE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def shared_cache(tmp_path_factory, monkeypatch, isolated):
    """Lets the tests with real weights encode each image once."""
    monkeypatch.setenv("CUPL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "shared-cache"))


def _random_clip(folder, seed):
    import open_clip
    import torch
    from safetensors.torch import save_file

    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CONFIG}))
    torch.manual_seed(seed)
    save_file(open_clip.CLIP(**TINY_CONFIG).state_dict(), folder / "open_clip_model.safetensors")
    return folder


@pytest.fixture(scope="session")
def tiny_dir(tmp_path_factory):
    return _random_clip(tmp_path_factory.mktemp("tiny"), 0)


@pytest.fixture(scope="session")
def other_tiny(tmp_path_factory):
    """The flag for a second one, with other weights."""
    return f"--model=local-dir:{_random_clip(tmp_path_factory.mktemp('other'), 1)}"


@pytest.fixture
def tiny(tiny_dir):
    """The flag for a small CLIP with random weights."""
    return f"--model=local-dir:{tiny_dir}"


@pytest.fixture(scope="session")
def real_clip():
    from cupl_plugin import stock

    return stock.load_clip("ViT-B-32-quickgelu", "openai", None, "cpu", "en")


@pytest.fixture
def animals():
    return save_folder(Path("animals"), ["cat", "dog", "red_fox"], each=5)


@pytest.fixture
def service():
    with FakeService() as running:
        yield running
