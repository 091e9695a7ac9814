"""How often an audit's intervals from 100 answers hold the figures of the true groups, on the suite's test splits.

    python -m benchmarks.estimate_coverage FOLDER

ERM is compared with the default method. The answers come from the true column, about the rows that `audit --ask`
draws, or with --uniform about any. Bad prompts describe the labels in place of the attribute.
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np

import hf_debias
from benchmarks.reporting import plain_errors, print_table
from benchmarks.suite_sets import SUITE, load_suite_set
from benchmarks.text_sets import TextSet
from hf_debias.data.examples import read_training
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import read_prompts
from hf_debias.encoders.choice import load_encoder
from hf_debias.encoders.encoded import encode
from hf_debias.groups.evidence import Sources
from hf_debias.groups.inference import infer_groups
from hf_debias.scoring.estimates import Estimator
from hf_debias.scoring.prediction_powered import Guesses, question_order, strata_of
from hf_debias.scoring.scores import GroupScores, score_groups

KINDS = ("good prompts", "bad prompts", "answers alone")


def guesses_of(data: TextSet) -> dict[str, np.ndarray]:
    """Each test row's probability of each value, by each of `KINDS`. The true column is not read."""
    good = read_prompts(data.prompts)
    values, of_labels = good.confounders[0].values, list(good.labels.values())
    bad = good.to_dict() | {"confounders": {data.confounder: dict(zip(values, of_labels, strict=False))}}
    examples = read_training({name: data.test[name] for name in ("text", "label")}, good, Layout.of("text"))
    encoded = encode(examples, load_encoder(None, images=False), None)
    found = [
        infer_groups(sources.read(examples), encoded, sources).memberships[0].belief.probabilities.double().numpy()
        for sources in (Sources.of(data.prompts), Sources.of(bad))
    ]
    return dict(zip(KINDS, [*found, np.full_like(found[0], 1 / len(values))], strict=True))


def simulate(scores: list[GroupScores], guesses: np.ndarray, arguments: argparse.Namespace) -> np.ndarray:
    """The coverage of group accuracies and of the gain, and their mean widths, in percent."""
    values, strata = scores[0].grouping.codes, strata_of([each.outcomes for each in scores])
    truth = np.array([each.group_accuracies.values for each in scores])
    gain, results = truth[1].min() - truth[0].min(), []
    for seed in range(arguments.trials):
        rows = question_order(strata * (not arguments.uniform), seed)[: arguments.answers]
        known = np.full(len(values), -1)
        known[rows] = values[rows]
        estimator = Estimator(scores, Guesses(guesses, known), seed)
        low, high = np.array([estimator.group_bounds(index) for index in (0, 1)]).transpose(1, 0, 2)
        least, most = estimator.difference_interval()
        results.append(
            [np.mean((low <= truth) & (truth <= high)), least <= gain <= most, np.mean(high - low), most - least]
        )
    return 100 * np.mean(results, axis=0)


def table(arguments: argparse.Namespace) -> Iterator[list[str]]:
    """A row per set. Each cell has a figure for each of `KINDS`."""
    yield [" / ".join(KINDS), "groups covered", "gain covered", "group's width", "gain's width"]
    for name in SUITE:
        data = load_suite_set(name, arguments.folder)
        train, texts = {column: data.train[column] for column in ("text", "label")}, {"text": data.test["text"]}
        models = [hf_debias.fit(train, data.prompts, verbose=False, **options) for options in ({"method": "erm"}, {})]
        values = read_prompts(data.prompts).confounders[0].values
        truth = [values.index(value) for value in data.test[data.confounder]]
        predictions = [list(hf_debias.predict(model, texts)["prediction"]) for model in models]
        scores = [score_groups(each, data.test["label"], truth) for each in predictions]
        found = np.array([simulate(scores, guesses, arguments) for guesses in guesses_of(data).values()])
        yield [name, *(" / ".join(f"{figure:.0f}" for figure in column) for column in found.T)]


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds a folder for each set of the suite")
    parser.add_argument("--answers", type=int, default=100)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--uniform", action="store_true", help="answer any rows, as in a partly filled column")
    with plain_errors(), warnings.catch_warnings(action="ignore", category=hf_debias.DebiasWarning):
        print_table(table(parser.parse_args()))


if __name__ == "__main__":
    main()
