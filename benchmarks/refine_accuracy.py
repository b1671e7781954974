"""Top-1 of every kind of refinement, fitted on a dataset's `train` split and scored on `test`.

Usage: refine_accuracy.py DATASET=BANK[=TEMPLATES]... A row that draws at random is the mean of
--draws. With --held_out, `test` is never read: constants are chosen that way.
"""

import numpy as np
from refine_sets import parser, read_sets

from cupl_plugin.refine.suggestions import choose


def suggested(data, each, balanced):
    """The labels are looked up only for the images that were chosen."""
    every = np.arange(len(data.pool))
    chosen = choose(data.lesson(every, balanced=balanced), each * data.count)
    return data.lesson(np.setdiff1d(every, chosen), chosen, balanced)


def drawn(data, each, draws):
    for seed in range(draws):
        rows = np.concatenate([own[:each] for own in data.by_class(np.random.default_rng(seed))])
        yield data.lesson(labelled=rows)


def rows_of(data, draws):
    every = np.arange(len(data.pool))
    yield "The parent", data.accuracy(data.start.parent)
    lessons = {
        "Text only": lambda: [data.lesson()],
        "Unlabelled images": lambda: [data.lesson(every)],
        "`--balanced`": lambda: [data.lesson(every, balanced=True)],
    }
    for each in (1, 4):
        lessons[f"{each} suggested a class"] = lambda n=each: [suggested(data, n, False)]
        lessons[f"{each} suggested, `--balanced`"] = lambda n=each: [suggested(data, n, True)]
    for each in (1, 4, 16):
        lessons[f"{each} random a class, alone"] = lambda n=each: drawn(data, n, draws)
    for name, make in lessons.items():
        yield name, np.mean([data.accuracy(lesson.fitted.vectors) for lesson in make()])


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    sets = read_sets(args)
    columns = [dict(rows_of(data, args.draws)) for data in sets]
    print("| Top-1 |", *(f"{data.name} |" for data in sets), "Mean |")
    for name in columns[0]:
        row = [column[name] for column in columns]
        print(f"| {name} |", *(f"{value:.1f} |" for value in row), f"{np.mean(row):.2f} |")
