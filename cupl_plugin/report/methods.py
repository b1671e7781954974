"""Which rows are one method: the same recipe, LLM and settings, on any dataset, with any seed."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from cupl_plugin.cache import key_of
from cupl_plugin.classifier.prompt_sets import FLAT, POOLED
from cupl_plugin.evaluate.results import Result
from cupl_plugin.report import published

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Traits = dict[str, str]
_SUFFIXES = {"flat": FLAT, "pooled": POOLED}
_OF_A_DATASET = {"subject", "description", "templates", "language", "wordnet_ids"}
_NO_CHOICE = {"refused_by_service", "linted"}
_SAID_BARE = {"name", "kind", "llm", "refined", "edited", "linted", "dataset", "model"}
_LONGEST_VALUE = 60


class Row(NamedTuple):
    result: Result
    traits: Traits  # Equal for the rows of one method.
    method: str


def origin_of(result: Result) -> dict[str, Any]:
    return result.provenance or {}


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _without_dataset(name: str, result: Result) -> str:
    """`pets-gpt3` on `wds/vtab/pets` is `gpt3`."""
    dataset = re.escape(result.dataset.rpartition("/")[2].partition(".")[0])
    rest = re.sub(rf"(?<![^\W_]){dataset}(?![^\W_])[-_/ ]?", "", name, count=1, flags=re.I)
    return rest.strip("-_/ ") or "bank"


def _bank_name(result: Result) -> str:
    return result.prompts.removesuffix(_SUFFIXES.get(result.kind, ""))


def _job_name(result: Result) -> str:
    return re.sub(rf"-seed{origin_of(result).get('seed')}$", "", _bank_name(result))


def _file_name(result: Result) -> str:
    return str(origin_of(result).get("source") or "").rpartition("/")[2].removesuffix(".json")


class _Reader:
    """Reads a row's traits from its provenance or, where that has none, from its names."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.banks = {
            r.bank_digest: r for r in results if origin_of(r).get("parent") != r.bank_digest
        }
        self.datasets: dict[tuple[object, str], set[str]] = defaultdict(set)
        for result in results:
            for read in (_file_name, _job_name):
                if result.bank and (name := read(result)):
                    self.datasets[read, _without_dataset(name, result)].add(result.images_digest)

    def name(self, result: Result, reads: Iterable[Callable[[Result], str]]) -> str:
        """A name that the banks of other datasets share, or else the bank's own."""
        for read in reads:
            shared = _without_dataset(read(result), result)
            if read(result) and len(self.datasets[read, shared]) > 1:
                return shared if read is _job_name else f"{shared}.json"
        return _job_name(result)

    def _refined(self, result: Result, depth: int) -> Traits:
        origin = origin_of(result)
        parent = self.banks.get(origin.get("parent"))
        if parent and parent.bank and parent.bank_digest != result.bank_digest and depth < 9:
            traits = self.traits(parent, depth + 1)
        else:
            traits = {"recipe": self.name(result, [_job_name]), "llm": origin.get("llm", "")}
        counts = {"images": result.unlabelled_images, "labels": result.labelled_images}
        seen = [kind for kind, count in counts.items() if count]
        even = " (balanced)" * bool((origin.get("images") or {}).get("balanced"))
        step = f"refined on {' and '.join(seen) or 'text'}{even}"
        return traits | {"refined": ", ".join(filter(None, [traits.get("refined"), step]))}

    def traits(self, result: Result, depth: int = 0) -> Traits:
        origin = origin_of(result)
        recipe, settings = origin.get("recipe", ""), origin.get("settings", {})
        if not result.bank:
            return {"recipe": result.prompts}
        if recipe == "refine":
            traits = self._refined(result, depth)
        elif theirs := published.authors_recipe(result):
            traits = {"recipe": f"CuPL {theirs}"}
        elif recipe.partition(":")[0] in ("import", "merge", ""):
            reads = [_file_name, _job_name] if recipe.startswith("import") else [_job_name]
            traits = {"recipe": self.name(result, reads), "made by": recipe}
            traits["llm"] = origin.get("llm", "")
        else:
            chosen = settings.keys() - _OF_A_DATASET - _NO_CHOICE
            traits = {"recipe": recipe, "llm": origin.get("llm", "")}
            traits |= {key: str(settings[key]) for key in sorted(chosen)}
        marks = {"edited": origin.get("edited"), "linted": settings.get("linted")}
        traits |= {mark: mark for mark, present in marks.items() if present}
        return {key: value for key, value in traits.items() if value}


def _are_seeds(results: Sequence[Result]) -> bool:
    """Whether these rows of one comparison differ in their seed, and in nothing else."""
    origins = [origin_of(result) for result in results]

    def asked(origin: dict[str, Any]) -> bytes:
        own = {k: v for k, v in origin.get("settings", {}).items() if k in _OF_A_DATASET}
        seen = [(origin.get(kind) or {}).get("count") for kind in ("images", "labelled")]
        # With a description, the LLM wrote the questions too.
        return key_of(own, seen, "description" in own or origin.get("questions"))

    seeds = {origin.get("seed") for origin in origins}
    return len(seeds) == len(origins) and len(set(map(asked, origins))) == 1


def key(traits: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(traits.items()))


def telling(own: Traits, others: Sequence[Traits], but: Iterable[str] = ()) -> list[str]:
    """What sets `own` apart from the others, in words."""
    words = []
    for name, value in own.items():
        if name not in but and any(other.get(name) != value for other in others):
            short = value if len(value) <= _LONGEST_VALUE else key_of(value).hex()[:6]
            words.append(value if name in _SAID_BARE else f"{name} {short}")
    return words


def _title(traits: Traits) -> str:
    name = ", ".join(filter(None, [traits["recipe"], traits.get("refined")]))
    return name + _SUFFIXES.get(traits["kind"], "")


def _name(own: Traits, methods: Sequence[Traits]) -> str:
    """The recipe, with its LLM where there are several, and the settings that tell it apart."""
    relatives = [method for method in methods if method["recipe"] == own["recipe"]]
    namesakes = [method for method in methods if _title(method) == _title(own)]
    several = len({method["llm"] for method in methods if "llm" in method}) > 1
    always = [part for part in ("edited", "linted", *["llm"] * several) if part in own]
    apart = telling(own, relatives, ["kind", "refined"]) + telling(own, namesakes)
    words = dict.fromkeys([*(own[part] for part in always), *apart])
    return _title(own) + (f" ({', '.join(words)})" if words and own["kind"] != "standard" else "")


def rows_of(results: Sequence[Result]) -> list[Row]:
    """The results in their order, each with its method."""
    reader = _Reader(results)
    pairs = [(result, reader.traits(result) | {"kind": result.kind}) for result in results]
    # Banks that the provenance cannot tell apart are never averaged: their names part them.
    for name_of in (lambda result: reader.name(result, [_job_name]), _bank_name):
        for alike in grouped(pairs, lambda pair: key(pair[1])).values():
            runs = grouped((result for result, _ in alike), lambda result: result.comparison)
            if not all(map(_are_seeds, runs.values())):
                for result, traits in alike:
                    traits["name"] = name_of(result)
    methods = {key(traits): traits for _, traits in pairs}
    names = {own: _name(traits, list(methods.values())) for own, traits in methods.items()}
    return [Row(result, traits, names[key(traits)]) for result, traits in pairs]
