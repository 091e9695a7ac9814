"""A scan as a gate: a limit on flips, and a baseline that it must not fall behind."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from hf_debias.data.decoding import open_text
from hf_debias.data.paths import user_path
from hf_debias.data.values import value_key
from hf_debias.errors import InputError, first_line, listing
from hf_debias.scanning.boundary import Boundary
from hf_debias.scanning.measuring import LEAST_IMPACT
from hf_debias.scanning.results import ScanFindings, ScanTest

_WORSE = LEAST_IMPACT / 2  # so that a term which merely sits at the limit does not come and go


@dataclass(frozen=True)
class Baseline:
    """An earlier scan: the `impacts` by test and term, at its `threshold` for its `labels`."""

    name: str
    threshold: float | None
    labels: list[str]
    impacts: dict[str, dict[str, float]]

    @classmethod
    def of(cls, name: str, threshold: float | None, labels: list[str], tests: list[ScanTest]) -> "Baseline":
        """From tests in memory."""
        return cls(
            name, threshold, labels, {test.name: {each.term: each.impact for each in test.terms} for test in tests}
        )

    @classmethod
    def saved(cls, given: Any) -> "Baseline | None":
        """From a scan, its dict or its JSON file. None if what is given is a model."""
        if isinstance(given, ScanFindings):
            return cls.of(given.model, given.threshold, given.labels, given.tests)
        is_path = isinstance(given, str | os.PathLike)
        is_file = is_path and (user_path(given).is_file() or user_path(given).suffix.lower() == ".json")
        if not is_file and not isinstance(given, Mapping):
            return None
        name, text = "the baseline", None
        if is_file:
            with open_text(user_path(given)) as file:
                name, text = os.fspath(given), file.read()
        try:
            saved = given if text is None else json.loads(text)
            impacts = {
                test["name"]: {each["term"]: float(each["impact"]) for each in test["terms"]} for test in saved["tests"]
            }
            return cls(name, saved["threshold"], list(map(str, saved["labels"])), impacts)
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise InputError(
                f"{name} is no saved scan ({first_line(error)}). Give what scan --json printed, or a model."
            ) from error


def check_alike(baseline: str, threshold: float | None, labels: list[str], model: Boundary) -> None:
    """Refuse a baseline that is judged otherwise than the model. Its labels may have other names."""
    if threshold != model.threshold:
        how = [
            f"at a threshold of {each}" if each else "by its likeliest class" for each in (threshold, model.threshold)
        ]
        raise InputError(f"{baseline} is judged {how[0]}, and the model {how[1]}. Use the same --threshold for both.")
    old, new, known = (set(map(value_key, each)) for each in (labels, model.names, model.labels))
    if old != new and old <= known:
        raise InputError(
            f"{baseline} is judged on {listing(labels)}, and the model on {listing(model.names)}. "
            "Use the same --pos-label for both, or if the model has new labels, save a new baseline."
        )


def gated(test: ScanTest, max_flip_rate: float | None, baseline: Baseline | None) -> ScanTest:
    """A term is worse if it fails, and has clearly more impact than it had. One that is new had none."""
    before = baseline.impacts.get(test.name, {}) if baseline else {}
    worse = [
        each.term
        for each in test.terms
        if baseline and each.failed and each.impact >= before.get(each.term, 0) + _WORSE
    ]
    return replace(test, past_limit=max_flip_rate is not None and test.flip_rate > max_flip_rate, worse=worse)
