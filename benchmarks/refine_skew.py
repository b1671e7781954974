"""What refinement gains over the parent when the unlabelled images are few, skewed or soiled.

Usage: refine_skew.py DATASET=BANK[=TEMPLATES]... Each cell is the mean of --draws: with the classes
counted equally, then as in the images that the fit saw. The other sets give the foreign images.
"""

import numpy as np
from refine_sets import parser, read_sets

from cupl_plugin.classifier.rules import unit


def sized(shares):
    def draw(data, others, random):
        parts = zip(data.by_class(random), random.permutation(shares(data.count)), strict=True)
        return np.concatenate([own[: int(np.ceil(len(own) * part))] for own, part in parts]), ()

    return draw


def tail(ratio):
    return sized(lambda count: float(ratio) ** -np.linspace(0, 1, count))


def present(share):
    return sized(lambda count: np.arange(count) < max(1, round(count * share)))


def few(count):
    return lambda data, others, random: (random.permutation(len(data.pool))[:count], ())


def foreign(data, others, random):
    strangers = random.permutation(np.vstack([other.pool for other in others]))
    count = min(len(strangers), len(data.pool) * 3 // 7)
    return random.permutation(len(data.pool))[: count * 7 // 3], strangers[:count]


def copies(data, others, random):
    """A tenth of the images, five more times each, moved to a cosine of about 0.98."""
    every = np.arange(len(data.pool))
    originals = data.pool[np.repeat(random.permutation(every)[: len(every) // 10], 5)]
    moves = np.subtract(*data.pool[random.integers(len(every), size=(2, len(originals)))])
    return every, unit(originals + 0.2 * unit(moves))


CASES = {
    **{f"{count} images": few(count) for count in (10, 50, 200)},
    **{f"A {ratio}:1 tail": tail(ratio) for ratio in (10, 50)},
    **{f"{share:.0%} of the classes": present(share) for share in (0.8, 0.5, 0.25, 0.1)},
    "30% foreign": foreign,
    "Near-duplicates": copies,
}


def gains(data, others, draw, seed):
    rows, more = draw(data, others, np.random.default_rng(seed))
    vectors = data.lesson(np.sort(rows), more=more).fitted.vectors
    gain = data.recalls(vectors) - data.recalls(data.start.parent)
    return gain.mean(), gain[data.labels[rows]].mean()


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    sets = read_sets(args)
    print("| Unlabelled images |", *(f"{data.name} |" for data in sets))
    for name, draw in CASES.items():
        if draw is foreign and len(sets) == 1:
            continue
        cells = []
        for data in sets:
            others = [other for other in sets if other is not data]
            found = [gains(data, others, draw, seed) for seed in range(args.draws)]
            cells.append("{:+.1f}, {:+.1f} |".format(*np.mean(found, 0)))
        print(f"| {name} |", *cells, flush=True)
