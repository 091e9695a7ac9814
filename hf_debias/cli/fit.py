"""`hf-debias fit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_debias.cli.options import (
    EXAMPLES_HELP,
    AnswersFile,
    AskCount,
    Backbone,
    Backend,
    Encoder,
    Encoding,
    GroupColumns,
    ImageColumn,
    LabelColumns,
    MaxLength,
    OptionalPrompts,
    Overwrite,
    Precision,
    Prefix,
    TextColumns,
    Validation,
    answers_beside,
    beside,
    checkpoints_beside,
)
from hf_debias.data.outputs import check_model_folder
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.errors import InputError
from hf_debias.fitting.tuning import ALL_LAYERS, EPOCHS, FULL_LEARNING_RATE, TOP_LEARNING_RATE, FineTuning
from hf_debias.fixes import DEFAULT_FIX, FIXES
from hf_debias.processes import is_main_process
from hf_debias.terminal import console


@takes_precision
def fit(
    train: Annotated[str, Argument(metavar="TRAIN", help=EXAMPLES_HELP)],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model.")],
    prompts: OptionalPrompts = None,
    group_column: GroupColumns = None,
    ask: AskCount = None,
    answers: AnswersFile = None,
    eval_data: Annotated[
        str | None,
        Option(
            "--eval", metavar="DATA", help="Held-out rows: report each group's accuracy, beside a plain classifier's."
        ),
    ] = None,
    validation: Validation = None,
    method: Annotated[
        str, Option(metavar="NAME", help=f"How to remove the shortcut: {', '.join(FIXES)}.")
    ] = DEFAULT_FIX,
    assignment: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="How each row gets its group: combined (from all that you give), refined or prototype (from the "
            "prompts alone), probe or oracle (from a partly or fully filled column that is named like the confounder). "
            "The default depends on the method.",
        ),
    ] = None,
    encoder: Encoder = None,
    backbone: Backbone = None,
    backend: Backend = DEFAULT_BACKEND,
    precision: Precision = None,
    text_column: TextColumns = None,
    image_column: ImageColumn = None,
    label_column: LabelColumns = None,
    encoding: Encoding = None,
    strength: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]X",
            help="Project the shortcut out of the embeddings, from 0 (off) to 1 (fully). NAME picks one confounder.",
        ),
    ] = None,
    prefix: Prefix = None,
    max_length: MaxLength = None,
    no_dro: Annotated[bool, Option("--no-dro", help="Ablate prift: train on the plain mean loss.")] = False,
    no_prototype_init: Annotated[
        bool, Option("--no-prototype-init", help="Ablate prift: start the head at random.")
    ] = False,
    fine_tune: Annotated[bool, Option("--fine-tune", help="Train the encoder too: slower, and often better.")] = False,
    layers: Annotated[
        str | None,
        Option(metavar="N", help=f"How many top layers to train, or {ALL_LAYERS} (default: two thirds)."),
    ] = None,
    objective: Annotated[
        str | None,
        Option(metavar="NAME", help="The loss: logit_adjusted, group_dro, reweight or erm (default: the method's)."),
    ] = None,
    epochs: Annotated[
        float | None,
        Option(metavar="X", help=f"The most passes over the data (default: {EPOCHS}, more for a small set)."),
    ] = None,
    learning_rate: Annotated[
        float | None,
        Option(
            metavar="X",
            help=f"The learning rate (default: {TOP_LEARNING_RATE:g}, or {FULL_LEARNING_RATE:g} for all layers).",
        ),
    ] = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help=f"Rows per step (default: {FineTuning.batch_size}).")
    ] = None,
    checkpoints: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Where --fine-tune keeps its state, to resume from (default: next to --out).",
        ),
    ] = None,
    contact_sheet: Annotated[
        Path | None, Option(metavar="FILE", help="A PNG of typical images; by default next to --out.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Random seed for the folds and the order of batches.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a new text or image classifier that does not rely on the shortcut.

    Name the shortcut with --prompts or --group-column. Only a linear head is trained, on a frozen encoder, unless you
    add --fine-tune.
    """
    check_model_folder(out, overwrite=overwrite)
    strengths = _parse_strengths(strength or [])

    from hf_debias.fitting import api
    from hf_debias.hub.saving import save_model
    from hf_debias.training.checkpoints import discard_checkpoints

    own_checkpoints = checkpoints_beside(out) if fine_tune and not checkpoints else None
    model = api.fit(
        train,
        prompts,
        group_column=group_column,
        ask_count=ask,
        answers=answers_beside(out, ask, answers),
        eval_data=eval_data,
        validation_data=validation,
        method=method,
        assignment=assignment,
        encoder=encoder,
        backbone=backbone,
        backend=backend,
        image_column=image_column,
        encoding=encoding,
        text_column=text_column or "text",
        label_column=label_column or "label",
        strength=strengths,
        prefix=prefix,
        max_length=max_length,
        dro=not no_dro,
        prototype_init=not no_prototype_init,
        fine_tune=fine_tune,
        layers=layers,
        objective=objective,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_size=batch_size,
        checkpoints=checkpoints or own_checkpoints,
        contact_sheet=contact_sheet or beside(out, "groups.png"),
        seed=seed,
    )
    save_model(model, out, overwrite=overwrite)
    if own_checkpoints and is_main_process():
        discard_checkpoints(own_checkpoints)
    console().print(f"Saved the model to {out}", soft_wrap=True)


def _parse_strengths(entries: list[str]) -> float | dict[str, float]:
    strengths = {}
    for entry in entries:
        name, _, number = entry.rpartition("=")
        try:
            strengths[name] = float(number)
        except ValueError:
            raise InputError(f"--strength {entry} is not a number. Write it as 0.5 or as style=0.5.") from None
    if "" in strengths and len(entries) > 1:
        raise InputError("Give --strength once for all confounders, or as NAME=X for each.")
    return strengths.get("", strengths)
