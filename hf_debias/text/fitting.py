"""`hf_debias.fit`: from a table and a prompts file to a model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from hf_debias.auditing.console import side_by_side
from hf_debias.auditing.report import AuditReport
from hf_debias.data.prompts import read_prompts
from hf_debias.encoders.text import TextEncoder
from hf_debias.models.modeling_prift import PriftForSequenceClassification
from hf_debias.terminal import console
from hf_debias.text.assignment import assign, read_known
from hf_debias.text.diagnostics import describe, warn_of_doubts
from hf_debias.text.evaluation import Evaluation
from hf_debias.text.examples import read_evaluation, read_training, text_column_names
from hf_debias.text.methods import Problem, solve
from hf_debias.text.settings import DEFAULT_ENCODER, DEFAULT_METHOD, Settings, check_settings


def fit(
    train: Any,
    prompts: str | os.PathLike[str] | Mapping[str, Any],
    *,
    eval_data: Any = None,
    method: str = DEFAULT_METHOD,
    assignment: str | None = None,
    encoder: str | os.PathLike[str] = DEFAULT_ENCODER,
    text_column: str | Sequence[str] = "text",
    label_column: str = "label",
    strength: float | Mapping[str, float] = 1.0,
    prefix: str | None = None,
    max_length: int | None = None,
    dro: bool = True,
    prototype_init: bool = True,
    seed: int = 0,
    verbose: bool = True,
) -> PriftForSequenceClassification:
    """Fit a text classifier that does not lean on the shortcuts that `prompts` describes.

    Args:
        train: A `Dataset`, a `DataFrame`, a path or a Hub dataset id.
        prompts: A TOML prompts file, or the same structure as a dict.
        eval_data: Held-out rows on which to report accuracy per group, beside ERM's. They never shape the model.
        method: "prift-refined", "prift" (as published) or "erm" (no debiasing).
        assignment: How rows get their confounder value. "refined" and "prototype" never read the confounder's column;
            "probe" needs part of it and "oracle" all. The default is "prototype" for "prift", else "refined".
        encoder: A transformers or sentence-transformers encoder: its Hub id or folder.
        text_column: The column with the texts, or two columns for sentence pairs.
        label_column: The column with the labels.
        strength: The projection's λ, for all confounders or by name. 0 turns it off.
        prefix: What goes before each text, in place of the encoder's own prefix.
        max_length: Tokens read per text. The default is 256, or the encoder's limit if that is lower.
        dro: With "prift", False trains on the plain mean loss.
        prototype_init: With "prift", False starts the head at random.
        seed: For the cross-validation folds and the order of batches.
        verbose: Whether to show progress, the inferred groups and the evaluation. Warnings are issued either way.

    Returns:
        The model, with its tokenizer. `model.config.fit_settings` records the settings and any evaluation.

    Raises:
        InputError: If the data, the prompts or a setting is wrong. Nothing has been encoded by then.
    """
    checked = read_prompts(prompts)
    settings = check_settings(
        checked,
        method=method,
        assignment=assignment,
        strength=strength,
        dro=dro,
        prototype_init=prototype_init,
        seed=seed,
    )
    text_columns = text_column_names(text_column)
    examples = read_training(train, checked, text_columns, label_column)
    confounders = [] if method == "erm" else checked.confounders
    known = [read_known(confounder, settings.assignment, examples) for confounder in confounders]
    evaluation = None
    if eval_data is not None:
        evaluation = Evaluation.of(
            read_evaluation(eval_data, examples.label_names, text_columns, label_column), checked
        )
    text_encoder = TextEncoder.load(os.fspath(encoder), prefix=prefix, max_length=max_length)

    embeddings = text_encoder.encode(examples.rows, "Encoding" if verbose else None)
    assignments = [assign(entry, embeddings, examples.labels, text_encoder, seed) for entry in known]
    for assigned in assignments:
        if verbose:
            console().print(describe(examples, embeddings, assigned))
        warn_of_doubts(examples, assigned)
    problem = Problem(text_encoder, checked, text_columns, examples, embeddings, assignments)
    model = solve(problem, settings, progress=verbose)

    if evaluation is not None:
        reports = _evaluate(model, problem, settings, evaluation, verbose)
        model.config.fit_settings["evaluation"] = {name: _figures(report) for name, report in reports.items()}
        if verbose:
            console().print("Accuracy on the evaluation rows, with 95% intervals", side_by_side(reports), "", sep="\n")
    return model


@torch.no_grad()
def _evaluate(
    model: PriftForSequenceClassification, problem: Problem, settings: Settings, evaluation: Evaluation, verbose: bool
) -> dict[str, AuditReport]:
    embeddings = problem.encoder.encode(evaluation.examples.rows, "Encoding evaluation rows" if verbose else None)
    models = {settings.method: model}
    if settings.method != "erm":
        models = {"erm": solve(problem, replace(settings, method="erm"), progress=verbose), **models}
    return {name: evaluation.report(each.classify(embeddings.to(each.device)).logits) for name, each in models.items()}


def _figures(report: AuditReport) -> dict[str, Any]:
    figures = report.to_dict()
    return {
        key: figures[key] for key in ("attribute", "count", "accuracy", "worst_group_accuracy", "intervals", "groups")
    }
