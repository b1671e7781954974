"""`hf:OWNER/NAME`: parquet files or a WebDataset on the Hugging Face Hub."""

from pathlib import Path

from cupl_plugin.datasets.dataset import Dataset
from cupl_plugin.datasets.sources import parquet, webdataset
from cupl_plugin.datasets.sources.hub_files import Repository
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError


def takes(spec: DatasetSpec) -> bool:
    return spec.name.startswith("hf:") or bool(Repository.at(spec.name, None))


def local_paths(spec: DatasetSpec) -> list[str]:
    return []


def open_dataset(spec: DatasetSpec) -> Dataset:
    repository = Repository.at(spec.name, spec.wds_cache_dir)
    if repository is None:
        raise CuplError(f"{spec.name!r} is not of the form hf:OWNER/NAME[/FOLDER][@REVISION]")
    name, listed = f"hf:{repository.repo}/{repository.folder}".rstrip("/"), repository.names()
    if webdataset.CLASS_NAMES in listed and any(own.endswith("/nshards.txt") for own in listed):
        return webdataset.open_at(name, spec, repository.locate, name)
    names = [own for own in listed if own.lower().endswith(parquet.SUFFIXES)]
    if not names:
        raise CuplError(
            f"{name} holds no parquet files. Try {name}@refs/convert/parquet, the Hub's own "
            "conversion; or download it, and pass its folder or its CSV file"
        )

    def locate(file: str) -> Path:
        if path := repository.locate(file):
            return path
        raise CuplError(f"{name} no longer has {file}: run this again")

    return parquet.open_files(name, spec, parquet.files_of_split(names, spec), locate)
