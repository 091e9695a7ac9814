"""`hf-debias discover`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hf_debias.cli.options import (
    EXAMPLES_HELP,
    Backbone,
    Backend,
    Encoder,
    Encoding,
    ImageColumn,
    LabelColumn,
    MaxLength,
    Precision,
    Prefix,
    ShowOffensive,
    TextColumns,
    next_command,
)
from hf_debias.data.outputs import check_output_file
from hf_debias.discovery import DEFAULT_CANDIDATES, sheet_beside
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.processes import is_main_process
from hf_debias.terminal import console

if TYPE_CHECKING:
    from hf_debias.discovery.findings import Discovery


@takes_precision
def discover(
    train: Annotated[str, Argument(metavar="DATA", help=EXAMPLES_HELP)],
    model: Annotated[
        str | None, Option(metavar="NAME", help="Find where this classifier fails: a folder or a Hub id.")
    ] = None,
    prediction_column: Annotated[
        str | None,
        Option(metavar="NAME", help="Find where the predictions in this column fail, without running a model."),
    ] = None,
    label_map: Annotated[
        list[str] | None,
        Option(metavar="FROM=TO", help="A label of --model and the data's name for it. Once per label."),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="Judge a binary or multi-label --model at this score (default: 0.5).")
    ] = None,
    pos_label: Annotated[
        str | None, Option(metavar="LABEL", help="The label that the threshold is for (default: the model's second).")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The prompts file to write, for fit or repair.")] = None,
    count: Annotated[int, Option(metavar="N", help="The most findings to list.")] = DEFAULT_CANDIDATES,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the findings as a page, with examples.")
    ] = None,
    show_offensive: ShowOffensive = False,
    llm: Annotated[
        str | None,
        Option(metavar="MODEL", help="Let this model describe the candidates: Hub id, folder, or name at --endpoint."),
    ] = None,
    endpoint: Annotated[
        str | None, Option(metavar="URL", help="A chat completion server. It is sent a few texts per candidate.")
    ] = None,
    encoder: Encoder = None,
    backbone: Backbone = None,
    backend: Backend = DEFAULT_BACKEND,
    precision: Precision = None,
    text_column: TextColumns = None,
    image_column: ImageColumn = None,
    label_column: LabelColumn = "label",
    encoding: Encoding = None,
    prefix: Prefix = None,
    max_length: MaxLength = None,
    seed: Annotated[
        int, Option(metavar="N", help="Random seed for the search, the sample and the language model.")
    ] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files of --out and --html.")] = False,
) -> None:
    """Find likely shortcuts in labelled data, or the kinds of row on which a model fails.

    With DATA alone, it lists words, styles and topics that go with the label. With --model or --prediction-column, it
    lists slices: sets of similar rows that have more mistakes than the rest.
    """
    for file in filter(None, (out, html)):
        check_output_file(file, overwrite=overwrite)
    if out:
        check_output_file(sheet_beside(out), overwrite=overwrite)

    from hf_debias.auditing.label_maps import parse_label_map
    from hf_debias.data.layout import Layout
    from hf_debias.discovery import api, views
    from hf_debias.fitting.encoders import EncoderChoice
    from hf_debias.fitting.settings import check_seed

    layout = Layout.of(text_column, image_column, label_column, encoding)
    encoders = EncoderChoice(encoder, backbone, backend, prefix, max_length)
    labels, seed = parse_label_map(label_map or []), check_seed(seed)
    scoring, search = (model, prediction_column, labels, threshold, pos_label), (count, llm, endpoint, seed)
    found = api.run(api.DiscoveryRequest(train, *scoring, layout, encoders, *search, bool(html), progress=True))
    if as_json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        console().print(views.terminal(found, show_offensive=show_offensive))
    if is_main_process():
        options = {
            "--prompts": out,
            "--threshold": threshold,
            "--pos-label": None if threshold is None and pos_label is None else found.pos_label,
            "--label-map": label_map,
            "--text-column": text_column,
            "--image-column": image_column,
            "--label-column": None if label_column == "label" else label_column,
            "--encoding": encoding,
            "--encoder": encoder,
            "--backbone": backbone,
        }
        if model is None:
            options |= {"--pos-label": None, "--label-map": None}  # which were for a column of predictions
            command = next_command(["fit", train], options | {"--prefix": prefix, "--max-length": max_length}, "fitted")
        else:
            command = next_command(["repair", model, train], options, "repaired")
        for line in _save(found, out, html, command, overwrite=overwrite):
            console(stderr=as_json).print(line, soft_wrap=True)


def _save(found: "Discovery", out: Path | None, html: Path | None, command: str, *, overwrite: bool) -> list[str]:
    """Write the files, and say which."""
    from hf_debias.discovery.findings import image_strips, show_images

    lines = []
    if html:
        found.save_html(html, overwrite=overwrite)
        lines.append(f"Wrote {html}")
    if out and not found.candidates:
        return [*lines, f"{out} was not written."]
    if out:
        found.save(out, overwrite=overwrite)
        (active,) = found.prompts["confounders"]
        others = " and the other findings commented out" * (len(found.candidates) > 1)
        lines.append(f"Wrote {out}, with {active} active{others}. If that is a shortcut, remove it with:\n  {command}")
    if image_strips(found) and (out or not html):
        lines.append(f"The images are shown in {sheet_beside(out) if out else show_images(found)}")
    return lines
