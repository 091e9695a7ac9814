"""`hf_debias.compare`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from hf_debias.comparing.comparison import Comparison
from hf_debias.comparing.fitted import plan_methods, run_fitted_trials
from hf_debias.comparing.images import run_image_trials
from hf_debias.comparing.trials import PAPER_SEEDS, Trials
from hf_debias.data.images import find_image_column
from hf_debias.data.layout import Layout
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.errors import InputError, each_warning_once, listing, warn
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.fitting.planning import Plan
from hf_debias.fitting.settings import check_seed
from hf_debias.fixes import FIXES, split_name
from hf_debias.groups.evidence import Sources
from hf_debias.judging.candidates import BIASES_ONLY
from hf_debias.judging.statistics import FEWEST_ROWS
from hf_debias.tasks.evaluation import Evaluation
from hf_debias.tasks.label_sets import LabelSets, label_column_names
from hf_debias.tasks.task import Task
from hf_debias.terminal import show_result

EVALUATION_SHARE = 0.25


@takes_precision
def compare(
    data: Any,
    prompts: str | os.PathLike[str] | Mapping[str, Any],
    *,
    eval_data: Any = None,
    validation_data: Any = None,
    methods: str | Sequence[str] | None = None,
    seeds: int | Sequence[int] = PAPER_SEEDS,
    encoder: Any = None,
    backend: str = DEFAULT_BACKEND,
    precision: str | None = None,
    text_column: str | Sequence[str] | None = None,
    label_column: str | Sequence[str] = "label",
    prefix: str | None = None,
    max_length: int | None = None,
    backbone: str | os.PathLike[str] | None = None,
    sentence_encoder: str | os.PathLike[str] | None = None,
    image_column: str | None = None,
    encoding: str | None = None,
    verbose: bool = True,
) -> Comparison:
    """Encode the data once, and try many remedies for its shortcut.

    Labelled rows go to the methods of `fit`, and images also to those of `zero_shot`. The other arguments are theirs.

    Args:
        data: Training texts or images: a `Dataset`, a `DataFrame`, a path or a Hub dataset id.
        prompts: A TOML prompts file, or the same structure as a dict.
        eval_data: The rows to score on. Without them, a quarter of the texts are held out, or all the images are
            scored by cross-validation. Rows that lack a confounder's value are scored on inferred groups.
        validation_data: Rows for the methods that tune or fit on validation groups.
        methods: Their names; by default, all that the data allows. A method of `fit` may add its assignment, as in
            "group-dro:refined". "biases-only" is always shown beside them.
        seeds: Each method runs once per seed.
        verbose: Whether to show progress and the table. Warnings are issued either way.

    Raises:
        InputError: If the data, the prompts or a setting is wrong. Nothing has been encoded by then.
    """
    sources = Sources.of(prompts)
    seeds = list(dict.fromkeys(map(check_seed, [seeds] if isinstance(seeds, int) else seeds)))
    if not seeds:
        raise InputError("There are no seeds. Give at least one.")
    names = [methods] if isinstance(methods, str) else list(methods or ())
    label_columns = label_column_names(label_column)
    layout = Layout.of(text_column, image_column, label_columns[0], encoding)
    table = layout.read(data)
    layout = layout.settled(table)
    if layout.images:
        _refuse({"prefix": prefix, "max-length": max_length}, f"{table.name} holds images")
    else:
        _refuse({"backbone": backbone, "sentence-encoder": sentence_encoder}, f"{table.name} holds no images")
    fitted_names = [name for name in names if not layout.images or _is_fitted(name)]
    zero_shot_names = [name for name in names if name not in fitted_names]
    builds_from_words = layout.images and bool(zero_shot_names or (not names and sources.prompts.labels))
    if builds_from_words and table.find(layout.label_column) and LabelSets.find(table, label_columns):
        if zero_shot_names:
            raise InputError(f"{listing(zero_shot_names)} needs one label per image. Choose methods of fit.")
        builds_from_words = False

    fitting = None
    if fitted_names or not names:
        try:
            task = partial(Task.read, table, sources, layout, validation_data, eval_data, label_columns=label_columns)
            fitting = _plan_fitted(task, sources, fitted_names, has_evaluation=eval_data is not None)
        except InputError as error:
            if names or not builds_from_words:
                raise
            if table.find(layout.label_column) and sources.prompts.confounders:
                warn(f"Leaving out the methods that learn from labels: {error}")
    found = []
    if builds_from_words:
        is_usual = layout.image_column == find_image_column(table)  # then the other table may use another such name
        found.append(
            run_image_trials(
                # The same rows as for the other methods, which have lost their copies.
                fitting[1].examples.table if fitting else data if eval_data is None else eval_data,
                sources.prompts,
                unlabeled=None if eval_data is None else data,
                methods=zero_shot_names or None,
                seeds=seeds,
                backbone=os.fspath(backbone) if backbone else None,
                sentence_encoder=os.fspath(sentence_encoder) if sentence_encoder else None,
                backend=backend,
                label_column=layout.label_column,
                image_column=image_column or (None if eval_data is not None and is_usual else layout.image_column),
                encoding=encoding,
                with_groups=fitting is None,
                verbose=verbose,
            )
        )
    encoders = EncoderChoice(encoder, backbone, backend, prefix, max_length)
    decisions = [[*found, each] for each in _run_fitted(*fitting, encoders, seeds, verbose)] if fitting else [found]
    listed = not names or BIASES_ONLY in names
    comparisons = [Comparison._of(_joined(each), seeds, lists_biases_only=listed) for each in decisions]
    sets = fitting[1].task.label_sets if fitting else None
    comparison = Comparison._of_labels(dict(zip(sets.names, comparisons, strict=True))) if sets else comparisons[0]
    if verbose:
        show_result(comparison, is_returned=True)
    return comparison


def _is_fitted(name: str) -> bool:
    return split_name(name)[0] in FIXES


def _plan_fitted(
    read: Callable[[], Task], sources: Sources, names: Sequence[str], *, has_evaluation: bool
) -> tuple[dict[str, Plan], Evaluation]:
    if not sources.prompts.confounders:
        raise InputError(f"There is no confounder in {sources.prompts.source}. Add a [confounders.NAME] table.")
    task = read()
    if has_evaluation:
        if (evaluation := Evaluation.of(task)) is None:
            raise InputError("No evaluation row is left to compare on. Give other rows, or leave out --eval.")
    elif task.train.layout.images:  # the zero-shot methods can be scored on all of them
        if task.train.labels.bincount().min() < FEWEST_ROWS:
            raise InputError(f"Each label needs {FEWEST_ROWS} images in {task.train.table.name}. Add some.")
        evaluation = Evaluation(task, task.train)
    else:
        task = task.holding_out(EVALUATION_SHARE)
        assert task.evaluation is not None
        evaluation = Evaluation(task, task.evaluation)
    return plan_methods(evaluation.task, names), evaluation


def _run_fitted(
    plans: dict[str, Plan], evaluation: Evaluation, encoders: EncoderChoice, seeds: Sequence[int], verbose: bool
) -> list[Trials]:
    """Each method gets the encoder that `fit` would give it, which for pairs is one of two."""
    examples, found = evaluation.task.train, []
    sides = {
        cloze: {name: plan for name, plan in plans.items() if plan.reads_cloze == cloze} for cloze in (False, True)
    }
    if all(sides.values()) and encoders.encoder is None:
        warn(f"As in fit, {listing(sides[False])} use a sentence encoder, and the others a masked language model.")
    with each_warning_once():
        for cloze, own in sides.items():
            if own:
                evidence = [*evaluation.to_infer, *(each for plan in own.values() for each in plan.evidence)]
                train = replace(encoders, cloze=cloze).encode(examples, evidence, progress=verbose)
                found.append(run_fitted_trials(own, train, evaluation, seeds, verbose=verbose))
    return [_joined(each) for each in zip(*found, strict=True)]


def _joined(found: Sequence[Trials]) -> Trials:
    """All trials of the same rows, with the last one's groups, and the first views that show a change."""
    views = max(found, key=lambda each: len(each.embeddings)).embeddings
    return replace(found[-1], trials=[trial for each in found for trial in each.trials], embeddings=views)


def _refuse(options: Mapping[str, Any], reason: str) -> None:
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        raise InputError(f"{reason}, so there is no use for {listing(given)}. Leave that out.")
