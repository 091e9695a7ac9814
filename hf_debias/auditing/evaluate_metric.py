"""What the `evaluate` modules in `metrics/` share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import datasets
import evaluate

from hf_debias.data.values import value_name
from hf_debias.errors import InputError, listing, warn
from hf_debias.hub.evaluate_hooks import install
from hf_debias.scoring.caveats import prediction_caveats
from hf_debias.scoring.columns import check_same_order, read_column
from hf_debias.scoring.grouping import holds_memberships, read_groups, split_attributes
from hf_debias.scoring.scores import score_groups

_OPTIONS = ("pos_label", "by_label", "overlapping", "group_names", "min_group_size", "aggregation", "group_weights")
_SCORES = ("prediction_scores", "scores")

_INPUTS = """
Args:
    predictions: {predictions}
    references: Each row's true label.
    groups: Each row's group value; or its list of groups; or several attributes, as a dict of columns or a data frame.
    group_column: In place of groups, a column or several of the Dataset that references is a column of.
    overlapping: Keep several attributes apart instead of crossing them. A 0/1 attribute is then one group.
    min_group_size: Groups with fewer rows are listed, but do not count. Default 1.
    group_names: Group values to list even if no row has them.
"""

_CITATION = """@inproceedings{sagawa2020distributionally,
  title = {Distributionally Robust Neural Networks for Group Shifts},
  author = {Sagawa, Shiori and Koh, Pang Wei and Hashimoto, Tatsunori B. and Liang, Percy},
  booktitle = {International Conference on Learning Representations},
  year = {2020}
}
@inproceedings{hardt2016equality,
  title = {Equality of Opportunity in Supervised Learning},
  author = {Hardt, Moritz and Price, Eric and Srebro, Nathan},
  booktitle = {Advances in Neural Information Processing Systems},
  year = {2016}
}
@inproceedings{borkan2019nuanced,
  title = {Nuanced Metrics for Measuring Unintended Bias with Real Data for Text Classification},
  author = {Borkan, Daniel and Dixon, Lucas and Sorensen, Jeffrey and Thain, Nithum and Vasserman, Lucy},
  booktitle = {Companion Proceedings of the World Wide Web Conference},
  year = {2019}
}"""

install()


class GroupMetric(evaluate.Metric, ABC):
    """A metric over predictions, references and groups. Being abstract keeps `evaluate.load` from picking it.

    Every subclass takes the options of all, because `evaluate.combine` hands each metric the same ones. Options
    that `evaluate.load` gets hold for every call, which is how they reach an evaluator.
    """

    usage: str
    predictions_are = "Each row's predicted label: integers, strings or booleans, but not scores."
    reads_scores = False
    group_options = ("groups", "group_column", *_SCORES, *_OPTIONS)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._bound = {name: kwargs.pop(name) for name in self.group_options if name in kwargs}
        super().__init__(*args, **kwargs)

    def groups_for(self, references: Any, options: Mapping[str, Any]) -> Any:
        """The groups that were given, or else a column of the `Dataset` that `references` is a column of."""
        for given in (options, self._bound):
            if given.get("groups") is not None:
                return given["groups"]
        columns = getattr(getattr(references, "source", None), "column_names", [])
        names = options.get("group_column") or self._bound.get("group_column")
        names = [names] if isinstance(names, str) else names or [n for n in ("group", "groups") if n in columns][:1]
        if not names or not set(names) <= set(columns):
            raise InputError(
                (f"The dataset has no column {listing(names)}" if names and columns else "There are no groups")
                + ". Pass groups=, with each row's group value. For an evaluator, name a column of its data: "
                f'evaluate.load("{self.name}", group_column="style").'
            )
        return {name: references.source[name] for name in names}

    @abstractmethod
    def _summarise(self, scores: Any, **options: Any) -> dict[str, Any]:
        """The result. Its keys differ from the other metrics', since `evaluate.combine` renames shared ones."""

    def _info(self) -> evaluate.MetricInfo:
        # Stored rows are text, and groups JSON: Arrow would cut 0.9 to 0, and take "01" for 1.
        features = datasets.Features(dict.fromkeys(("predictions", "references", "groups"), datasets.Value("string")))
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation=_CITATION,
            inputs_description=_INPUTS.format(predictions=self.predictions_are) + self.usage,
            features=features,
        )

    def compute(self, *, predictions: Any = None, references: Any = None, groups: Any = None, **options: Any) -> Any:
        """Score these rows together with any that were added. Of several processes, only the first gets a result."""
        if unknown := options.keys() - set(self.group_options):
            raise TypeError(f"{self.name} has no option {listing(sorted(unknown))}.")
        predictions = self._outputs(predictions, **{name: options.pop(name) for name in _SCORES if name in options})
        given = any(values is not None for values in (predictions, references, groups))
        if given:
            groups = self.groups_for(references, options | {"groups": groups})
            check_same_order(predictions=predictions, references=references, groups=groups)
        options = {name: value for name, value in (self._bound | options).items() if name in _OPTIONS}
        if self.writer is None and self.num_process == 1:  # nothing is stored, so the slow trip to disk is needless
            if not given:
                raise InputError("There are no rows to score. Pass them here, or to add or add_batch first.")
            return self._score(predictions, references, groups, **options)
        if given:
            self.add_batch(predictions=predictions, references=references, groups=groups)
        return super().compute(**options)

    def _outputs(self, predictions: Any, prediction_scores: Any = None, scores: Any = None) -> Any:
        """What this metric reads of a classifier."""
        offered = (prediction_scores, scores) if self.reads_scores else ()
        return next((each for each in offered if each is not None), predictions)

    def add_batch(self, *, predictions: Any = None, references: Any = None, groups: Any = None, **scores: Any) -> None:
        """Store rows for `compute`."""
        predictions = self._outputs(predictions, **scores)
        check_same_order(predictions=predictions, references=references, groups=groups)
        super().add_batch(**self._text_rows(predictions, references, groups))

    def add(self, *, prediction: Any = None, reference: Any = None, group: Any = None, **plurals: Any) -> None:
        """Store one row for `compute`. Each argument also has a plural spelling, which `evaluate.combine` uses."""
        scores = {name: plurals.pop(name) for name in _SCORES if name in plurals}
        row = {"predictions": prediction, "references": reference, "groups": group} | plurals
        row["predictions"] = self._outputs(row["predictions"], **scores)
        if getattr(row["groups"], "ndim", 0):  # a row of a 2-D array or a data frame
            row["groups"] = dict(row["groups"]) if hasattr(row["groups"], "keys") else tuple(row["groups"].tolist())
        stored = self._text_rows(**{name: [value] for name, value in row.items()})
        super().add(**{name: values[0] for name, values in stored.items()})

    def _compute(self, *, predictions: list[str], references: list[str], groups: list[str], **options: Any) -> Any:
        decoded = {text: json.loads(text) for text in set(groups)}
        return self._score(predictions, references, [decoded[text] for text in groups], **options)

    def _score(
        self,
        predictions: Any,
        references: Any,
        groups: Any,
        *,
        aggregation: str = "sum",
        group_weights: Mapping[Any, float] | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        scores = score_groups(predictions, references, groups, marks=True, **options)
        result = self._summarise(scores, aggregation=aggregation, group_weights=group_weights)
        self._warn(prediction_caveats(scores))
        return result

    def _text_rows(self, predictions: Any, references: Any, groups: Any) -> dict[str, list[str]]:
        return _stored(predictions, references, groups)

    @staticmethod
    def _warn(caveats: Iterable[str]) -> None:
        for caveat in caveats:
            warn(caveat)


def _stored(predictions: Any, references: Any, groups: Any) -> dict[str, list[str]]:
    """Checked rows as text, which `_compute` reads back."""
    attributes = split_attributes(groups)
    read_groups(attributes)
    columns = [
        [[value_name(name) for name in _items(row)] for row in values]
        if holds_memberships(values)
        else read_column(values, title).to_list()
        for title, values in attributes.items()
    ]
    stored = {
        "predictions": read_column(predictions, "predictions", classes=True).to_list(),
        "references": read_column(references, "references", classes=True).to_list(),
        "groups": [json.dumps(dict(zip(attributes, row, strict=True))) for row in zip(*columns, strict=True)],
    }
    if len({len(values) for values in stored.values()}) > 1:
        counts = ", ".join(f"{len(values)} {name}" for name, values in stored.items())
        raise InputError(f"There are {counts}. Give one of each per row.")
    return stored


def _items(row: Any) -> list[Any]:
    return [name.item() if hasattr(name, "item") else name for name in row]
