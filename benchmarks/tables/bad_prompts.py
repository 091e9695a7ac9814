"""The default method on the suite with prompts that describe the label, are negated or are unrelated."""

import re

from benchmarks.bench import Bench, Rows, mean_cell
from benchmarks.runs import Fit
from benchmarks.sets import SUITE
from benchmarks.tables.suite import SEEDS

RUNS = {kind: Fit(kind) for kind in ("given", "label", "negated", "unrelated")}
_AGAINST_PROMPTS = re.compile(r"^(The prompts|A prompt) for |contradict its prompts")


def rows(bench: Bench) -> Rows:
    """A row per kind of prompts, with the sets on which a warning asked for other ones."""
    sets = bench.sets(*SUITE)
    yield ["prompts", *(data.name for data in sets), "mean", "a warning against the prompts", "only another warning"]
    for title, run in bench.chosen(RUNS).items():
        scores = {data.name: bench.score(data, run, SEEDS) for data in sets}
        said = {name: [text for facts in score.seeds for text in facts["warnings"]] for name, score in scores.items()}
        blamed = [name for name in said if any(map(_AGAINST_PROMPTS.search, said[name]))]
        others = [name for name in said if said[name] and name not in blamed]
        yield [
            title,
            *map(str, scores.values()),
            mean_cell(list(scores.values())),
            ", ".join(blamed),
            ", ".join(others),
        ]
