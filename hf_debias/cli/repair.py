"""`hf-debias repair`."""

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
    OptionalPrompts,
    Overwrite,
    Precision,
    TextColumns,
    answers_beside,
    beside,
    checkpoints_beside,
)
from hf_debias.data.outputs import check_model_folder, check_output_file
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.fixes import DEFAULT_FIX
from hf_debias.processes import is_main_process
from hf_debias.repairing import DEPTHS
from hf_debias.terminal import console


@takes_precision
def repair(
    model: Annotated[str, Argument(metavar="MODEL", help="A text or image classifier's folder or Hub id.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the repaired model.")],
    train: Annotated[
        str | None,
        Argument(
            metavar="TRAIN",
            help=f"Your labelled rows. If the prompts list only invariances (edits that should not matter), they may "
            f"be unlabelled or left out. {EXAMPLES_HELP}",
        ),
    ] = None,
    prompts: OptionalPrompts = None,
    depth: Annotated[
        str,
        Option(
            metavar="|".join(DEPTHS),
            help="What may change: as much as is needed (auto), the last layer (last) or all layers (deep).",
        ),
    ] = DEPTHS[0],
    unlabeled: Annotated[
        str | None, Option(metavar="DATA", help="More rows to learn from, which need no labels.")
    ] = None,
    mistakes: Annotated[
        str | None, Option(metavar="DATA", help="A few rows that MODEL gets wrong, with their right labels.")
    ] = None,
    group_column: GroupColumns = None,
    ask: AskCount = None,
    answers: AnswersFile = None,
    eval_data: Annotated[
        str | None,
        Option("--eval", metavar="DATA", help="Held-out rows: report each group's errors, before and after."),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            metavar="T",
            help="The score from which you flag a row (default: 0.5). The repair keeps overall recall there.",
        ),
    ] = None,
    pos_label: Annotated[
        str | None,
        Option(metavar="LABEL", help="The label that the threshold is for (default: a binary model's second)."),
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the before-and-after report as a page.")] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="How a new last layer is fitted. fit --help lists the methods.")
    ] = DEFAULT_FIX,
    text_column: TextColumns = None,
    image_column: ImageColumn = None,
    label_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="The labels' column. Repeat it for a multi-label model.")
    ] = None,
    label_map: Annotated[
        list[str] | None, Option(metavar="A=B", help="The model's label A is the data's B. Once per label.")
    ] = None,
    encoding: Encoding = None,
    encoder: Encoder = None,
    backbone: Backbone = None,
    backend: Backend = DEFAULT_BACKEND,
    precision: Precision = None,
    checkpoints: Annotated[
        Path | None, Option(metavar="DIR", help="Where a deep repair keeps its state; by default next to --out.")
    ] = None,
    contact_sheet: Annotated[
        Path | None, Option(metavar="FILE", help="A PNG of typical images; by default next to --out.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Random seed for the folds and the questions.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Remove a shortcut from your classifier.

    Name the shortcut with --prompts, such as a file from scan or discover, or with --group-column. The result is saved
    as a new model. --encoder, --backbone and --backend choose a second model, which infers the groups and guides a
    repair of all layers.
    """
    check_model_folder(out, overwrite=overwrite)
    if html:
        check_output_file(html, overwrite=overwrite)

    from hf_debias.auditing.label_maps import parse_label_map
    from hf_debias.hub.saving import save_model
    from hf_debias.repairing import api
    from hf_debias.reporting.report import Report
    from hf_debias.training.checkpoints import discard_checkpoints

    own_checkpoints = None if checkpoints or depth == "last" else checkpoints_beside(out)
    repaired = api.repair(
        model,
        train,
        prompts,
        depth=depth,
        unlabeled=unlabeled,
        mistakes=mistakes,
        group_column=group_column,
        ask_count=ask,
        answers=answers_beside(out, ask, answers),
        eval_data=eval_data,
        threshold=threshold,
        pos_label=pos_label,
        method=method,
        text_column=text_column,
        image_column=image_column,
        label_column=label_column or "label",
        label_map=parse_label_map(label_map or []),
        encoding=encoding,
        encoder=encoder,
        backbone=backbone,
        backend=backend,
        checkpoints=checkpoints or own_checkpoints,
        contact_sheet=contact_sheet or beside(out, "groups.png"),
        seed=seed,
    )
    save_model(repaired, out, overwrite=overwrite)
    if own_checkpoints and is_main_process():
        discard_checkpoints(own_checkpoints)
    report = Report.of(repaired)
    console().print(f"Saved the {'repaired' if report.changed else 'unchanged'} model to {out}", soft_wrap=True)
    if html and is_main_process():
        report.save_html(html, overwrite=overwrite)
        console().print(f"Saved the report to {html}", soft_wrap=True)
