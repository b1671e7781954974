"""Names for datasets and models that differ whenever the images, labels or weights do."""

from collections.abc import Callable, Hashable, Sequence

from cupl_plugin.evaluate.results import Result
from cupl_plugin.report.methods import grouped

Part = Callable[[Result], str]


def _data(result: Result) -> Hashable:
    own = (result.dataset, result.split, result.language, result.metric)
    return (*own, result.images_digest, result.templates_digest)


def _weights(result: Result) -> Hashable:
    return result.model, result.pretrained, result.activation, result.weights, result.precision


def _distinct(
    results: Sequence[Result], identity: Callable[[Result], Hashable], name: Part, *parts: Part
) -> dict[Hashable, str]:
    """Each name, with the first of `parts` that tell it from its namesakes."""
    firsts = {key: some[0] for key, some in grouped(results, identity).items()}
    words: dict[Hashable, tuple[str, ...]] = {key: (name(r),) for key, r in firsts.items()}
    for part in parts:
        for keys in grouped(words, words.__getitem__).values():
            if len({part(firsts[key]) for key in keys}) > 1:
                words |= {key: (*words[key], part(firsts[key])) for key in keys}
    return {k: f"{own} ({', '.join(rest)})" if rest else own for k, (own, *rest) in words.items()}


class Labels:
    def __init__(self, results: Sequence[Result]) -> None:
        digests: list[Part] = [
            lambda r: f"data {r.images_digest[:6]}",
            lambda r: f"templates {r.templates_digest[:6]}",
            lambda r: r.metric,
        ]
        usual: list[Part] = [
            lambda r: r.split,
            lambda r: r.language,
            lambda r: f"{r.images:,} images",
        ]
        self._short = _distinct(results, _data, lambda r: r.dataset, *usual, *digests)
        self._long = _distinct(results, _data, lambda r: r.dataset_label, *digests)
        # Preprocessing differs between datasets too, so it counts only where nothing else does.
        cells = grouped(results, lambda r: (_data(r), _weights(r)))
        self._twice = {cell for cell, rs in cells.items() if len({r.comparison for r in rs}) > 1}
        own: list[Part] = [lambda r: r.activation, lambda r: f"weights {r.weights[:6]}"]
        own += [lambda r: f"preprocessing {self._model(r)[1][:6] or 'as usual'}"]
        self._models = _distinct(results, self._model, lambda r: r.model_label, *own)

    def _model(self, result: Result) -> tuple[Hashable, str]:
        twice = (_data(result), _weights(result)) in self._twice
        return _weights(result), result.preprocessing if twice else ""

    def column(self, result: Result) -> str:
        return self._short[_data(result)]

    def dataset(self, result: Result) -> str:
        return self._long[_data(result)]

    def model(self, result: Result) -> str:
        return self._models[self._model(result)]
