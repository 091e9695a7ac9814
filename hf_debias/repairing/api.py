"""`hf_debias.repair`: from a classifier that leans on a shortcut to the same classifier without it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.errors import warn
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.fitting.settings import check_seed
from hf_debias.fixes import DEFAULT_FIX
from hf_debias.groups.contact_sheet import check_contact_sheet
from hf_debias.groups.diagnostics import report_groups
from hf_debias.groups.evidence import PromptsSource, Sources
from hf_debias.groups.interview import Ask
from hf_debias.hub.evaluations import record_evaluation
from hf_debias.repairing.outcome import Repair
from hf_debias.repairing.planning import fix_for_repair, plan_repair
from hf_debias.repairing.record import record_repair
from hf_debias.repairing.rows import EvaluationRows, LayerInputs, find_groups
from hf_debias.repairing.saving import make_whole
from hf_debias.repairing.targets import check_threshold
from hf_debias.reporting.facts import GroupFacts
from hf_debias.reporting.report import Report
from hf_debias.reporting.verdict import OTHER_ROWS
from hf_debias.terminal import console


@takes_precision
def repair(
    model: Any,
    train: Any,
    prompts: PromptsSource | None = None,
    *,
    group_column: str | Sequence[str] | None = None,
    ask: Ask | None = None,
    ask_count: int | None = None,
    answers: str | os.PathLike[str] | None = None,
    eval_data: Any = None,
    threshold: float | None = None,
    pos_label: Any = None,
    method: str = DEFAULT_FIX,
    text_column: str | Sequence[str] | None = None,
    image_column: str | None = None,
    label_column: str | Sequence[str] = "label",
    label_map: Mapping[Any, Any] | None = None,
    encoding: str | None = None,
    encoder: Any = None,
    backbone: str | os.PathLike[str] | None = None,
    backend: str = DEFAULT_BACKEND,
    precision: str | None = None,
    contact_sheet: str | os.PathLike[str] | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> Any:
    """Fit a classifier's last layer anew, held near its own weights, so that it does not lean on a shortcut.

    Say what you know of the shortcut through `prompts`, a `group_column` or answers, as for `fit`. Unless the model
    leans on it, and a new layer clearly does better than moving its biases, the weights stay, with a warning.

    Args:
        model: A text or image classifier: a Hub id, a folder, a pipeline or a loaded model, which is left alone.
        train: Labelled rows that the model was not trained on: a `Dataset`, a `DataFrame`, a path or a Hub dataset id.
        prompts: A TOML prompts file, or the same structure as a dict.
        group_column: A column with the confounder's true values, or several. Cells may be empty.
        ask: A function `f(example, confounder, values)` that returns one of the values, or None to skip.
        ask_count: The most questions, those in `answers` included.
        answers: The table file in which answers are kept, and from which a later run starts.
        eval_data: Held-out rows on which to report each group's errors, before and after. They never shape the model.
        threshold: For a binary or multi-label model, the score at which you act; 0.5 by default. The repaired model
            has the same overall recall there.
        pos_label: For a model that picks one of two classes, the one that is flagged. By default its second output.
        method: How the new layer is fitted: a method of `fit` that needs neither validation rows nor the prompts'
            embeddings, such as "leace". Only the default holds it near the old one.
        text_column: The column with the texts ("text"), or two columns for sentence pairs.
        image_column: The column with the images or their paths.
        label_column: The column with the labels. For a multi-label model, it may hold lists, or be several columns.
        label_map: From the model's label names to the data's.
        encoding: The text encoding of the tables, in place of a guess.
        encoder: The model that infers the groups, as in `fit`. It is no part of the result.
        backbone: The CLIP-like model that reads the prompts for images.
        backend: What runs the `encoder`: "torch" or "openvino".
        precision: "auto" (the quickest on this machine), "float32" (exact) or "bfloat16".
        contact_sheet: A PNG file to write typical images of each value to. By default a temporary one.
        seed: For the cross-validation folds and the questions.
        verbose: Whether to show progress, the groups, the evaluation and the verdict. Warnings are issued either way.

    Returns:
        A model of the same class, with any adapter merged. Its `save_pretrained` and `push_to_hub` include the
        tokenizer or image processor, and a card. `Report.of(model)` says what was done, and what it gained.

    Raises:
        InputError: If the model cannot be repaired, or the data or the prompts are wrong. That shows before long work.
    """
    fix, seed, threshold = fix_for_repair(method), check_seed(seed), check_threshold(threshold)
    sources = Sources.of(prompts, group_column, ask, ask_count, answers, encoding)
    sources.require_confounder()
    plan = plan_repair(
        model,
        train,
        eval_data,
        sources,
        text_column=text_column,
        image_column=image_column,
        label_columns=[label_column] if isinstance(label_column, str) else list(label_column),
        label_map=label_map or {},
        threshold=threshold,
        pos_label=pos_label,
        encoding=encoding,
    )
    sheet = check_contact_sheet(contact_sheet if plan.task.train.layout.images else None)

    encoded, groups = find_groups(plan, EncoderChoice(encoder, backbone, backend), seed, progress=verbose)
    examples = encoded.examples if encoded else plan.task.train
    embeddings = encoded.embeddings if encoded else None
    report_groups(examples, groups.memberships, embeddings, verbose=verbose, contact_sheet=sheet)
    rows = LayerInputs.of(plan.layer, examples, "Running the model" if verbose else None)
    groups = groups.subset(rows.kept)
    held_out = EvaluationRows.of(plan, encoded, progress=verbose)

    outcomes, audits = Repair.run(plan, fix, rows, groups, seed, progress=verbose).outcomes(held_out)
    facts = [GroupFacts.of(rows.examples, each) for each in groups.memberships]
    report = Report(
        fix.name, "the model as it was", len(rows.examples), plan.task.left_out, facts, outcomes, plan.layer.path
    )
    _warn(report, plan.layer.classifier.name, rows.examples.table.name)
    repaired = make_whole(plan.layer.classifier)
    record_repair(plan.layer, rows.examples, groups, sources.prompts, report, seed)
    if audits:
        record_evaluation(repaired, audits)
    if verbose:
        console().print(report)
    return repaired


def _warn(report: Report, model: str, table: str) -> None:
    if report.memorised:
        warn(
            f"The rows of {table} look memorised: {model} is right on nearly all of them, even where they break the "
            f"pattern. If it was trained on them, they hide its mistakes and the repair will be weaker. {OTHER_ROWS}"
        )
    if not report.changed:
        warn(f"No change won: the rows show no shortcut that a new last layer removes, so {model} keeps its weights.")
