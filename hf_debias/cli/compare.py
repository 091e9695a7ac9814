"""`hf-debias compare`."""

import json
from contextlib import nullcontext, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_debias.cli.options import (
    EXAMPLES_HELP,
    Backend,
    Encoding,
    ImageColumn,
    LabelColumns,
    MaxLength,
    Overwrite,
    Precision,
    Prefix,
    PromptsFile,
    TextColumns,
    Validation,
)
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.processes import is_main_process
from hf_debias.terminal import console


@takes_precision
def compare(
    data: Annotated[str, Argument(metavar="DATA", help=EXAMPLES_HELP)],
    prompts: PromptsFile,
    eval_data: Annotated[
        str | None,
        Option(
            "--eval", metavar="DATA", help="The rows to score on (default: a quarter of the texts, or all the images)."
        ),
    ] = None,
    validation: Validation = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A folder for the table and two pictures.")] = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME[:ASSIGNMENT]", help="A method to try; repeat it for more. All by default."),
    ] = None,
    seed: Annotated[
        list[int] | None, Option(metavar="N", help="A seed; repeat it for more. The PRIFT paper's five by default.")
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="MODEL", help="The encoder of the methods that learn from labels, as in fit.")
    ] = None,
    backend: Backend = DEFAULT_BACKEND,
    precision: Precision = None,
    text_column: TextColumns = None,
    label_column: LabelColumns = None,
    prefix: Prefix = None,
    max_length: MaxLength = None,
    backbone: Annotated[
        str | None, Option(metavar="MODEL", help="The CLIP-like model for images, as in zero-shot.")
    ] = None,
    sentence_encoder: Annotated[
        str | None, Option(metavar="MODEL", help="DoubleCCA's text model, as in zero-shot.")
    ] = None,
    image_column: ImageColumn = None,
    encoding: Encoding = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Try many debiasing methods on your data, and see them side by side."""
    from hf_debias.comparing import FILES
    from hf_debias.comparing.comparison import check_results_folder
    from hf_debias.comparing.trials import PAPER_SEEDS

    if out is not None:
        check_results_folder(out, overwrite=overwrite)

    from hf_debias.comparing import api

    with redirect_stdout(StringIO()) if as_json else nullcontext():
        comparison = api.compare(
            data,
            prompts,
            eval_data=eval_data,
            validation_data=validation,
            methods=method,
            seeds=seed or PAPER_SEEDS,
            encoder=encoder,
            backend=backend,
            text_column=text_column,
            label_column=label_column or "label",
            prefix=prefix,
            max_length=max_length,
            backbone=backbone,
            sentence_encoder=sentence_encoder,
            image_column=image_column,
            encoding=encoding,
        )
    if as_json:
        print(json.dumps(comparison.to_dict(), indent=2))
    if out is None:
        console(stderr=True).print("To keep the table and draw the pictures, add --out DIR.")
    elif is_main_process():
        comparison.save(out, overwrite=overwrite)
        console(stderr=as_json).print(f"Saved {', '.join(FILES)} to {out}", soft_wrap=True)
