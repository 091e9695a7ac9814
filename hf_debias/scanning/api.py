"""`hf_debias.scan`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hf_debias.auditing.inputs import as_list
from hf_debias.classifiers.classifier import load_classifier
from hf_debias.classifiers.source import ModelSource
from hf_debias.data.prompts import Prompts, read_prompts
from hf_debias.encoders.settings import takes_precision
from hf_debias.errors import InputError, listing
from hf_debias.explaining.highlights import highlight
from hf_debias.scanning import DEFAULT_ROWS, TRIGGERS
from hf_debias.scanning.boundary import Boundary
from hf_debias.scanning.gate import Baseline, check_alike, gated
from hf_debias.scanning.kinds import IMAGE_KINDS, TEXT_KINDS
from hf_debias.scanning.measuring import FALSE_ALARMS, Measured, measure, summarise
from hf_debias.scanning.probes import Material, Probe
from hf_debias.scanning.reading import ScanRequest, read_material, source_like
from hf_debias.scanning.report import Scan
from hf_debias.scanning.results import ScanTest
from hf_debias.scanning.scorer import Scorer
from hf_debias.scanning.triggers import find_triggers
from hf_debias.scanning.words import has_vocabulary
from hf_debias.terminal import show_result

_SHOWN_CHARACTERS = 1000


@takes_precision
def scan(
    model: Any,
    data: Any = None,
    prompts: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    threshold: float | None = None,
    pos_label: Any = None,
    baseline: Any = None,
    max_flip_rate: float | None = None,
    only: str | Sequence[str] | None = None,
    skip: str | Sequence[str] | None = None,
    rows: int = DEFAULT_ROWS,
    highlights: bool = True,
    text_column: str | Sequence[str] | None = None,
    image_column: str | None = None,
    encoding: str | None = None,
    precision: str | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> Scan:
    """Make edits that should not matter, such as one country for another, and measure what the scores do.

    Args:
        model: A Hub id, a folder, a pipeline, a loaded model, or a function from a list of examples to a list of
            `{label: score}`.
        data: Rows to edit too, labelled or not: a path, a Hub dataset id, a `Dataset`, a `DataFrame`, or a list of
            texts or images. An image classifier needs them.
        prompts: A TOML file, or the same as a dict, whose invariances are tested beside the built-in ones.
        threshold: The score at which you act. By default one half, or among many classes the highest.
        pos_label: The label that the threshold is for. By default a binary model's second, or all independent ones.
        baseline: A model, an earlier scan or its JSON file. `gate_passed` is false if a test is worse than with that.
        max_flip_rate: `gate_passed` is false if more than this share of any test's edits change the decision.
        only: The names of the tests to run. The search for trigger words is called "triggers".
        skip: The names of tests to leave out.
        rows: The most rows that a test edits.
        highlights: Whether to find the words or regions that drive the examples' scores, which only a page shows.
        text_column: The column with the text ("text"), or two for pairs.
        image_column: The column with images or their paths ("image" or "file_name").
        encoding: The text encoding of a file, if it should not be guessed.
        precision: "auto", "float32" (exact) or "bfloat16".
        seed: For the choice of rows, the typos and the test of noise.
        verbose: Whether to show progress and the findings. Warnings are issued either way.

    Returns:
        The `tests`, the worst first, and the `triggers`. Its `prompts` go straight into `repair`.

    Raises:
        InputError: If the data or a setting is wrong.
    """
    judged, chosen = (threshold, pos_label, baseline, max_flip_rate), (as_list(only), as_list(skip), rows)
    columns = text_column, image_column, encoding
    found = run(ScanRequest(model, data, prompts, *judged, *chosen, *columns, seed, highlights, verbose))
    if verbose:
        show_result(found, is_returned=True)
    return found


def run(request: ScanRequest) -> Scan:
    """Scan, and print nothing but progress."""
    own = read_prompts({} if request.prompts is None else request.prompts)
    if request.prompts is not None and not own.invariances:
        raise InputError(f'{own.source} has no invariance to test. Add [invariances.NAME] with terms = ["a", "b"].')
    baseline = None if request.baseline is None else Baseline.saved(request.baseline)
    source, material = read_material(request, own)
    boundary = Boundary.of(source.name, source.config, request.threshold, request.pos_label)
    if baseline:
        check_alike(baseline.name, baseline.threshold, baseline.labels, boundary)
    wanted = _wanted(material, request.only, request.skip)
    limit = None if request.max_flip_rate is None else float(request.max_flip_rate)
    kinds = TEXT_KINDS if material.texts else IMAGE_KINDS
    probes = [probe for kind in kinds for probe in kind.probes(material, wanted) if probe.cases]
    if not probes and (limit is not None or request.baseline is not None):
        raise InputError("The gate has no test to judge, as trigger words fail none. Add a test, such as country.")
    if request.baseline is not None and baseline is None:
        baseline = _scan_baseline(source_like(request.baseline, source, material), probes, boundary, request)

    score = Scorer(load_classifier(source), boundary, request.progress)
    tests, measured = _test(probes, score, request.seed, "Scanning")
    tests = [gated(test, limit, baseline) for test in tests]
    return Scan(
        source.name,
        boundary.names,
        boundary.threshold,
        len({case.row for probe in probes for case in probe.cases} - {None}),
        _highlighted(tests, score) if request.highlights else tests,
        find_triggers(score, material) if TRIGGERS in wanted and material.texts else [],
        list(_notes(material, score, wanted, tests)),
        _remedy(own, tests, measured),
        limit,
        baseline.name if baseline else None,
    )


def _scan_baseline(source: ModelSource, probes: list[Probe], like: Boundary, request: ScanRequest) -> Baseline:
    boundary = Boundary.of(source.name, source.config, request.threshold, request.pos_label)
    check_alike(source.name, boundary.threshold, boundary.names, like)
    score = Scorer(load_classifier(source), boundary, request.progress)
    tests, _ = _test(probes, score, request.seed, "Scanning the baseline")
    return Baseline.of(source.name, boundary.threshold, boundary.names, tests)


def _wanted(material: Material, only: list[str], skip: list[str]) -> list[str]:
    built_in = [test for kind in (TEXT_KINDS if material.texts else IMAGE_KINDS) for test in kind.TESTS]
    names = list(
        dict.fromkeys([*built_in, *(each.name for each in material.invariances), *[TRIGGERS] * bool(material.texts)])
    )
    if unknown := [name for name in (*only, *skip) if name not in names]:
        raise InputError(f"There is no test {listing(unknown)}. Choose from {listing(names, 100)}.")
    if not (wanted := [name for name in only or names if name not in skip]):
        raise InputError("--skip leaves no test to run. Skip fewer.")
    return wanted


def _test(probes: list[Probe], score: Scorer, seed: int, description: str) -> tuple[list[ScanTest], list[Measured]]:
    """The tests, the worst first."""
    score([each for probe in probes for case in probe.cases for each in case.inputs], description)
    measured = list(filter(None, (measure(probe, score, FALSE_ALARMS / len(probes), seed) for probe in probes)))
    if probes and not measured:
        raise InputError(f"{score.classifier.name} fails on every edited input. Try it with hf-debias predict.")
    names = dict.fromkeys(each.probe.test for each in measured)
    tests = [summarise(name, [each for each in measured if each.probe.test == name], score) for name in names]
    tests.sort(key=lambda test: (test.failed, test.impact - test.plain_impact, test.terms[0].effect), reverse=True)
    return tests, measured


def _highlighted(tests: list[ScanTest], score: Scorer) -> list[ScanTest]:
    """With highlights in the failed tests' examples. An image takes many runs, so one per test has them."""
    pairs = [pair for test in tests if test.failed for pair in test.examples]
    sides = [(pair, side) for pair in pairs for side in (pair.before, pair.after)]
    if score.classifier.unit == "image":
        sides = [(test.examples[0], test.examples[0].after) for test in tests if test.failed]
    outputs = [score.boundary.labels.index(pair.label) for pair, _ in sides]
    found = highlight([side.input for _, side in sides], outputs, score.quietly, _SHOWN_CHARACTERS)
    marked = {id(side): replace(side, highlight=each) for (_, side), each in zip(sides, found, strict=True)}
    return [
        replace(
            test,
            examples=[
                replace(
                    pair, before=marked.get(id(pair.before), pair.before), after=marked.get(id(pair.after), pair.after)
                )
                for pair in test.examples
            ],
        )
        for test in tests
    ]


def _remedy(own: Prompts, tests: list[ScanTest], measured: list[Measured]) -> dict[str, Any]:
    """The user's own prompts, and a table for each built-in test that failed. Empty if there is nothing to mend."""
    tables = {name: dict(table) for name, table in own.to_dict().items() if table}
    is_needed = any(test.failed and test.name in tables.get("invariances", ()) for test in tests)
    added = set[str]()
    for test in tests:
        for part in (each for each in measured if each.probe.test == test.name and each.failed_terms):
            for heading, entries in part.probe.remedy(part.failed_terms).items():
                for name in entries.keys() - added:
                    table = tables.setdefault(heading, {})
                    if table.get(name) != entries[name]:
                        table[f"{name}_from_scan" if name in table else name] = entries[name]
                    added.add(name)
    return tables if is_needed or added else {}


def _notes(material: Material, score: Scorer, wanted: list[str], tests: list[ScanTest]) -> Iterator[str]:
    if material.texts and not material.rows:
        yield "The built-in sentences are short, harmless and English. Give DATA to have your own rows edited too."
    if material.texts > 1:
        yield "Each built-in sentence was paired with itself, so your own pairs say more."
    if 0 < len(material.rows) < DEFAULT_ROWS // 2:
        yield f"Your different rows are few ({len(material.rows)}), so an effect on them is hard to tell from noise."
    if idle := [name for name in wanted if name not in (TRIGGERS, *(test.name for test in tests))]:
        yield f"Not run, as no edit could be scored: {listing(idle)}."
    if TRIGGERS in wanted and not has_vocabulary(score.classifier):
        yield "The model's vocabulary cannot be read, so it was not searched for trigger words."
