"""What int8 or bfloat16 costs in accuracy: in predicting alone, and in fitting too."""

from dataclasses import dataclass, replace
from functools import partial

from benchmarks.bench import Bench, Facts, Rows, Score
from benchmarks.runs import Fit, figures, predictions
from benchmarks.sets import DataSet

EXACT = {"precision": "float32"}
FAST = {"int8": {"backend": "openvino"}, "bfloat16": {"precision": "bfloat16"}}


@dataclass(frozen=True)
class Case:
    """A run on a set, or on a `limit` of rows of each split, and its `fast` path."""

    set: str
    run: Fit
    fast: str
    seeds: tuple[int, ...] = (0,)
    limit: int | None = None


_TWEETS = partial(Case, "airline-tweets", Fit(options={"encoder": "intfloat/e5-small-v2"}))
CASES = {
    "int8": _TWEETS("int8"),
    "bfloat16": _TWEETS("bfloat16"),
    "images": Case("waterbirds", Fit(None, known=1, options={"encoder": "facebook/dinov2-small"}), "int8", limit=400),
}


def rows(bench: Bench) -> Rows:
    """A row per case."""
    ways = ["float32, float32", "float32, fast", "fast, fast"]
    yield ["case", "set", "the fast path", *ways, "most predictions changed"]
    for title, case in bench.chosen(CASES).items():
        for data in (replace(each, limit=case.limit) for each in bench.sets(case.set)):
            about = {"precision": title, "files": data.digest, **bench.models}
            seeds = [
                bench.once(partial(_measure, case, data, seed, **bench.models), seed=seed, **about)
                for seed in bench.seeds(*case.seeds)
            ]
            cells = [str(Score([facts["ways"][index] for facts in seeds])) for index in range(len(ways))]
            yield [title, data.name, case.fast, *cells, str(max(facts["changed"] for facts in seeds))]


def _measure(case: Case, data: DataSet, seed: int, **models: str) -> Facts:
    def fitted(way: dict[str, str]) -> object:
        return replace(case.run, options=case.run.options | way).model(data, seed, **models)

    model, fast = fitted(EXACT), FAST[case.fast]
    exact = predictions(model, data, **EXACT)
    others = [predictions(each, data, **fast) for each in (model, fitted(fast))]
    changed = max(sum(a != b for a, b in zip(exact, each, strict=True)) for each in others)
    return {"ways": [figures(data, each) for each in (exact, *others)], "changed": changed}
