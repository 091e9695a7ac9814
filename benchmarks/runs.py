"""The ways in which the tables make a model, and how each is scored on a set's test rows."""

import random
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import hf_debias
from benchmarks.bench import Facts
from benchmarks.sets import PROMPTS, DataSet
from hf_debias import InputError

_NEED_VALIDATION_GROUPS = ("jtt", "afr", "ccr", "dfr", "group-dro")
TERMS = {"airline-tweets": ["JetBlue", "Southwest", "United"]}
_NEED_TRAINING_GROUPS = ("group-dro", "group-balanced", "leace", "inlp")


@dataclass(frozen=True)
class Fit:
    """A call of `fit`, and all that it is told. Its table holds the confounder only for a `known` share of the rows.

    `prompts` is "given", "invariant" (those and a list of terms), a kind of bad ones, a dict, or None. The `answers`
    are taken from the true column. It gets at most so many `rows`, and a share of the `minority`: the rows that lack
    their label's usual value.
    """

    prompts: str | dict[str, Any] | None = "given"
    answers: int = 0
    known: float = 0
    validation: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    rows: int | None = None
    minority: float = 1

    @classmethod
    def method(cls, name: str, **options: Any) -> "Fit":
        """A method with the true groups that it is defined on, and no others."""
        known = name in _NEED_TRAINING_GROUPS or name.endswith(":oracle")
        return cls(known=float(known), validation=name in _NEED_VALIDATION_GROUPS, options={"method": name, **options})

    def model(self, data: DataSet, seed: int, **models: str) -> Any:
        """Fit on the training rows."""
        kept = self._kept(data)
        train = {name: [cells[row] for row in kept] for name, cells in data.split("train").items()}
        truth = train.pop(data.confounder)
        options = {**data.reading, **self.options, "seed": seed}
        options |= {name: models[name] for name in ("encoder", "backbone")[: 1 + data.images] if name in models}
        if self.known:
            draw = random.Random(0).random
            train[data.confounder] = [value if draw() < self.known else None for value in truth]
            if "method" not in options:  # a named method or its assignment finds the column by itself
                options["group_column"] = data.confounder
        if self.validation:
            options["validation_data"] = data.split("val")
        if self.answers:
            if data.images:
                raise InputError("Answers are simulated for texts only.")
            texts = zip(*(map(str.strip, train[name]) for name in data.inputs), strict=True)
            by_text = {each if len(each) > 1 else each[0]: value for each, value in zip(texts, truth, strict=True)}
            options |= {"ask": lambda text, *_: by_text[text], "ask_count": self.answers}
        return hf_debias.fit(train, prompts_for(data, self.prompts), verbose=False, **options)

    def measure(self, data: DataSet, seed: int, **models: str) -> Facts:
        """The model's figures, with what it says of itself."""
        model = self.model(data, seed, **models)
        record, report = model.config.fit_settings, hf_debias.Report.of(model)
        forecast = report.forecast(report.outcomes[0])
        said = {name: record.get(name) for name in ("report", "fine_tuning")}
        said["forecast"] = forecast and [100 * forecast.low, 100 * forecast.high]
        return figures(data, predictions(model, data)) | said

    def _kept(self, data: DataSet) -> list[int]:
        train, rng = data.split("train"), random.Random(0)
        groups = list(zip(train["label"], train[data.confounder], strict=True))
        usual = {label: value for (label, value), _ in reversed(Counter(groups).most_common())}
        kept = [
            row for row, (label, value) in enumerate(groups) if value == usual[label] or rng.random() < self.minority
        ]
        return sorted(rng.sample(kept, min(self.rows or len(kept), len(kept))))


@dataclass(frozen=True)
class ZeroShot:
    """A call of `zero_shot` with the labels' prompts, and perhaps the `confounder`, `kinds` and training `images`."""

    method: str | None = None
    confounder: bool = True
    kinds: bool = False
    images: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def model(self, data: DataSet, seed: int, **models: str) -> Any:
        """Build the classifier."""
        given = data.prompts
        prompts = {"labels": given["labels"], "kinds": given.get("kinds", {}) if self.kinds else {}}
        prompts["confounders"] = {data.confounder: given["confounders"][data.confounder]} if self.confounder else {}
        options: dict[str, Any] = {name: models[name] for name in ("backbone", "sentence_encoder") if name in models}
        if self.images:
            train = data.label_free("train")
            options[self.images] = train if self.images == "labeled" else {"image": train["image"]}
        return hf_debias.zero_shot(prompts, method=self.method, seed=seed, verbose=False, **options | self.options)

    def measure(self, data: DataSet, seed: int, **models: str) -> Facts:
        """The model's figures, with its mean top probability as `confidence`."""
        scored = hf_debias.predict(self.model(data, seed, **models), {"image": data.split("test")["image"]})
        scores = [scored[f"score_{label}"] for label in data.prompts["labels"]]
        confidence = 100 * fmean(map(max, *scores))
        return figures(data, [str(each) for each in scored["prediction"]]) | {"confidence": confidence}


def prompts_for(data: DataSet, kind: str | dict[str, Any] | None) -> dict[str, Any] | None:
    """The set's "given" prompts, or the same with a bad kind of prompts for its confounder."""
    if not isinstance(kind, str):
        return kind
    if kind == "given":
        return data.prompts
    if kind == "invariant":
        if data.name not in TERMS:
            raise InputError(f"There are terms only for {', '.join(TERMS)}.")
        return data.prompts | {"invariances": {"names": {"terms": TERMS[data.name]}}}
    bad = tomllib.loads((PROMPTS / "bad-prompts.toml").read_text(encoding="utf-8"))
    if data.name not in bad:
        raise InputError(f"There are bad prompts only for {', '.join(bad)}.")
    return data.prompts | {"confounders": {data.confounder: dict(zip("abc", bad[data.name][kind], strict=False))}}


def predictions(model: Any, data: DataSet, **options: Any) -> list[str]:
    """Each test row's predicted label. The model sees nothing but the inputs."""
    inputs = {name: data.split("test")[name] for name in data.inputs}
    return [str(each) for each in hf_debias.predict(model, inputs, **data.reading, **options)["prediction"]]


def figures(data: DataSet, predicted: list[str]) -> Facts:
    """In percent, the `worst` group's accuracy from `low` to `high`, the `mean`, and that `weighted` as in training."""
    train, test = data.split("train"), data.split("test")
    report = hf_debias.audit(predictions=predicted, references=test["label"], groups=test[data.confounder])
    trained = list(zip(train["label"], train[data.confounder], strict=True))
    shares = [(each.accuracy, trained.count((each.label, each.group))) for each in report.groups if each.count]
    weighted = sum(accuracy * share for accuracy, share in shares) / sum(share for _, share in shares)
    values = report.worst_group_accuracy, *report.intervals["worst_group_accuracy"], report.accuracy, weighted
    return {name: 100 * value for name, value in zip(("worst", "low", "high", "mean", "weighted"), values, strict=True)}
