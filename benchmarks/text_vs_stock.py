"""Time `cupl_plugin.zero_shot_classifier` against clip_benchmark's, in fp32 and uncached."""

import argparse
import resource
from pathlib import Path

from clip_benchmark.metrics.zeroshot_classification import zero_shot_classifier as stock_classifier
from timing import timed

import prompt_bank
from cupl_plugin import stock, zero_shot_classifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bank", type=Path)
parser.add_argument("--templates", help="use this dataset's templates on the bank's classes")
parser.add_argument("--every", type=int, default=1, help="time the stock one on every Nth class")
args = parser.parse_args()

bank = prompt_bank.load(args.bank)
names = bank.class_names
prompts = {entry.name: [sentence.text for sentence in entry.sentences] for entry in bank.classes}
count = bank.sentence_count
if args.templates:
    prompts = stock.packaged_templates()[args.templates]
    count = len(prompts) * len(names)
model, _, tokenizer = stock.load_clip("ViT-B-32-quickgelu", "openai", None, "cpu", "en")

our_time, ours = timed(lambda: zero_shot_classifier(model, tokenizer, names, prompts, "cpu"))
memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
some = names[:: args.every]
their_time, theirs = timed(lambda: stock_classifier(model, tokenizer, some, prompts, "cpu", False))
their_time *= len(names) / len(some)
print(
    f"{count:,} sentences: cupl {our_time:.2f} s ({memory:.2f} GB), stock {their_time:.1f} s "
    f"(timed on {len(some)} of {len(names)} classes), {their_time / our_time:.1f}x, "
    f"largest difference {(ours[:, :: args.every] - theirs).abs().max():.1e}"
)
