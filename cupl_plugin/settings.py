"""Every setting, declared once.

Flags, job keys, stage hashes and recorded commands all derive from these classes. A setting is
hashed and recorded unless it says `decides=False`, so a forgotten one is safe.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, get_args

from cupl_plugin import DEFAULT_MODEL, DEFAULT_PRETRAINED

_MAX_SEED = 2**32 - 1


class Setting(NamedTuple):
    help: str
    key: str = ""  # The flag and the job key, if it is not the field's name.
    also: tuple[str, ...] = ()  # Other spellings of the flag.
    metavar: str | None = None
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    decides: bool = True  # Whether it can change a bank or a number.
    reads: Literal["text", "data"] | None = None  # It may name a local file or folder.
    name: str = ""
    type: Any = None
    default: Any = None

    @property
    def kind(self) -> Any:
        """Its type, without `| None`."""
        return get_args(self.type)[0] if type(None) in get_args(self.type) else self.type

    @property
    def inverted(self) -> bool:
        """Whether its flag turns it off, as `--no_amp` does."""
        return self.default is True


def _is(default: Any, help: str, **details: Any) -> Any:
    return field(default=default, metadata={"setting": Setting(help, **details)})


def settings_of(group: Any) -> Iterator[Setting]:
    for own in fields(group):
        setting: Setting = own.metadata["setting"]
        key = setting.key or own.name
        yield setting._replace(key=key, name=own.name, type=own.type, default=own.default)


def deciding(group: Any) -> dict[Setting, Any]:
    """The settings that matter to the outcome and are not at their defaults."""
    values = ((s, getattr(group, s.name)) for s in settings_of(group) if s.decides)
    return {setting: value for setting, value in values if value != setting.default}


# fmt: off
@dataclass(frozen=True)
class DatasetSpec:
    """A dataset as the user names it; the fields follow clip_benchmark's flags."""

    name: str = _is("", "A folder, a CSV manifest, parquet, hf:OWNER/NAME, a clip_benchmark name "
                    "or `sample`.", key="dataset", reads="data")
    root: str | None = _is(None, "Where the dataset, or a manifest's images, are; may hold "
                           "{dataset}.", key="dataset_root", metavar="DIR", reads="data")
    split: str = _is("test", "The split, where there are several.", also=("test_split",))
    language: str = _is("en", "The language of clip_benchmark's lists.")
    templates: str | None = _is(None, "The standard templates: a dataset's, or a file's.",
                                metavar="NAME_OR_FILE", reads="text")
    wds_cache_dir: str | None = _is(None, "Where remote shards are kept.", metavar="DIR",
                                    decides=False)
    names: str | None = _is(None, "Pairs the dataset's own labels with class names.",
                            metavar="FILE", reads="text")
    image_column: str | None = _is(None, "A manifest's or parquet file's column of images.")
    label_column: str | None = _is(None, "Its column of labels.")
    split_column: str | None = _is(None, "A manifest's column of splits.")
    class_level: int | None = _is(None, "In nested folders: how deep the classes are.", low=1)
    custom_template_file: str | None = _is(None, "As in clip_benchmark.", metavar="FILE",
                                           reads="text")
    custom_classname_file: str | None = _is(None, "As in clip_benchmark.", metavar="FILE",
                                            reads="text")


@dataclass(frozen=True)
class ClassList:
    classes: str | None = _is(None, "A text, CSV, JSON or YAML list of classes.", metavar="FILE",
                              reads="text")
    column: str | None = _is(None, "In a CSV class file: the column's heading, or its number.")


@dataclass(frozen=True)
class ClipSpec:
    """A model as the user names it, and how to run it; the fields follow clip_benchmark's flags."""

    model: str | None = _is(None, "An open_clip model, hf-hub:NAME or local-dir:PATH. [default: "
                            f"a fitted bank's own, or {DEFAULT_MODEL}]", reads="data")
    pretrained: str | None = _is(None, "An open_clip tag, or a checkpoint file. [default: "
                                 f"{DEFAULT_PRETRAINED}]", reads="data")
    amp: bool = _is(True, "Use fp32 on a GPU too.", key="no_amp")
    batch_size: int | None = _is(None, "Images at once. [default: by device]", low=1, decides=False)
    num_workers: int | None = _is(None, "Threads that work on images. [default: one a core, up "
                                  "to 16]", low=0, high=256, decides=False)
    model_cache_dir: str | None = _is(None, "Where CLIP's weights are downloaded.", metavar="DIR",
                                      decides=False)
    bf16: bool = _is(False, "Use bfloat16: less exact, and faster on a processor that has it.")
    device: str | None = _is(None, "cpu, cuda, cuda:N or mps. [default: the best present]",
                             decides=False)


@dataclass(frozen=True)
class LlmSpec:
    """An LLM as the user names it, and the limits on asking it, in which teammates may differ."""

    name: str = _is("", "hf:MODEL or openai:MODEL.", key="llm", metavar="SPEC", reads="data")
    base_url: str | None = _is(None, "An OpenAI-compatible server.", metavar="URL", decides=False)
    endpoint: str | None = _is(None, "[default: whichever works]", choices=("chat", "completions"))
    concurrency: int | None = _is(None, "Requests, or local rows, at once.", low=1, high=1024,
                                  decides=False)
    timeout: float = _is(120, "In seconds.", low=0.001, decides=False)
    max_requests: int | None = _is(None, "Stop after this many.", low=0, decides=False)
    offline: bool = _is(False, "Ask nothing: use the reply cache and the bank.", decides=False)
    dry_run: bool = _is(False, "Print the requests, tokens and cost, and ask nothing.",
                        decides=False)
    api_key_env: str | None = _is(None, "The variable that holds the key for --base_url.",
                                  metavar="NAME", decides=False)
    llm_bf16: bool = _is(False, "Run hf:MODEL in bfloat16: other sentences, and faster on a "
                         "processor that has it.", also=("bf16",))
    price: tuple[float, float] | None = _is(None, "For --dry_run: the price of a million input and "
                                            "output tokens.", metavar="IN OUT", decides=False)


@dataclass(frozen=True)
class RecipeSpec:
    """A recipe, and changes to its settings."""

    recipe: str | None = _is(None, "base, full, gptj, single, meta, contrast, wordnet, "
                             "descriptors, hierarchy, or a YAML file.", metavar="NAME_OR_FILE",
                             reads="text")
    samples: int | None = _is(None, "Sentences a question. [default: the recipe's]", low=1)
    temperature: float | None = _is(None, "[default: the recipe's]")
    max_tokens: int | None = _is(None, "[default: the recipe's]", low=1)
    seed: int = _is(0, "For the LLM's sampling.", low=0, high=_MAX_SEED)
    subject: str | None = _is(None, 'How a question names a class, such as "the bird {}".')
    like: str | None = _is(None, "Ask the questions written for this dataset.", metavar="DATASET")
    description: str | None = _is(None, "For meta: one line about the images.")
    wordnet_dir: str | None = _is(None, "For wordnet: the database's folder.", metavar="DIR",
                                  reads="data")
    group_size: int | None = _is(None, "For hierarchy: classes a cluster, on average.")
    threshold: int | None = _is(None, "For hierarchy: the largest group compared directly.")
    max_depth: int | None = _is(None, "For hierarchy: the deepest level.")
    base_weight: float | None = _is(None, "For hierarchy: level 0's share.", key="lambda")
    tolerance: float | None = _is(None, "For hierarchy: the rise a level needs.", key="tau")


@dataclass(frozen=True)
class EvalOptions:
    limit: int | None = _is(None, "Score this many images, drawn across the classes.", low=1)
    seed: int = _is(0, "For --limit.", key="limit_seed", also=("seed",), low=0, high=_MAX_SEED)
    skip_unreadable: bool = _is(False, "Leave out images that cannot be read, and list them.")
    class_names: bool = _is(False, "Also score the bare class names.")
    thumbnails: bool = _is(True, "Keep no thumbnails for the report.", key="no_images")
    baseline: str | None = _is(None, "Give each row its difference from this bank, not from the "
                               "standard templates.", metavar="BANK", reads="text")
    task: str = _is("auto", "As in clip_benchmark; cupl only classifies.", decides=False,
                    choices=("auto", "zeroshot_classification"))
    skip_existing: bool = _is(False, "Keep a run whose results are all there and current.",
                              decides=False)
    quiet: bool = _is(False, "Print no table and no notes.", decides=False)


@dataclass(frozen=True)
class RowSpec:
    """Which row of `eval` a classifier is, and when it calls itself sure."""

    with_standard: bool = _is(False, "Pool the standard templates in, as in the row STEM+standard.")
    flat: bool = _is(False, "Flatten a hierarchy, as in the row STEM-flat.")
    class_names: bool = _is(False, "Without a bank: the bare names, as in the row classname.")
    min_probability: float = _is(0.85, "The least probability of a sure label.", low=0, high=1)


@dataclass(frozen=True)
class RefineSpec:
    images: str | None = _is(None, "Unlabelled images: any folder, or a dataset.", metavar="PATH",
                             reads="data")
    labels: str | None = _is(None, "A manifest of labelled images.", metavar="CSV", reads="data")
    balanced: bool = _is(False, "State that every class has about as many images.")


@dataclass(frozen=True)
class ImportSpec:
    file: str | None = _is(None, "A file, or a URL.", key="import", reads="text")
    format: str = _is("cupl", "The file's shape.",
                      choices=("cupl", "clip_benchmark", "descriptors", "tree", "articles"))
    source: str | None = _is(None, "Where the file comes from. [default: its name]")
    licence: str | None = _is(None, "The file's licence.", also=("license",))
    sha256: str | None = _is(None, "The checksum that the file must have.", metavar="HEX")


@dataclass(frozen=True)
class PullSpec:
    repo: str | None = _is(None, "A git repository, in which banks are named NAME@vX.Y.Z.",
                           metavar="REPO")
    pull: str | None = _is(None, "NAME or NAME@vX.Y.Z.")
# fmt: on
