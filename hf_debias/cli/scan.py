"""`hf-debias scan`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hf_debias.cli.options import (
    EXAMPLES_HELP,
    Encoding,
    ImageColumn,
    Precision,
    ShowOffensive,
    TextColumns,
    next_command,
)
from hf_debias.data.outputs import check_output_file
from hf_debias.encoders.settings import takes_precision
from hf_debias.errors import listing
from hf_debias.processes import is_main_process
from hf_debias.scanning import DEFAULT_ROWS
from hf_debias.terminal import console


@takes_precision
def scan(
    model: Annotated[str, Argument(metavar="MODEL", help="A text or image classifier's folder or Hub id.")],
    data: Annotated[
        str | None, Argument(metavar="DATA", help=f"Optional rows to edit too, labelled or not. {EXAMPLES_HELP}")
    ] = None,
    prompts: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file with your own invariances: edits that should not matter.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write what failed as a prompts file, for repair.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a page with charts and examples.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    threshold: Annotated[
        float | None, Option(metavar="T", help="The score from which you flag an input (default: 0.5).")
    ] = None,
    pos_label: Annotated[
        str | None,
        Option(metavar="LABEL", help="The label that the threshold is for (default: a binary model's second)."),
    ] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="OLD", help="Exit with status 1 if MODEL is worse than OLD: a model, or a saved --json."),
    ] = None,
    max_flip_rate: Annotated[
        float | None,
        Option(metavar="X", help="Exit with status 1 if over X (0 to 1) of a test's edits change the prediction."),
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write a JUnit report, for CI.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="TEST", help="Run only this test, such as country. Repeat it for several.")
    ] = None,
    skip: Annotated[
        list[str] | None,
        Option(metavar="TEST", help="Leave out this test. --skip triggers leaves out the search for trigger words."),
    ] = None,
    rows: Annotated[int, Option(metavar="N", help="The most rows of DATA that a test edits.")] = DEFAULT_ROWS,
    show_offensive: ShowOffensive = False,
    text_column: TextColumns = None,
    image_column: ImageColumn = None,
    encoding: Encoding = None,
    precision: Precision = None,
    seed: Annotated[
        int, Option(metavar="N", help="Random seed for the choice of rows, the typos and the significance test.")
    ] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files of --out, --html and --junit.")] = False,
) -> None:
    """Test whether a model reacts to edits that should not matter.

    It swaps countries, names and identity terms, adds typos and greetings, or alters images, and reports which of these
    change the model's scores. A text model needs no data.
    """
    for file in filter(None, (out, html, junit)):
        check_output_file(file, overwrite=overwrite)

    from hf_debias.scanning import api, views
    from hf_debias.scanning.reading import ScanRequest

    judged, chosen = (threshold, pos_label, baseline, max_flip_rate), (only or [], skip or [], rows)
    columns = text_column, image_column, encoding
    found = api.run(ScanRequest(model, data, prompts, *judged, *chosen, *columns, seed, bool(html), progress=True))
    if as_json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        console().print(views.terminal(found, show_offensive=show_offensive))
    for line in views.gate(found):
        console(stderr=True).print(line, style="green" if found.gate_passed else "red", soft_wrap=True)
    lines = []
    for path, save in ((html, found.save_html), (junit, found.save_junit)):
        if path and is_main_process():
            save(path, overwrite=overwrite)
            lines.append(f"Wrote {path}")
    if found.prompts and out and is_main_process():
        found.save(out, overwrite=overwrite)
        options = {"--prompts": out, "--threshold": threshold, "--pos-label": pos_label, "--text-column": text_column}
        options |= {"--image-column": image_column, "--encoding": encoding}
        command = next_command(["repair", model, *filter(None, [data])], options, "repaired")
        lines.append(
            f"Wrote {out}, with a section for each failed test. Delete any whose edit should matter to your task. "
            f"Then repair the model with:\n{command}"
        )
    elif found.prompts:
        lines.append("To repair what failed, add --out FILE, and give that file to repair as --prompts.")
    elif out:
        reason = f"repair cannot mend {listing(found.failed)}" if found.failed else "there is nothing to repair"
        lines.append(f"{out} was not written, as {reason}.")
    for line in lines:
        console(stderr=as_json).print(line, soft_wrap=True)
    if not found.gate_passed:
        raise Exit(1)
