"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from cupl_plugin import DEFAULT_MODEL, DEFAULT_PRETRAINED

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
POSITIVE = click.IntRange(min=1)
SEED = click.IntRange(0, 2**32 - 1)


def together(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def flag(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, help=help)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force = flag("--force", "Replace the output even if it was edited by hand or is no bank.")
output_bank = click.option("--output", required=True, metavar="BANK", help="The bank to write.")
skip_unreadable = flag("--skip_unreadable", "Leave out images that cannot be read, and list them.")
column = click.option("--column", help="In a CSV class file: the column's heading, or its number.")
dataset_root = click.option(
    "--dataset_root", metavar="DIR", help="Where the dataset is; may hold {dataset}."
)
templates = click.option(
    "--templates", metavar="NAME_OR_FILE", help="The standard templates: a dataset's, or a file's."
)
language = click.option("--language", default="en", help="The language of clip_benchmark's lists.")
DATASET_HELP = "A clip_benchmark name, `sample`, or a folder with a subfolder per class."
MODEL_HELP = "An open_clip model, hf-hub:NAME or local-dir:PATH."
PRETRAINED_HELP = "An open_clip tag, or a checkpoint file."
model = together(
    click.option("--model", default=DEFAULT_MODEL, help=MODEL_HELP),
    click.option("--pretrained", default=DEFAULT_PRETRAINED, help=PRETRAINED_HELP),
)
running = together(
    click.option("--no_amp", "amp", flag_value=False, default=True, show_default=False,
                 help="Use fp32 on a GPU too."),
    flag("--bf16", "Use bfloat16: less exact, and faster on a processor that has it."),
    click.option("--batch_size", type=POSITIVE, help="Images at once. [default: by device]"),
    click.option("--num_workers", type=click.IntRange(min=0), help="Processes that decode images."),
    click.option("--model_cache_dir", metavar="DIR", help="Where CLIP's weights are downloaded."),
)  # fmt: skip


def taken(options: dict[str, Any], record: Any, **given: Any) -> Any:
    """A dataclass made from the options of its fields' names, which leave `options`."""
    names = [name for name in record.__dataclass_fields__ if name in options and name not in given]
    return record(**{name: options.pop(name) for name in names}, **given)


class ManyValues(click.Command):
    """Takes `--dataset a b`, as clip_benchmark does, as well as `--dataset a --dataset b`."""

    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        repeatable = {name for option in self.params if option.multiple for name in option.opts}
        expanded: list[str] = []
        current = None
        for word in words:
            if word.startswith("-"):
                name = "--" + word[2:].replace("-", "_")
                current = name if name in repeatable else None
            elif current and expanded[-1][:2] != "--":
                expanded.append(current)
            expanded.append(word)
        return super().parse_args(context, expanded)
