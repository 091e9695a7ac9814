"""`hf_debias.repair`: from a classifier that leans on a shortcut to the same classifier without it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from hf_debias.data.outputs import check_writable_folder
from hf_debias.data.paths import user_path
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.errors import warn
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.fitting.settings import check_seed
from hf_debias.fixes import DEFAULT_FIX
from hf_debias.groups.contact_sheet import check_contact_sheet
from hf_debias.groups.evidence import PromptsSource, Sources
from hf_debias.groups.interview import Ask
from hf_debias.hub.evaluations import record_evaluation
from hf_debias.repairing.planning import Request, check_depth, fix_for_repair, plan_repair
from hf_debias.repairing.record import record_repair
from hf_debias.repairing.saving import make_whole
from hf_debias.repairing.student import Workshop
from hf_debias.repairing.targets import check_threshold
from hf_debias.repairing.workflow import Settings, run_repair
from hf_debias.reporting.report import Report
from hf_debias.reporting.verdict import OTHER_ROWS
from hf_debias.terminal import show_result


@takes_precision
def repair(
    model: Any,
    train: Any = None,
    prompts: PromptsSource | None = None,
    *,
    depth: str = "auto",
    unlabeled: Any = None,
    mistakes: Any = None,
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
    checkpoints: str | os.PathLike[str] | None = None,
    contact_sheet: str | os.PathLike[str] | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> Any:
    """Remove a shortcut from a classifier, and leave all else as it was.

    Describe a confounder through `prompts`, a `group_column` or answers, as for `fit`. Or list in `prompts` the terms
    that must not matter, which needs no rows. Or report `mistakes`. Unless the model leans on the shortcut, and a fix
    clearly helps on what it was not trained on, the weights stay, with a warning.

    Args:
        model: A text or image classifier: a Hub id, a folder, a pipeline or a loaded model, which is left alone.
        train: A `Dataset`, a `DataFrame`, a path or a Hub dataset id. A confounder needs labelled rows, which may be
            those that the model was trained on. For invariances they may be unlabelled or left out. With no other
            evidence, they are taken as `mistakes`.
        prompts: A TOML prompts file, or the same structure as a dict.
        depth: How much may change: the "last" layer, or all of them ("deep"). "auto" tries the cheap fix first, and
            goes deeper where that leaves a gap.
        unlabeled: Further rows, whose labels are not read.
        mistakes: A few labelled rows that the model gets wrong. The words that cause that become an invariance.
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
        encoder: The model that infers the groups and teaches a deep repair, as in `fit`. It is no part of the result.
        backbone: The CLIP-like model that reads the prompts for images.
        backend: What runs the `encoder`: "torch" or "openvino".
        precision: "auto" (the quickest on this machine), "float32" (exact) or "bfloat16".
        checkpoints: A folder in which a deep repair keeps its state, and from which the same call resumes.
        contact_sheet: A PNG file to write typical images of each value to. By default a temporary one.
        seed: For the cross-validation folds, the questions, the edits and the order of batches.
        verbose: Whether to show progress, the groups, the evaluation and the verdict. Warnings are issued either way.

    Returns:
        A model of the same class, with any adapter merged. Its `save_pretrained` and `push_to_hub` include the
        tokenizer or image processor, and a card. `Report.of(model)` says what was done, and what it gained.

    Raises:
        InputError: If the model cannot be repaired, or the data or the prompts are wrong. That shows before long work.
    """
    fix, seed, depth = fix_for_repair(method), check_seed(seed), check_depth(depth)
    sources = Sources.of(prompts, group_column, ask, ask_count, answers, encoding)
    folder = None if checkpoints is None else user_path(checkpoints)
    if folder is not None:
        check_writable_folder(folder)
    request = Request(
        model,
        train,
        unlabeled,
        mistakes,
        eval_data,
        text_column=text_column,
        image_column=image_column,
        label_columns=[label_column] if isinstance(label_column, str) else list(label_column),
        label_map=label_map or {},
        threshold=check_threshold(threshold),
        pos_label=pos_label,
        encoding=encoding,
    )
    plan = plan_repair(request, sources)
    sheet = check_contact_sheet(contact_sheet if plan.layout.images else None)
    encoders, workshop = EncoderChoice(encoder, backbone, backend), Workshop(seed, folder, verbose)
    result = run_repair(plan, Settings(fix, depth, encoders, sheet, workshop))

    _warn(result.report, plan.layer.classifier.name, plan.task.train.table.name if plan.task else "")
    repaired = make_whole(result.layer.classifier)
    record_repair(result, seed)
    if result.audits:
        record_evaluation(repaired, result.audits)
    if verbose:
        show_result(result.report)
    return repaired


def _warn(report: Report, model: str, table: str) -> None:
    if report.memorised and not report.is_deep:
        warn(
            f"The rows of {table} look memorised: {model} is right on nearly all of them, even where they break the "
            f"pattern. If it was trained on them, they hide its mistakes and the repair will be weaker. {OTHER_ROWS}"
        )
    if not report.changed:
        warn(f"No fix was applied: nothing shows a shortcut that a repair removes, so {model} keeps its weights.")
