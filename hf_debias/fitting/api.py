"""`hf_debias.fit`: from labelled texts or images, and what is known of their shortcut, to a model."""

import os
from collections.abc import Sequence
from typing import Any

from hf_debias.data.layout import Layout
from hf_debias.editing.families import editors_for
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.errors import InputError
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.fitting.fit import Fit
from hf_debias.fitting.invariances import Pairing
from hf_debias.fitting.outcome import finish
from hf_debias.fitting.planning import Plan
from hf_debias.fitting.settings import Strength, check_settings
from hf_debias.fitting.several_labels import check_several
from hf_debias.fitting.tuning import check_fine_tuning
from hf_debias.fixes import DEFAULT_FIX, fix_named
from hf_debias.groups.contact_sheet import check_contact_sheet
from hf_debias.groups.diagnostics import report_groups
from hf_debias.groups.evidence import PromptsSource, Sources
from hf_debias.groups.inference import infer_groups
from hf_debias.groups.interview import Ask
from hf_debias.models.modeling_debiased import DebiasedClassifier
from hf_debias.tasks.evaluation import Evaluation
from hf_debias.tasks.label_sets import label_column_names
from hf_debias.tasks.task import Task


@takes_precision
def fit(
    train: Any,
    prompts: PromptsSource | None = None,
    *,
    group_column: str | Sequence[str] | None = None,
    ask: Ask | None = None,
    ask_count: int | None = None,
    answers: str | os.PathLike[str] | None = None,
    eval_data: Any = None,
    validation_data: Any = None,
    method: str = DEFAULT_FIX,
    assignment: str | None = None,
    encoder: Any = None,
    backbone: str | os.PathLike[str] | None = None,
    backend: str = DEFAULT_BACKEND,
    precision: str | None = None,
    text_column: str | Sequence[str] = "text",
    image_column: str | None = None,
    label_column: str | Sequence[str] = "label",
    encoding: str | None = None,
    strength: Strength = None,
    prefix: str | None = None,
    max_length: int | None = None,
    dro: bool = True,
    prototype_init: bool = True,
    fine_tune: bool = False,
    layers: int | str | None = None,
    objective: str | None = None,
    epochs: float | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    contact_sheet: str | os.PathLike[str] | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> DebiasedClassifier:
    """Fit a classifier of texts or images that does not lean on a shortcut.

    Say what you know of the shortcut through `prompts`, a `group_column` or answers. These add up. The prompts may
    also list invariances: terms or edits that must not change the scores.

    Args:
        train: A `Dataset`, a `DataFrame`, a file, a folder of images or a Hub dataset id.
        prompts: A TOML prompts file, or the same structure as a dict.
        group_column: A column with the confounder's true values, or several. Cells may be empty, and it may be in
            `eval_data` or `validation_data` alone.
        ask: A function `f(example, confounder, values)` that returns one of the values, or None to skip. It gets a
            text, a tuple for a pair, or a PIL image. Without it, questions go to the terminal, or else to `answers`.
        ask_count: The most questions, those in `answers` included. With `ask`, 64 by default.
        answers: The table file in which answers are kept, and from which a later run starts.
        eval_data: Held-out rows on which to report accuracy per group, beside a plain classifier's. They never shape
            the model. Any that are also training rows are left out.
        validation_data: Rows on which "jtt", "afr", "ccr" and "group-dro" are tuned, and "dfr" is fitted. Without
            them, these methods hold out a fifth of `train`.
        method: "offsets", "prift-refined", "prift" (as published), "erm" (no debiasing), or a baseline such as
            "xrm" or "dfr". It may carry its assignment, as in "prift:oracle". "offsets" gives way to a plain head
            where the rows show no shortcut.
        assignment: How rows get their confounder value. "combined" weighs what you offer, "refined" and "prototype"
            read only the prompts, and "probe" and "oracle" read part or all of the column of the confounder's name.
        encoder: A Hub id, a folder or a loaded model. By default e5-base-v2 for texts, roberta-base for pairs, and
            `backbone` for images.
        backbone: The CLIP-like model that reads the prompts for images, as in `zero_shot`.
        backend: What runs the encoder: "torch", or "openvino", which is faster on a CPU and nearly exact.
        precision: "auto" (the quickest on this machine), "float32" (exact) or "bfloat16".
        text_column: The column with the texts, or two columns for sentence pairs.
        image_column: The column with the images or their paths. It is found by itself in a table without texts.
        label_column: The column with the labels. For several per row, it holds lists, or is several columns of 0 or 1.
        encoding: The text encoding of the tables, in place of a guess.
        strength: The projection's λ, for all confounders or by name: 0 is off, 1 is full. If it is not given, the
            head of "offsets" reads the embedding before the projection.
        prefix: What goes before each text, in place of the encoder's own prefix.
        max_length: Tokens read per text. The default is 256, or the encoder's limit if that is lower.
        dro: With "prift", False trains on the plain mean loss.
        prototype_init: With "prift", False starts the head at random.
        fine_tune: Train the encoder too, and keep that if it does clearly better than the frozen one on held-out rows.
        layers: How many of the encoder's top layers are trained, or "all". By default two thirds.
        objective: The encoder's loss in fine-tuning: "logit_adjusted", "group_dro", "reweight" or "erm". By default
            the method's own.
        epochs: The most passes over the data in fine-tuning; 1 by default, and up to 3 for a small set.
        learning_rate: The peak rate in fine-tuning; 1e-4 by default, and 5e-5 for all layers.
        batch_size: Rows per step in fine-tuning; 16 by default.
        checkpoints: A folder in which fine-tuning keeps its state, and from which the same call resumes.
        contact_sheet: A PNG file to write typical images of each value to. By default a temporary one.
        seed: For the cross-validation folds, the questions and the order of batches.
        verbose: Whether to show progress, the groups, the evaluation and the verdict. Warnings are issued either way.

    Returns:
        The model, with its tokenizer or image processor. `model.config.fit_settings` records the settings, the
        verdict and any evaluation, and `Report.of(model)` gives the report.

    Raises:
        InputError: If the data, the prompts or a setting is wrong. Nothing has been encoded by then.
    """
    sources = Sources.of(prompts, group_column, ask, ask_count, answers, encoding)
    settings = check_settings(
        sources,
        method=method,
        assignment=assignment,
        strength=strength,
        dro=dro,
        prototype_init=prototype_init,
        seed=seed,
    )
    pace = {"epochs": epochs, "learning_rate": learning_rate, "batch_size": batch_size}
    tuning = check_fine_tuning(fine_tune, settings.name, checkpoints, layers=layers, objective=objective, **pace)
    if validation_data is not None and not fix_named(settings.name).validation:
        raise InputError(f"{settings.name} has no use for --validation. To see accuracy on those rows, use --eval.")
    label_columns = label_column_names(label_column)
    layout = Layout.of(text_column, image_column, label_columns[0], encoding)
    task = Task.read(train, sources, layout, validation_data, eval_data, label_columns=label_columns)
    plan = Plan.of(task, settings)
    check_several(plan, fine_tune=tuning is not None)
    editors = editors_for(sources.prompts, images=task.train.layout.images)
    pairing = Pairing(editors, task.train.inputs, settings.seed) if editors else None
    evaluation = Evaluation.of(task)
    sheet = check_contact_sheet(contact_sheet if task.train.layout.images else None)
    encoders = EncoderChoice(encoder, backbone, backend, prefix, max_length, cloze=plan.reads_cloze)
    encoders.warn_if_classifier(task.train)

    encoded = encoders.encode(
        task.train, [*plan.evidence, *(evaluation.to_infer if evaluation else ())], progress=verbose
    )
    groups = infer_groups(plan.evidence, encoded, sources, settings.seed)
    parts = [plan.deciding(decision, encoded, groups) for decision in range(task.decisions)]
    shown: dict[str, Any] = {"contact_sheet": sheet, "decisions": [rows.examples for _, rows, _ in parts]}
    report_groups(encoded.examples, plan.in_use(groups), encoded.embeddings, verbose=verbose, **shown)
    held_out = evaluation.held_out(encoded, progress=verbose) if evaluation else None
    return finish([Fit.of(*each, progress=verbose) for each in parts], tuning, pairing, held_out, verbose=verbose)
