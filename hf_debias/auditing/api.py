"""`hf_debias.audit`."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from hf_debias.auditing.inputs import Inputs, Output, Source, Target, as_list
from hf_debias.auditing.measuring import AuditOptions, measure
from hf_debias.auditing.reading import AuditRequest, from_arrays, from_table
from hf_debias.auditing.report import AuditReport
from hf_debias.auditing.targets import Thresholds
from hf_debias.encoders.settings import takes_precision
from hf_debias.errors import InputError, warn
from hf_debias.scoring.columns import read_column
from hf_debias.scoring.grouping import read_groups


@takes_precision
def audit(
    data: Any = None,
    *,
    predictions: Any = None,
    references: Any = None,
    groups: Any = None,
    scores: Any = None,
    texts: Any = None,
    group_column: str | Sequence[str] | None = None,
    label_column: str | Sequence[str] = "label",
    prediction_column: str | Sequence[str] | None = None,
    score_column: str | Sequence[str] | None = None,
    threshold: float | Sequence[float] | Mapping[Any, float] | None = None,
    model: Any = None,
    text_column: str | Sequence[str] | None = None,
    image_column: str | None = None,
    label_map: Mapping[Any, Any] | None = None,
    pos_label: Any = None,
    by_label: bool = True,
    overlapping: bool = False,
    blank_groups: str | None = None,
    prompts: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    ask: Callable[[Any, str, list[str]], Any] | None = None,
    ask_count: int | None = None,
    answers: str | os.PathLike[str] | None = None,
    encoder: Any = None,
    min_group_size: int = 1,
    group_names: Iterable[Any] | None = None,
    group_weights: Mapping[Any, float] | None = None,
    encoding: str | None = None,
    precision: str | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> AuditReport:
    """Find the group that a classifier fails, and how sure that finding is.

    Pass either arrays or a table:

        audit(predictions=p, references=y, groups=g)
        audit(scores=s, references=y, groups=g, threshold=0.8)
        audit("predictions.csv", group_column="style")
        audit("test.csv", group_column="style", model="owner/name")
        audit("predictions.csv", prompts="prompts.toml", ask=f, ask_count=100)

    Given two classifiers, the report is about the second, and its `comparison` holds the first as the baseline. Given
    several labels, it is about the worst, and its `labels` hold the report on each.

    Args:
        data: A path, a Hub dataset id, a `Dataset` or a `DataFrame`. Of several splits, "test" is taken.
        predictions: Each row's predicted label, or a dict from two classifiers' names to theirs.
        references: Each row's true label. Several are a matrix, a dict, a data frame or a list per row, and the
            predictions or scores then come the same way.
        groups: Each row's group value, or its list of groups, or a dict or data frame of several attributes.
        scores: Each row's score for the positive class, or a dict of two classifiers'. With `data`, their column.
        texts: Each row's text, to show among the mistakes, and for `prompts` and `ask`.
        group_column: The column of `data` with the group values, or several.
        label_column: The column with the true labels, or one for each of several labels.
        prediction_column: The column with predictions, or two, or one per label. It defaults to "prediction".
        score_column: The column with scores, or two, or one per label.
        threshold: A row is flagged if its score reaches this. It defaults to 0.5 for probabilities, or to a model's
            own decision. A list, or a dict by name, has one per classifier, or per label of a single one.
        model: A text or image classifier to run, or two: a Hub id, a folder, a pipeline, a loaded model, or a
            function from a list of examples to a list of `{label: score}`.
        text_column: The column with the text ("text"), or two for pairs.
        image_column: The column with images or their paths ("image" or "file_name").
        label_map: From the classifier's label names to the data's.
        pos_label: The positive class of the scores and the two rate gaps. By default it is 1 or True for such binary
            labels; otherwise each class is measured against the rest, and the largest gap is reported.
        by_label: Whether a group is a label with a group value, or a group value alone.
        overlapping: Keep several attributes apart instead of crossing them. A 0/1 attribute is then one group.
        blank_groups: What an empty group cell means: "none" (in no such group), "drop" (leave the row out) or
            "unknown" (estimate from the other rows). Otherwise it is an error.
        prompts: A TOML prompts file, or the same as a dict, from which to infer the groups that no column gives. The
            figures are then estimates. With answers or a partly filled column, the intervals hold for the true groups.
        ask: As in `fit`: `ask(example, confounder, values)` returns a value, or None to skip. It gets random rows.
        ask_count: The most questions to ask, counting those that `answers` already holds.
        answers: The file that keeps the answers. If nobody can be asked, the questions go there.
        encoder: The model that embeds the rows and the prompts. It defaults to that of `fit`.
        min_group_size: Groups with fewer rows are listed, but stay outside the minimum and the gaps.
        group_names: Group values to list even if no row has them.
        group_weights: Shares by group value or by (label, value), such as the training set's, for `weighted_accuracy`.
        encoding: The text encoding of a table's file, if the guess is wrong.
        precision: "auto" (the quickest on this machine), "float32" (exact) or "bfloat16".
        seed: For the bootstrap, the questions and the sample of mistakes.
        verbose: Whether to show progress while a model runs. Warnings are issued either way.
    """
    if seed < 0:
        raise InputError(f"The seed is {seed}. Choose 0 or more.")
    if data is not None and score_column is None and all(isinstance(name, str) for name in as_list(scores)):
        scores, score_column = None, scores
    request = AuditRequest(
        options=AuditOptions(by_label, min_group_size, group_weights, seed),
        label_columns=as_list(label_column) or ["label"],
        group_columns=as_list(group_column),
        prediction_columns=as_list(prediction_column),
        score_columns=as_list(score_column),
        text_columns=as_list(text_column),
        image_column=image_column,
        models=as_list(model),
        threshold=_read_thresholds(threshold),
        label_map=label_map or {},
        pos_label=pos_label,
        overlapping=overlapping,
        blank_groups=blank_groups,
        group_names=group_names,
        encoding=encoding,
        prompts=prompts,
        ask=ask,
        ask_count=ask_count,
        answers=answers,
        encoder=encoder,
    )
    if data is None:
        inputs = from_arrays(request, predictions, scores, references, groups, texts)
    elif any(array is not None for array in (predictions, references, groups, scores, texts)):
        raise InputError("With a table, name its columns (group_column= at least) instead of passing arrays.")
    else:
        inputs = from_table(request, data)
    report = measure(inputs, request.options)
    for message in report.warnings:
        warn(message)
    return report


def _read_thresholds(given: Any) -> Thresholds:
    def number(value: Any) -> float:
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"The threshold is {value!r}. Give a number on the scale of the scores.")
        return float(value)

    if hasattr(given, "items"):
        return {name: number(value) for name, value in given.items()} or None
    return list(map(number, as_list(given.tolist() if hasattr(given, "tolist") else given))) or None


def quiet_audit(predictions: Any, references: Any, groups: Any) -> AuditReport:
    """An audit of checked values, for callers that show accuracies alone. Its warnings stay in the report."""
    labels, output = (
        read_column(references, "references"),
        Output("predictions", read_column(predictions, "predictions")),
    )
    inputs = Inputs(Source(None, range(len(labels))), read_groups(groups), [Target("references", labels, [output])])
    return measure(inputs, AuditOptions())
