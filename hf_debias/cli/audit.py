"""`hf-debias audit`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hf_debias.cli.options import AnswersFile, AskCount, Encoding, Precision
from hf_debias.data.outputs import check_output_file
from hf_debias.encoders.settings import takes_precision
from hf_debias.errors import InputError
from hf_debias.processes import is_main_process
from hf_debias.terminal import console


@takes_precision
def audit(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A table, an image folder or a Hub dataset id.")],
    group_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Column with each row's group. Repeat it to audit the combinations of several."
        ),
    ] = None,
    prompts: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A TOML file that describes the groups, to infer those that no column gives."
        ),
    ] = None,
    ask: AskCount = None,
    answers: AnswersFile = None,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="The model that matches rows to the prompts (default: as in fit)."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Text or image classifier to run: a folder or a Hub id. Twice to compare."),
    ] = None,
    prediction_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Column of predictions (default without --model: prediction). Twice to compare."
        ),
    ] = None,
    score_column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Column of the positive class's scores. Twice to compare.")
    ] = None,
    threshold: Annotated[
        list[float] | None,
        typer.Option(
            metavar="T",
            help="Flag the rows whose score reaches T (default: 0.5). Twice for one per classifier.",
        ),
    ] = None,
    label_column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Column of true labels (default: label). Repeat it for several."),
    ] = None,
    text_column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Column of texts (default: text). Twice for pairs.")
    ] = None,
    image_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Column of images or their paths (default: image or file_name).")
    ] = None,
    label_map: Annotated[
        list[str] | None,
        typer.Option(metavar="FROM=TO", help="A classifier's label and the data's name for it. Once per label."),
    ] = None,
    pos_label: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Positive class of the scores and the rate gaps.")
    ] = None,
    overlapping: Annotated[
        bool, typer.Option("--overlapping", help="Do not combine the group columns: each 0/1 column is one group.")
    ] = False,
    blank_groups: Annotated[
        str | None,
        typer.Option(
            metavar="MEANING",
            help="What an empty group cell means: none (in no group), drop (leave the row out) or unknown.",
        ),
    ] = None,
    by_label: Annotated[bool, typer.Option(help="Split each group by its rows' true label.")] = True,
    min_group_size: Annotated[
        int,
        typer.Option(metavar="N", min=1, help="Groups with fewer rows do not count for the worst group and the gaps."),
    ] = 1,
    min_worst_group: Annotated[
        float | None, typer.Option(metavar="X", help="Exit with status 1 if worst-group accuracy is below X (0 to 1).")
    ] = None,
    minimum: Annotated[
        list[str] | None,
        typer.Option(
            "--min",
            metavar="FIGURE=X",
            help="Exit with status 1 if this figure of the JSON is below X, as in subgroup_auc=0.8.",
        ),
    ] = None,
    maximum: Annotated[
        list[str] | None, typer.Option("--max", metavar="FIGURE=X", help="Exit with status 1 if the figure is above X.")
    ] = None,
    no_worse: Annotated[
        bool, typer.Option("--no-worse", help="Exit with status 1 if a group is worse off than with the baseline.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with a chart and the worst group's mistakes.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the page if it exists.")] = False,
    encoding: Encoding = None,
    precision: Precision = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Random seed for the bootstrap and the choice of rows.")] = 0,
) -> None:
    """Measure a classifier's errors in each group, or compare two classifiers.

    Reads a column of predictions or scores, or runs a model. Of two classifiers, the first is the baseline and the
    second is the one audited; a column comes before a model.
    """
    if min_worst_group is not None and not 0 <= min_worst_group <= 1:
        raise InputError(f"--min-worst-group is {min_worst_group:g}. Give a fraction from 0 to 1, such as 0.8.")
    classifiers = len(model or []) + max(len(prediction_column or []), len(score_column or []))
    if no_worse and classifiers < 2:
        raise InputError("--no-worse compares two classifiers. Give two models or columns, the baseline first.")
    if html:
        check_output_file(html, overwrite=overwrite)
    from hf_debias.auditing import api
    from hf_debias.auditing.gates import Gate, check_no_worse
    from hf_debias.auditing.label_maps import parse_label_map

    gates = [Gate("worst_group_accuracy", min_worst_group, at_least=True)] if min_worst_group is not None else []
    gates += [Gate.parse(entry, at_least=True) for entry in minimum or []]
    gates += [Gate.parse(entry, at_least=False) for entry in maximum or []]
    has_scores = score_column or model or len(label_column or []) > 1
    if not has_scores and (figures := [gate.figure for gate in gates if gate.needs_scores]):
        raise InputError(f"Only an audit of scores has {figures[0]}. Give --score-column or --model.")

    report = api.audit(
        data,
        group_column=group_column,
        label_column=label_column or "label",
        prediction_column=prediction_column,
        score_column=score_column,
        threshold=threshold,
        model=model,
        text_column=text_column,
        image_column=image_column,
        label_map=parse_label_map(label_map or []),
        pos_label=pos_label,
        by_label=by_label,
        overlapping=overlapping,
        blank_groups=blank_groups,
        prompts=prompts,
        ask_count=ask,
        answers=answers,
        encoder=encoder,
        encoding=encoding,
        min_group_size=min_group_size,
        seed=seed,
    )
    if as_json:
        print(json.dumps(report.to_dict(), indent=2))
    else:
        console().print(report)
    if html and is_main_process():
        report.save_html(html, overwrite=overwrite)
        console(stderr=True).print(f"Wrote {html}", soft_wrap=True)
    results = [gate.check(report) for gate in gates] + ([check_no_worse(report)] if no_worse else [])
    for passed, sentence in results:
        console(stderr=True).print(sentence, style="green" if passed else "red", soft_wrap=True)
    if not all(passed for passed, _ in results):
        raise typer.Exit(1)
